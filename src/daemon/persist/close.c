/* Stopping: writes what is left, and parks the messages that are not durable. */
#include <errno.h>

#include "core/barrier.h"
#include "core/group.h"
#include "core/topic.h"
#include "daemon/persist/state.h"
#include "store/record.h"

/* Parked messages are committed in pieces of this size, so that the log stays small. */
#define PIECE_BYTES MIB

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

static int save_message(struct persist *persist, const struct message *message, size_t *bytes)
{
    const bool durable = message->flags & MESSAGE_DURABLE;

    persist_encode_head(persist, message);
    buffer_append(&persist->record, message_body(message));
    *bytes += buffer_size(&persist->record);
    int r = put(persist, durable ? TABLE_MESSAGES : TABLE_PARKED_MESSAGES, message->id);
    if (r < 0)
        return r;
    record_encode_progress(&persist->record, message, persist->boot.base_ns);
    *bytes += buffer_size(&persist->record);
    return put(persist, durable ? TABLE_PROGRESS : TABLE_PARKED_PROGRESS, message->id);
}

static size_t collect(const struct looper *looper, const struct list *topics, bool durable,
                      const struct message **to)
{
    size_t count = 0;

    if (looper->durable == (durable ? 0 : looper->messages))
        return 0;
    LIST_FOR_EACH(topic, topics, struct topic, by_looper)
        LIST_FOR_EACH(message, &topic->messages, struct message, by_topic)
            if (durable == ((message->flags & MESSAGE_DURABLE) != 0))
                to[count++] = message;
    return count;
}

static int compare_ids(const void *left, const void *right)
{
    const struct message *const *a = left, *const *b = right;
    return ((*a)->id > (*b)->id) - ((*a)->id < (*b)->id);
}

/* Returns the messages that are @durable, or the others, in an array to free that ends with NULL;
 * or NULL. In the order of their ids, as here, they are only appended to their table. */
static const struct message **list_messages(const struct broker *broker, bool durable)
{
    const struct message **messages = calloc(broker->messages.count + 1, sizeof(*messages));
    size_t count = 0;

    if (!messages)
        return NULL;
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        count += collect(looper, &looper->topics, durable, messages + count);
        count += collect(looper, &looper->waiting_topics, durable, messages + count);
    }
    qsort(messages, count, sizeof(*messages), compare_ids);
    return messages;
}

/* For a store that has missed changes. */
static int rewrite_durable(struct persist *persist)
{
    CLEANUP(freep) const struct message **messages = list_messages(&persist->server->broker, true);
    size_t bytes = 0;
    int r = messages ? 0 : -ENOMEM;

    for (enum table table = TABLE_LOOPERS; table < TABLES && r == 0; table++)
        r = db_clear(&persist->db, table);
    for (size_t i = 0; r == 0 && messages[i]; i++)
        r = save_message(persist, messages[i], &bytes);
    return r;
}

static int save_loopers(struct persist *persist)
{
    const struct broker *broker = &persist->server->broker;

    int r = db_begin(&persist->db);
    if (r == 0 && persist->out_of_step)
        r = rewrite_durable(persist);
    persist_boot_record(persist, broker->next_id);
    r = r < 0 ? r : put(persist, TABLE_BOOTS, persist->boot.first_id);
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        r = r < 0 ? r : save_looper(persist, looper);
    return db_end(&persist->db, r);
}

/* By itself, so that it is safe even if the disk has no room for the rest. */
static int save_changes(struct persist *persist)
{
    persist_encode_stale(persist);
    if (persist->out_of_step || batch_is_empty(persist->open))
        return 0;

    struct span boot = persist_boot_record(persist, persist->server->broker.next_id);
    int r = persist->record.failed
                ? -ENOMEM
                : batch_put(persist->open, TABLE_BOOTS, persist->boot.first_id, 0, boot);
    return r < 0 ? r : writer_commit(&persist->db, persist->open);
}

/* What is left to park. */
struct parking {
    const struct list *unsent; /* the next edit of persist.unsent */
    const struct message **messages;
    size_t count;
};

static int park_piece(struct persist *persist, struct parking *left)
{
    size_t bytes = 0;
    int r = 0;

    for (; r == 0 && left->unsent != &persist->unsent->edits; left->unsent = left->unsent->next) {
        const struct edit *edit = CONTAINER_OF(left->unsent, const struct edit, by_batch);
        if (bytes >= PIECE_BYTES) /* a message's progress comes before it */
            return 0;
        left->count -= edit->table == TABLE_PARKED_MESSAGES;
        bytes += edit->size;
        buffer_append(&persist->record, (struct span){ edit->record, edit->size });
        r = put(persist, edit->table, edit->id);
    }
    for (; r == 0 && *left->messages && bytes < PIECE_BYTES; left->count--)
        r = save_message(persist, *left->messages++, &bytes);
    return r;
}

static size_t count_to_park(const struct persist *persist)
{
    size_t count = 0;

    LIST_FOR_EACH(edit, &persist->unsent->edits, struct edit, by_batch)
        count += edit->table == TABLE_PARKED_MESSAGES;
    LIST_FOR_EACH(looper, &persist->server->broker.all_loopers, struct looper, by_broker)
        count += (size_t)(looper->messages - looper->durable);
    return count;
}

/* Keeps as many as the disk takes, the oldest first. Counts *@lost down as they are safe. */
static int park(struct persist *persist, size_t *lost)
{
    CLEANUP(freep) const struct message **messages = list_messages(&persist->server->broker, false);
    struct parking left = { persist->unsent->edits.next, messages, *lost };
    int r = messages ? 0 : -ENOMEM;

    while (r == 0 && left.count) {
        db_checkpoint(&persist->db);
        r = db_begin(&persist->db);
        r = db_end(&persist->db, r < 0 ? r : park_piece(persist, &left));
        if (r == 0)
            *lost = left.count;
    }
    return r;
}

int persist_close(struct persist *persist)
{
    size_t lost = count_to_park(persist);

    persist_tick(persist);
    loop_remove(&persist->server->loop, &persist->reports);
    writer_stop(persist->writer, &persist->open);
    persist->writer = NULL;
    buffer_deinit(&persist->record);

    int r = save_changes(persist);
    bool in_step = r == 0 && !persist->out_of_step;
    if (r == 0)
        r = save_loopers(persist);
    in_step |= r == 0;
    if (r == 0)
        r = park(persist, &lost);
    if (r < 0)
        log_line(LOG_ERR,
                 "cannot write %s: %s; %s%zu of the messages that are not durable are lost",
                 persist->db.path, r == -ENOMEM ? strerror(-r) : persist->db.error,
                 in_step ? "" : "the changes since its last write and ", lost);
    persist_free(persist);
    return r;
}
