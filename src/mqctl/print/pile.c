#include "mqctl/print/pile.h"

#include "mqctl/print/output.h"

void pile_deinit(struct pile *pile)
{
    for (size_t i = 0; i < pile->count; i++) {
        free(pile->items[i].name);
        free(pile->items[i].json);
    }
    free(pile->items);
}

void pile_add(struct pile *pile, const struct record *object, const char *name, int64_t rank,
              int64_t tie)
{
    if (pile->count == pile->room) {
        pile->room = 2 * pile->room + 16;
        pile->items = must(reallocarray(pile->items, pile->room, sizeof(*pile->items)));
    }
    pile->items[pile->count++] = (struct pile_item){
        .name = must(strdup(name)),
        .rank = { rank, tie },
        .json = must(strndup(object->json.data, object->json.size)),
    };
}

static int compare(const void *left, const void *right)
{
    const struct pile_item *a = left, *b = right;
    int order = strcmp(a->name, b->name);

    for (size_t i = 0; !order && i < ARRAY_LEN(a->rank); i++)
        order = (a->rank[i] > b->rank[i]) - (a->rank[i] < b->rank[i]);
    return order;
}

void pile_sort(struct pile *pile)
{
    if (pile->count)
        qsort(pile->items, pile->count, sizeof(*pile->items), compare);
}

struct pile pile_of(struct json_reader list, const char *field)
{
    struct pile pile = { 0 };

    RECORD_FOR_EACH(object, list)
        pile_add(&pile, object, record_text(object, field), 0, 0);
    pile_sort(&pile);
    return pile;
}

bool pile_read(const struct pile *pile, size_t index, struct record *object)
{
    return index < pile->count && record_parse(object, span_of(pile->items[index].json));
}

size_t pile_find(const struct pile *pile, const char *name)
{
    const struct pile_item key = { .name = (char *)name };
    const struct pile_item *found =
        pile->count ? bsearch(&key, pile->items, pile->count, sizeof(key), compare) : NULL;

    return found ? (size_t)(found - pile->items) : pile->count;
}
