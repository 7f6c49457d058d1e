/* What the daemon counts for each user, beside the core's account. */
#pragma once
#include "base/hash.h"
#include "base/text.h"

struct user {
    struct hash_entry by_uid;
    struct list by_users;
    uint32_t uid;
    bool privileged; /* root, or the daemon's own user */
    uint64_t conns;
    uint64_t descriptors;  /* sent to the daemon, and open there */
    uint64_t buffer_bytes; /* its connections' share of its memory */
    struct list starved;   /* connections that wait for conn_is_starved() to end */
    struct list by_starved;
    struct text groups; /* the gid_t that it had when it last detached a watch */
};

/* Everyone who has connected, and their sums. */
struct users {
    struct hash by_uid;
    struct list all, starved;
    uint64_t conns, descriptors;
};

void users_init(struct users *users);
void users_deinit(struct users *users);
/* Finds or makes one; it lasts as long as @users. Returns NULL if there is no memory. */
struct user *user_obtain(struct users *users, uint32_t uid);
