/* Follows the core's changes into batches, and the writer's reports back to the connections. */
#include <errno.h>

#include "core/barrier.h"
#include "core/group.h"
#include "core/lifecycle.h"
#include "core/progress.h"
#include "daemon/persist/state.h"
#include "store/record.h"

/* Durable posts wait while this much does. The writer has at most one such batch more. */
#define BACKLOG_BYTES (2 * MIB)

/* A looper that has a row, or a message that is held. */
struct mark {
    struct hash_node by_id;
    struct list by_persist;
    uint64_t id;
    uint64_t holds;
    bool ended, loose; /* its rows are to be deleted with the last hold, and how */
};

static uint64_t mark_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct mark, by_id)->id);
}

static struct mark *mark_find(const struct hash *table, uint64_t id)
{
    HASH_FOR_EACH(mark, table, hash_id(id), struct mark, by_id)
        if (mark->id == id)
            return mark;
    return NULL;
}

static struct mark *mark_obtain(struct persist *persist, struct hash *table, uint64_t id)
{
    struct mark *mark = mark_find(table, id);

    if (mark || !(mark = malloc(sizeof(*mark))))
        return mark;
    *mark = (struct mark){ .id = id };
    hash_add(table, &mark->by_id, hash_id(id));
    list_append(&persist->marks, &mark->by_persist);
    return mark;
}

static void mark_free(struct hash *table, struct mark *mark)
{
    hash_remove(table, &mark->by_id, hash_id(mark->id));
    list_unlink(&mark->by_persist);
    free(mark);
}

int persist_mark_looper(struct persist *persist, uint64_t id)
{
    return mark_obtain(persist, &persist->loopers, id) ? 0 : -ENOMEM;
}

/* A batch with a change missing must never be written. The disk keeps the last whole one. */
static void check_memory(struct persist *persist, int r)
{
    if (r == 0 || persist->out_of_step)
        return;
    persist->out_of_step = true;
    log_line(LOG_ERR, "out of memory: nothing more is stored until a restart, which saves all");
}

static struct buffer *begin_record(struct persist *persist)
{
    buffer_truncate(&persist->record, 0);
    return &persist->record;
}

static void put_record(struct persist *persist, enum table table, uint64_t id)
{
    struct buffer *record = &persist->record;

    check_memory(persist, record->failed
                              ? -ENOMEM
                              : batch_put(persist->open, table, id, buffer_span(record)));
}

static void delete_row(struct persist *persist, enum table table, uint64_t id, bool loose)
{
    check_memory(persist, batch_delete(persist->open, table, id, loose));
}

static void put_looper(struct persist *persist, const struct looper *looper)
{
    check_memory(persist, persist_mark_looper(persist, looper->id));
    record_encode_looper(begin_record(persist), looper);
    put_record(persist, TABLE_LOOPERS, looper->id);
}

static void need_looper(struct persist *persist, const struct looper *looper)
{
    if (!mark_find(&persist->loopers, looper->id))
        put_looper(persist, looper);
}

/* One that is as a request would make it in passing gets a row only when something needs it. */
static void looper_changed(struct persist *persist, const struct looper *looper)
{
    if (looper->origin != ORIGIN_PASSING || looper->settings.paused ||
        mark_find(&persist->loopers, looper->id))
        put_looper(persist, looper);
}

/* Its messages' rows follow over the next passes. Without this one they no longer count. */
static void looper_ended(struct persist *persist, const struct looper *looper)
{
    struct mark *mark = mark_find(&persist->loopers, looper->id);

    if (mark) {
        mark_free(&persist->loopers, mark);
        delete_row(persist, TABLE_LOOPERS, looper->id, false);
    }
}

static void put_group(struct persist *persist, const struct group *group)
{
    need_looper(persist, group->handle.looper);
    record_encode_group(begin_record(persist), group);
    put_record(persist, TABLE_GROUPS, group->handle.id);
}

static void put_barrier(struct persist *persist, const struct barrier *barrier)
{
    need_looper(persist, barrier->handle.looper);
    record_encode_barrier(begin_record(persist), barrier, persist->boot.base_ns);
    put_record(persist, TABLE_BARRIERS, barrier->handle.id);
}

static bool may_have_progress(const struct message *message)
{
    return message->progress || message->flags & (MESSAGE_AT | MESSAGE_KEY);
}

/* Returns whether it has any. */
static bool put_progress(struct persist *persist, const struct message *message)
{
    record_encode_progress(begin_record(persist), message, persist->boot.base_ns);
    if (buffer_size(&persist->record) == 0 && !persist->record.failed)
        return false;
    put_record(persist, TABLE_PROGRESS, message->id);
    return true;
}

static void put_message(struct persist *persist, const struct message *message)
{
    need_looper(persist, message_looper(message));
    record_encode_message(begin_record(persist), message, persist->boot.base_ns);
    put_record(persist, TABLE_MESSAGES, message->id);
    put_progress(persist, message);
}

/* Whether no later message may have taken its place, so that it can go before that is written. */
static bool ends_alone(const struct message *message, bool held)
{
    if (!(message->flags & MESSAGE_KEY) || message->flags & MESSAGE_REMOVED)
        return true;
    return !message_terms(message)->every_ns &&
           (held || (message->progress && message->progress->outcome <= OUTCOME_DELIVERED));
}

static void message_ended(struct persist *persist, const struct message *message)
{
    struct mark *mark = mark_find(&persist->holds, message->id);
    const bool loose = ends_alone(message, mark);

    if (mark && !(message->flags & MESSAGE_REMOVED)) {
        mark->ended = true;
        mark->loose = loose;
        if (put_progress(persist, message))
            return;
    } else {
        delete_row(persist, TABLE_MESSAGES, message->id, loose);
    }
    if (may_have_progress(message))
        delete_row(persist, TABLE_PROGRESS, message->id, loose);
}

void persist_changed(struct persist *persist, enum change change, const void *object)
{
    if (persist->out_of_step)
        return;
    switch (change) {
    case CHANGE_MESSAGE:
        put_message(persist, object);
        break;
    case CHANGE_MESSAGE_PROGRESS:
        put_progress(persist, object);
        break;
    case CHANGE_MESSAGE_ENDED:
        message_ended(persist, object);
        break;
    case CHANGE_LOOPER:
        looper_changed(persist, object);
        break;
    case CHANGE_LOOPER_ENDED:
        looper_ended(persist, object);
        break;
    case CHANGE_GROUP:
        put_group(persist, object);
        break;
    case CHANGE_GROUP_ENDED:
        delete_row(persist, TABLE_GROUPS, ((const struct group *)object)->handle.id, false);
        break;
    case CHANGE_BARRIER:
        put_barrier(persist, object);
        break;
    case CHANGE_BARRIER_ENDED:
        delete_row(persist, TABLE_BARRIERS, ((const struct barrier *)object)->handle.id, false);
        break;
    }
}

int persist_hold(struct persist *persist, const struct message *message)
{
    struct mark *mark = mark_obtain(persist, &persist->holds, message->id);

    if (!mark)
        return -ENOMEM;
    mark->holds++;
    return 0;
}

void persist_release(struct persist *persist, uint64_t message_id)
{
    struct mark *mark = mark_find(&persist->holds, message_id);

    if (--mark->holds)
        return;
    if (mark->ended) {
        delete_row(persist, TABLE_MESSAGES, message_id, mark->loose);
        delete_row(persist, TABLE_PROGRESS, message_id, mark->loose);
    }
    mark_free(&persist->holds, mark);
}

void persist_clock_stepped(struct persist *persist)
{
    persist->boot_stale = true;
}

struct span persist_boot_record(struct persist *persist, uint64_t next_id)
{
    persist->boot.next_id = next_id;
    boot_mark(&persist->boot, &persist->server->broker);
    boot_encode(begin_record(persist), &persist->boot);
    return buffer_span(&persist->record);
}

/* Every commit carries the boot's record: what was due by its time stays due after a reboot. */
static void submit(struct persist *persist)
{
    if (persist->boot_stale || !batch_is_empty(persist->open)) {
        persist_boot_record(persist, persist->server->broker.next_id + IDS_RESERVED);
        put_record(persist, TABLE_BOOTS, persist->boot.first_id);
    }
    if (persist->out_of_step)
        batch_clear(persist->open);
    persist->handed_bytes = persist->open->bytes;
    writer_submit(persist->writer, &persist->open, persist->ticket++);
    persist->writing = true;
    persist->awaited = persist->boot_stale = false;
}

void persist_flush(struct persist *persist)
{
    const uint64_t ids_left = persist->boot.next_id - persist->server->broker.next_id;

    if (persist->writing)
        return;
    /* Messages that are not durable use up ids too. */
    persist->boot_stale |= ids_left < IDS_RESERVED - IDS_RESERVED / 64;
    if (persist->awaited || persist->boot_stale || !batch_is_empty(persist->open))
        submit(persist);
}

int persist_admit(const struct persist *persist)
{
    if (persist->refusing || persist->out_of_step)
        return -EIO;
    return persist->open->bytes < BACKLOG_BYTES ? 0 : -EAGAIN;
}

uint64_t persist_ticket(struct persist *persist)
{
    persist->awaited = true;
    return persist->ticket;
}

static void log_change(struct persist *persist, const char *error)
{
    static const struct log_subject none;

    if (error)
        log_about(&persist->refusal_log, LOG_ERR, &none,
                  "cannot write %s: %s; refusing durable posts until it works again",
                  persist->db.path, error);
    else
        log_about(&persist->refusal_log, LOG_NOTICE, &none, "writing %s works again",
                  persist->db.path);
}

static void take_report(struct source *source, UNUSED uint32_t events)
{
    struct persist *persist = CONTAINER_OF(source, struct persist, reports);
    struct server *server = persist->server;
    struct writer_report report;

    writer_read(persist->writer, &report);
    const char *error = report.error[0] ? report.error : NULL;
    if (persist->refusing != (error != NULL))
        log_change(persist, error);
    persist->refusing = error;
    persist->writing = report.ticket + 1 != persist->ticket;
    /* The batch has been freed, which may be worth giving back. */
    server->peak_bytes = MAX(server->peak_bytes, server->broker.bytes + persist->handed_bytes);
    /* Those who wait for room are to find it in this pass. */
    if (!persist->writing && persist_admit(persist) == -EAGAIN)
        submit(persist);
    server_stored(server, report.ticket, persist->out_of_step ? "out of memory" : error);
}

struct persist *persist_new(struct server *server)
{
    struct persist *persist = malloc(sizeof(*persist));
    struct batch *open = persist ? batch_new() : NULL;

    if (!open) {
        free(persist);
        return NULL;
    }
    *persist = (struct persist){
        .server = server, .reports = { -1, take_report }, .open = open, .ticket = 1
    };
    hash_init(&persist->loopers, mark_hash);
    hash_init(&persist->holds, mark_hash);
    list_init(&persist->marks);
    return persist;
}

void persist_free(struct persist *persist)
{
    if (persist->writer)
        writer_stop(persist->writer, &persist->open);
    db_close(&persist->db);
    LIST_FOR_EACH_SAFE(mark, &persist->marks, struct mark, by_persist)
        free(mark);
    hash_deinit(&persist->loopers);
    hash_deinit(&persist->holds);
    batch_free(persist->open);
    buffer_deinit(&persist->record);
    free(persist);
}

int persist_tick(void *context)
{
    struct persist *persist = context;
    const int64_t now_ns = clock_boot_ns();

    if (now_ns >= persist->next_tick_ns) {
        supervisor_extend(&persist->server->supervisor);
        persist->next_tick_ns = now_ns + NS_PER_SEC;
    }
    return 0;
}
