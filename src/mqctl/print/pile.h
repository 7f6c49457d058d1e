/* Objects that are copied out of replies, to be shown in order or after further requests. */
#pragma once
#include "mqctl/text/record.h"

/* All zeroes is an empty pile. */
struct pile {
    struct pile_item {
        char *name;
        int64_t rank[2];
        char *json;
    } * items;
    size_t count, room;
};

#define PILE CLEANUP(pile_deinit) struct pile

void pile_deinit(struct pile *pile);
/* It will be ordered by @name, then by @rank and then by @tie, the lowest first. */
void pile_add(struct pile *pile, const struct record *object, const char *name, int64_t rank,
              int64_t tie);
void pile_sort(struct pile *pile);
/* Returns the objects of @list, sorted by their text @field. */
struct pile pile_of(struct json_reader list, const char *field);

/* Gives the object at @index, or returns false if there is none. */
bool pile_read(const struct pile *pile, size_t index, struct record *object);
/* Returns the index of what is called @name in a pile from pile_of(), or else the count. */
size_t pile_find(const struct pile *pile, const char *name);
