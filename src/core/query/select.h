/* A selection: a cursor, and what is done with each message that it comes to. */
#pragma once
#include "core/query/shortlist.h"
#include "core/routing/cursor.h"

struct selection {
    struct cursor cursor;
    struct select_options options; /* the cursor's selector is the one that lasts */
    struct broker *broker;
    uint64_t looper_id;
    struct select_result result;

    struct shortlist messages, copies;
    size_t messages_read, copies_read;
    const struct copy *last_copy;
    char text[]; /* the selector's */
};
