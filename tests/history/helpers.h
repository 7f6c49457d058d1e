/* For the tests of history. The looper "q" keeps one. */
#pragma once
#include "store/helpers.h"

#define KEEPS_HISTORY "[looper q]\nhistory = 7d\nquit_allowed = yes\n"
#define DAY_MS (24 * HOUR_MS)

static inline struct daemon *start_keeping(const char *more_config)
{
    return DAEMON_START(.state = true, .manual_clock = true,
                        .config = scratch_printf(KEEPS_HISTORY "%s", more_config));
}

static inline char *history_path(const struct daemon *mqd, const char *suffix)
{
    return scratch_printf("%s/history.db%s", mqd->state_path, suffix);
}

static inline long long history_size(const struct daemon *mqd)
{
    return file_size(history_path(mqd, "")) + file_size(history_path(mqd, "-wal"));
}

/* Waits until history has dealt with all that has happened. */
static inline void await_history(struct peer *peer)
{
    OK(peer, "{'op':'sync'}");
    OK(peer, "{'op':'history','to':'main'}");
}

/* Returns the entries of all pages of a request with @fields, oldest first. */
static inline const cJSON *entries_of(struct peer *peer, const char *fields)
{
    cJSON *all = (cJSON *)match_parse("[]");

    for (long long before = 1LL << 52; before;) {
        const cJSON *page = OK(peer, "{'op':'history','before':%lld,%s}", before, fields);
        cJSON *list = (cJSON *)LIST_OF(page, "entries");

        while (list->child) {
            cJSON *entry = cJSON_DetachItemViaPointer(list, list->child);
            ck_assert(!all->child || INT_OF(entry, "entry") < INT_OF(all->child, "entry"));
            cJSON_InsertItemInArray(all, 0, entry);
        }
        ck_assert(match_test(page, "{'more':false}") || INT_OF(page, "before") < before);
        before = match_test(page, "{'more':true}") ? INT_OF(page, "before") : 0;
    }
    return all;
}

#define ENTRIES(peer, fields, ...) ASSERT_MATCH(entries_of(peer, fields), __VA_ARGS__)

/* Posts @count messages to @looper that expire at once, each with its number in `what` and a body
 * of @size bytes. */
static inline void post_passing(struct peer *peer, const char *looper, int count, size_t size)
{
    post_many(peer, count,
              scratch_printf("'to':'%s/t','volatile':true,'what':%%d,'body':'%s'", looper,
                             scratch_repeat("x", size - 2)));
    OK(peer, "{'op':'sync'}");
}
