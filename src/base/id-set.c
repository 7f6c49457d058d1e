#include "base/id-set.h"

#include <errno.h>

struct item {
    struct hash_node by_id;
    struct list by_age;
    uint64_t id;
};

static uint64_t item_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct item, by_id)->id);
}

void id_set_init(struct id_set *set)
{
    hash_init(&set->by_id, item_hash);
    list_init(&set->all);
}

void id_set_deinit(struct id_set *set)
{
    LIST_FOR_EACH_SAFE(item, &set->all, struct item, by_age)
        free(item);
    hash_deinit(&set->by_id);
}

static struct item *find(const struct id_set *set, uint64_t id)
{
    HASH_FOR_EACH(item, &set->by_id, hash_id(id), struct item, by_id)
        if (item->id == id)
            return item;
    return NULL;
}

bool id_set_has(const struct id_set *set, uint64_t id)
{
    return find(set, id);
}

int id_set_add(struct id_set *set, uint64_t id)
{
    if (find(set, id))
        return 0;

    struct item *item = malloc(sizeof(*item));
    if (!item)
        return -ENOMEM;
    item->id = id;
    hash_add(&set->by_id, &item->by_id, hash_id(id));
    list_append(&set->all, &item->by_age);
    return 0;
}

bool id_set_remove(struct id_set *set, uint64_t id)
{
    struct item *item = find(set, id);

    if (!item)
        return false;
    hash_remove(&set->by_id, &item->by_id, hash_id(id));
    list_unlink(&item->by_age);
    free(item);
    return true;
}

uint64_t id_set_take(struct id_set *set)
{
    const uint64_t id = id_set_is_empty(set) ? 0 : LIST_FIRST(&set->all, struct item, by_age)->id;

    id_set_remove(set, id);
    return id;
}
