#include "mqctl/daemon/loopers.h"

#include "base/address.h"

struct looper_entry {
    char *name;
    struct span status;
};

static int compare_names(const void *a, const void *b)
{
    const struct looper_entry *left = a, *right = b;
    return strcmp(left->name, right->name);
}

struct loopers loopers_of(const struct mqd_event *stats)
{
    const struct span line = event_line(stats);
    struct loopers all = { .line = must(strndup(line.data, line.size)) };
    struct record reply, status;
    size_t room = 0;

    record_parse(&reply, span_of(all.line));
    for (struct json_reader list = record_list(&reply, "loopers"); record_next(&list, &status);) {
        if (all.count == room)
            all.entries =
                must(reallocarray(all.entries, room = 2 * room + 16, sizeof(*all.entries)));
        all.entries[all.count++] =
            (struct looper_entry){ must(strdup(record_text(&status, "looper"))), status.json };
    }
    if (all.count)
        qsort(all.entries, all.count, sizeof(*all.entries), compare_names);
    return all;
}

struct loopers loopers_ask(struct connection *conn)
{
    mqd_begin(conn->mq, "stats");
    return loopers_of(connection_call(conn));
}

void loopers_deinit(struct loopers *loopers)
{
    for (size_t i = 0; i < loopers->count; i++)
        free(loopers->entries[i].name);
    free(loopers->entries);
    free(loopers->line);
}

bool loopers_next(struct loopers *loopers, struct record *status)
{
    return loopers->taken < loopers->count &&
           record_parse(status, loopers->entries[loopers->taken++].status);
}

bool loopers_say_if_absent(struct connection *conn, const char *pattern)
{
    const struct span looper = address_looper(span_of(pattern));

    if (!output_is_terminal())
        return false;
    mqd_begin(conn->mq, "status");
    mqd_add_text_n(conn->mq, "looper", looper.data, looper.size);
    if (connection_call_unless(conn, "not_found"))
        return false;
    say("there is no looper '%.*s'; 'mqctl list' names them", SPAN_ARGS(looper));
    return true;
}
