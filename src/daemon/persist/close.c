/* Stopping: writes what is left, and parks the messages that are not durable. */
#include <errno.h>

#include "daemon/persist/state.h"

/* Parked messages are committed in pieces of this size, so that the log stays small. */
#define PIECE_BYTES MIB

/* Writes @record, unless it is empty. */
static int put(struct persist *persist, enum table table, uint64_t id, struct span record)
{
    supervisor_extend(persist->setup.supervisor);
    persist->db.format_needed = MAX(persist->db.format_needed, persist->record.format);
    if (persist->record.bytes.failed)
        return -ENOMEM;
    return record.size ? db_put(&persist->db, table, id, record) : 0;
}

static int put_packed(struct persist *persist, enum table table, uint64_t id)
{
    return put(persist, table, id, buffer_span(&persist->record.bytes));
}

static int save_looper(struct persist *persist, const struct looper *looper)
{
    record_pack_looper(persist_begin_record(persist), looper);
    int r = put_packed(persist, TABLE_LOOPERS, looper_id(looper));

    for (const struct group *group = NULL; r == 0 && (group = group_next(looper, group));) {
        record_pack_group(persist_begin_record(persist), group);
        r = put_packed(persist, TABLE_GROUPS, group_view(group).id);
    }
    for (const struct handle *barrier = NULL;
         r == 0 && (barrier = handle_next(looper, HANDLE_BARRIER, barrier));) {
        record_pack_barrier(persist_begin_record(persist), barrier);
        r = put_packed(persist, TABLE_BARRIERS, handle_id(barrier));
    }
    return r;
}

/* In the order of their ids, messages are only appended to their table. */
static int save_message(struct persist *persist, const struct message *message, size_t *bytes)
{
    struct draft draft;

    message_draft(message, &draft);
    const bool durable = draft.flags & MESSAGE_DURABLE;
    *bytes += persist_pack_message(persist, &draft, looper_id(message_looper(message))).size;
    int r = put_packed(persist, durable ? TABLE_MESSAGES : TABLE_PARKED_MESSAGES, draft.id);
    *bytes += persist_pack_progress(persist, message).size;
    return r < 0 ? r
                 : put_packed(persist, durable ? TABLE_PROGRESS : TABLE_PARKED_PROGRESS, draft.id);
}

static int save_memos(struct persist *persist, bool durable)
{
    struct draft draft;
    int r = 0;

    for (const struct looper *looper = NULL; (looper = looper_next(persist->broker, looper));) {
        for (const struct memo *memo = NULL; r == 0 && (memo = memo_next(looper, memo));) {
            memo_draft(memo, &draft);
            if (durable == ((draft.flags & MESSAGE_DURABLE) != 0))
                r = put(persist, durable ? TABLE_MESSAGES : TABLE_PARKED_MESSAGES, draft.id,
                        persist_pack_message(persist, &draft, looper_id(looper)));
        }
    }
    return r;
}

/* For a store that has missed changes. */
static int rewrite_durable(struct persist *persist)
{
    CLEANUP(freep) const struct message **messages = broker_list_messages(persist->broker, true);
    size_t bytes = 0;
    int r = messages ? 0 : -ENOMEM;

    for (enum table table = TABLE_LOOPERS; table < TABLES && r == 0; table++)
        r = db_clear(&persist->db, table);
    for (size_t i = 0; r == 0 && messages[i]; i++)
        r = save_message(persist, messages[i], &bytes);
    return r < 0 ? r : save_memos(persist, true);
}

static int save_loopers(struct persist *persist)
{
    const struct broker *broker = persist->broker;

    int r = db_begin(&persist->db);
    if (r == 0 && persist->out_of_step)
        r = rewrite_durable(persist);
    persist_pack_boot(persist, broker_view(broker).next_id);
    r = r < 0 ? r : put_packed(persist, TABLE_BOOTS, persist->boot.first_id);
    for (const struct looper *looper = NULL; r == 0 && (looper = looper_next(broker, looper));)
        r = save_looper(persist, looper);
    return db_end(&persist->db, r);
}

/* By itself, so that it is safe even if the disk has no room for the rest. */
static int save_changes(struct persist *persist)
{
    if (!persist->out_of_step)
        persist_pack_stale(persist);
    if (persist->out_of_step || batch_is_empty(persist->open))
        return 0;

    struct span boot = persist_pack_boot(persist, broker_view(persist->broker).next_id);
    int r = persist->record.bytes.failed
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
        r = put(persist, edit->table, edit->id, (struct span){ edit->record, edit->size });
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
    for (const struct looper *looper = NULL; (looper = looper_next(persist->broker, looper));)
        count += (size_t)(looper_counts(looper)->messages - looper_counts(looper)->durable);
    return count;
}

/* Keeps as many as the disk takes, the oldest first. Counts *@lost down as they are safe. */
static int park(struct persist *persist, size_t *lost)
{
    CLEANUP(freep) const struct message **messages = broker_list_messages(persist->broker, false);
    struct parking left = { persist->unsent->edits.next, messages, *lost };
    int r = messages ? 0 : -ENOMEM;

    while (r == 0 && left.count) {
        db_checkpoint(&persist->db);
        const struct parking before = left;
        r = db_begin(&persist->db);
        r = db_end(&persist->db, r < 0 ? r : park_piece(persist, &left));
        if (r == 0)
            *lost = left.count;
        if (db_made_room(&persist->db, r)) {
            left = before;
            r = 0;
        }
    }
    if (r < 0)
        return r;
    do {
        r = db_begin(&persist->db);
        r = db_end(&persist->db, r < 0 ? r : save_memos(persist, false));
    } while (db_made_room(&persist->db, r));
    return r;
}

int persist_close(struct persist *persist)
{
    size_t lost = count_to_park(persist);

    supervisor_extend(persist->setup.supervisor);
    loop_remove(persist->setup.loop, &persist->reports);
    writer_stop(persist->writer, &persist->open);
    persist->writer = NULL;
    buffer_deinit(&persist->record.bytes);

    int r = save_changes(persist);
    bool in_step = r == 0 && !persist->out_of_step;
    while (r == 0 && db_made_room(&persist->db, r = save_loopers(persist)))
        r = 0;
    in_step |= r == 0;
    if (r == 0)
        r = park(persist, &lost);
    if (r < 0 && persist->db.clears_parked)
        log_line(LOG_ERR, "cannot write %s: %s; it stays as it was before this run",
                 persist->db.path, r == -ENOMEM ? strerror(-r) : persist->db.error);
    else if (r < 0)
        log_line(LOG_ERR,
                 "cannot write %s: %s; %s%zu of the messages that are not durable are lost",
                 persist->db.path, r == -ENOMEM ? strerror(-r) : persist->db.error,
                 in_step ? "" : "the changes since its last write and ", lost);
    persist_free(persist);
    return r;
}
