/* A set of the ids that we count up, in the order in which they were added. */
#pragma once
#include "base/hash.h"

/* Must not be moved. */
struct id_set {
    struct hash by_id;
    struct list all;
};

void id_set_init(struct id_set *set);
void id_set_deinit(struct id_set *set);

bool id_set_has(const struct id_set *set, uint64_t id);
/* Returns 0 or -ENOMEM. */
int id_set_add(struct id_set *set, uint64_t id);
/* Returns whether it was there. */
bool id_set_remove(struct id_set *set, uint64_t id);
/* Removes the oldest and returns it, or 0 if there is none. */
uint64_t id_set_take(struct id_set *set);

static inline bool id_set_is_empty(const struct id_set *set)
{
    return list_is_empty(&set->all);
}
