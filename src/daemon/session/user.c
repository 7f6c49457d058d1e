#include "daemon/session/user.h"

#include <unistd.h>

void users_init(struct users *users)
{
    *users = (struct users){ 0 };
    hash_init(&users->by_uid, hash_of_entry);
    list_init(&users->all);
    list_init(&users->starved);
}

void users_deinit(struct users *users)
{
    LIST_FOR_EACH_SAFE(user, &users->all, struct user, by_users) {
        text_deinit(&user->groups);
        free(user);
    }
    hash_deinit(&users->by_uid);
}

struct user *user_obtain(struct users *users, uint32_t uid)
{
    const uint64_t hash = hash_mix(uid);

    HASH_FOR_EACH(user, &users->by_uid, hash, struct user, by_uid.node)
        if (user->uid == uid)
            return user;

    struct user *user = malloc(sizeof(*user));
    if (!user)
        return NULL;
    *user = (struct user){ .by_uid.hash = hash,
                           .uid = uid,
                           .privileged = uid == 0 || uid == geteuid() };
    list_init(&user->starved);
    list_init(&user->by_starved);
    list_append(&users->all, &user->by_users);
    hash_add(&users->by_uid, &user->by_uid.node, hash);
    return user;
}
