/* Stopping: writes what is left, and parks the messages that are not durable. */
#include <errno.h>

#include "core/barrier.h"
#include "core/group.h"
#include "core/topic.h"
#include "daemon/persist/state.h"
#include "store/record.h"

/* Writes persist.record, unless it is empty, and clears it. */
static int put(struct persist *persist, enum table table, uint64_t id)
{
    struct span record = buffer_span(&persist->record);

    buffer_truncate(&persist->record, 0);
    persist_tick(persist);
    if (persist->record.failed)
        return -ENOMEM;
    return record.size ? db_put(&persist->db, table, id, record) : 0;
}

static int save_looper(struct persist *persist, const struct looper *looper)
{
    record_encode_looper(&persist->record, looper);
    int r = put(persist, TABLE_LOOPERS, looper->id);

    LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper) {
        record_encode_group(&persist->record, group);
        r = r < 0 ? r : put(persist, TABLE_GROUPS, group->handle.id);
    }
    TREE_FOR_EACH(barrier, &looper->barriers, struct barrier, by_rank) {
        record_encode_barrier(&persist->record, barrier, persist->boot.base_ns);
        r = r < 0 ? r : put(persist, TABLE_BARRIERS, barrier->handle.id);
    }
    return r;
}

static int save_message(struct persist *persist, const struct message *message)
{
    const bool durable = message->flags & MESSAGE_DURABLE;

    record_encode_message(&persist->record, message, persist->boot.base_ns);
    int r = put(persist, durable ? TABLE_MESSAGES : TABLE_PARKED_MESSAGES, message->id);
    if (r < 0)
        return r;
    record_encode_progress(&persist->record, message, persist->boot.base_ns);
    return put(persist, durable ? TABLE_PROGRESS : TABLE_PARKED_PROGRESS, message->id);
}

static size_t collect(const struct looper *looper, const struct list *topics, bool all,
                      const struct message **to)
{
    size_t count = 0;

    if (!all && looper->durable == looper->messages)
        return 0;
    LIST_FOR_EACH(topic, topics, struct topic, by_looper)
        LIST_FOR_EACH(message, &topic->messages, struct message, by_topic)
            if (all || !(message->flags & MESSAGE_DURABLE))
                to[count++] = message;
    return count;
}

static int compare_ids(const void *left, const void *right)
{
    const struct message *const *a = left, *const *b = right;
    return ((*a)->id > (*b)->id) - ((*a)->id < (*b)->id);
}

/* Saves those that are not durable, or @all. In the order of their ids they are only appended. */
static int save_messages(struct persist *persist, bool all)
{
    const struct broker *broker = &persist->server->broker;
    CLEANUP(freep)
    const struct message **messages =
        reallocarray(NULL, broker->messages.count + 1, sizeof(*messages));
    size_t count = 0;
    int r = 0;

    if (!messages)
        return -ENOMEM;
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        count += collect(looper, &looper->topics, all, messages + count);
        count += collect(looper, &looper->waiting_topics, all, messages + count);
    }
    qsort(messages, count, sizeof(*messages), compare_ids);
    for (size_t i = 0; i < count && r == 0; i++)
        r = save_message(persist, messages[i]);
    return r;
}

static int save_all(struct persist *persist)
{
    const struct broker *broker = &persist->server->broker;

    int r = db_begin(&persist->db);
    for (enum table table = TABLE_LOOPERS; persist->out_of_step && table < TABLES; table++)
        r = r < 0 ? r : db_clear(&persist->db, table);

    persist_boot_record(persist, broker->next_id);
    r = r < 0 ? r : put(persist, TABLE_BOOTS, persist->boot.first_id);
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        r = r < 0 ? r : save_looper(persist, looper);
    return db_end(&persist->db, r < 0 ? r : save_messages(persist, persist->out_of_step));
}

/* By itself, so that it is safe even if the disk has no room for the rest. */
static int save_changes(struct persist *persist)
{
    if (persist->out_of_step || batch_is_empty(persist->open))
        return 0;

    struct span boot = persist_boot_record(persist, persist->server->broker.next_id);
    int r = persist->record.failed
                ? -ENOMEM
                : batch_put(persist->open, TABLE_BOOTS, persist->boot.first_id, boot);
    return r < 0 ? r : writer_commit(&persist->db, persist->open);
}

int persist_close(struct persist *persist)
{
    const char *lost = "the changes since its last write";

    persist_tick(persist);
    loop_remove(&persist->server->loop, &persist->reports);
    writer_stop(persist->writer, &persist->open);
    persist->writer = NULL;
    buffer_deinit(&persist->record);

    int r = save_changes(persist);
    if (r == 0) {
        lost = persist->out_of_step ? lost : "the messages that are not durable";
        r = save_all(persist);
    }
    if (r < 0)
        log_line(LOG_ERR, "cannot write %s: %s; %s are lost", persist->db.path,
                 r == -ENOMEM ? strerror(-r) : persist->db.error, lost);
    persist_free(persist);
    return r;
}
