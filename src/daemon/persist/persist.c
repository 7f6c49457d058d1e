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

struct mark {
    struct hash_node by_id;
    struct list by_marks;
    uint64_t id;
};

static uint64_t mark_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct mark, by_id)->id);
}

static void marks_init(struct marks *marks)
{
    hash_init(&marks->by_id, mark_hash);
    list_init(&marks->all);
}

static void marks_deinit(struct marks *marks)
{
    LIST_FOR_EACH_SAFE(mark, &marks->all, struct mark, by_marks)
        free(mark);
    hash_deinit(&marks->by_id);
}

static struct mark *mark_find(const struct marks *marks, uint64_t id)
{
    HASH_FOR_EACH(mark, &marks->by_id, hash_id(id), struct mark, by_id)
        if (mark->id == id)
            return mark;
    return NULL;
}

static int mark_add(struct marks *marks, uint64_t id)
{
    if (mark_find(marks, id))
        return 0;

    struct mark *mark = malloc(sizeof(*mark));
    if (!mark)
        return -ENOMEM;
    mark->id = id;
    hash_add(&marks->by_id, &mark->by_id, hash_id(id));
    list_append(&marks->all, &mark->by_marks);
    return 0;
}

/* Returns whether it was there. */
static bool mark_remove(struct marks *marks, uint64_t id)
{
    struct mark *mark = mark_find(marks, id);

    if (!mark)
        return false;
    hash_remove(&marks->by_id, &mark->by_id, hash_id(id));
    list_unlink(&mark->by_marks);
    free(mark);
    return true;
}

int persist_mark_looper(struct persist *persist, uint64_t id)
{
    return mark_add(&persist->loopers, id);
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

static void put_in_series(struct persist *persist, enum table table, uint64_t id, unsigned series)
{
    struct buffer *record = &persist->record;

    check_memory(persist, record->failed
                              ? -ENOMEM
                              : batch_put(persist->open, table, id, series, buffer_span(record)));
}

static void put_record(struct persist *persist, enum table table, uint64_t id)
{
    put_in_series(persist, table, id, 0);
}

static void delete_row(struct persist *persist, enum table table, uint64_t id)
{
    check_memory(persist, batch_delete(persist->open, table, id, 0));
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
    if (mark_remove(&persist->loopers, looper->id))
        delete_row(persist, TABLE_LOOPERS, looper->id);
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

static void put_progress(struct persist *persist, const struct message *message)
{
    record_encode_progress(begin_record(persist), message, persist->boot.base_ns);
    if (buffer_size(&persist->record) || persist->record.failed)
        put_record(persist, TABLE_PROGRESS, message->id);
}

/* The record has all its copies, so encoding it as each of them changes would cost their square. */
static void progress_changed(struct persist *persist, const struct message *message)
{
    if (message->progress && message->progress->copies.next != message->progress->copies.prev)
        check_memory(persist, mark_add(&persist->stale, message->id));
    else
        put_progress(persist, message);
}

void persist_encode_stale(struct persist *persist)
{
    const struct hash *messages = &persist->server->broker.messages;

    LIST_FOR_EACH_SAFE(mark, &persist->stale.all, struct mark, by_marks) {
        HASH_FOR_EACH(message, messages, hash_id(mark->id), struct message, by_id)
            if (message->id == mark->id)
                put_progress(persist, message);
        mark_remove(&persist->stale, mark->id);
    }
}

NOINLINE unsigned persist_series(const struct message *message)
{
    if (!(message->flags & MESSAGE_KEY))
        return 0;
    const uint64_t hash = hash_bytes(message_key(message), message->topic->by_address.hash);
    return 1 + (uint32_t)hash % ((1U << SERIES_BITS) - 1);
}

void persist_encode_head(struct persist *persist, const struct message *message)
{
    struct draft draft = message_draft(message);

    if (message->flags & MESSAGE_CARRIED)
        boot_revert(&draft, persist_anchor(persist, message->id), &persist->boot,
                    persist->shift_ns);
    record_encode_draft(&persist->record, &draft, message_looper(message)->id,
                        persist->boot.base_ns);
}

static void put_message(struct persist *persist, const struct message *message)
{
    need_looper(persist, message_looper(message));
    begin_record(persist);
    persist_encode_head(persist, message);
    buffer_append(&persist->record, message_body(message));
    put_in_series(persist, TABLE_MESSAGES, message->id, persist_series(message));
    put_progress(persist, message);
}

NOINLINE void persist_delete(struct persist *persist, uint64_t id, unsigned series,
                             bool has_progress)
{
    check_memory(persist, batch_delete(persist->open, TABLE_MESSAGES, id, series));
    if (has_progress)
        check_memory(persist, batch_delete(persist->open, TABLE_PROGRESS, id, series));
}

static void message_ended(struct persist *persist, const struct message *message)
{
    mark_remove(&persist->stale, message->id);
    if (persist_is_held(persist, message))
        put_progress(persist, message);
    else
        persist_delete(persist, message->id, persist_series(message),
                       message->progress || message->flags & (MESSAGE_AT | MESSAGE_KEY));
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
        progress_changed(persist, object);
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
        delete_row(persist, TABLE_GROUPS, ((const struct group *)object)->handle.id);
        break;
    case CHANGE_BARRIER:
        put_barrier(persist, object);
        break;
    case CHANGE_BARRIER_ENDED:
        delete_row(persist, TABLE_BARRIERS, ((const struct barrier *)object)->handle.id);
        break;
    }
}

struct span persist_boot_record(struct persist *persist, uint64_t next_id)
{
    const struct broker *broker = &persist->server->broker;

    persist->boot.next_id = next_id;
    boot_mark(&persist->boot, broker->now_ns, broker->wall_offset_ns);
    boot_encode(begin_record(persist), &persist->boot);
    return buffer_span(&persist->record);
}

/* Every commit carries the boot's record: what was due by its time stays due after a reboot. */
static void submit(struct persist *persist)
{
    persist_encode_stale(persist);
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
    if (persist->awaited || persist->boot_stale || !batch_is_empty(persist->open) ||
        !list_is_empty(&persist->stale.all))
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
    struct batch *open = batch_new(), *unsent = batch_new();

    if (!persist || !open || !unsent) {
        batch_free(open);
        batch_free(unsent);
        free(persist);
        return NULL;
    }
    *persist = (struct persist){ .server = server,
                                 .reports = { -1, take_report },
                                 .open = open,
                                 .unsent = unsent,
                                 .ticket = 1 };
    marks_init(&persist->loopers);
    marks_init(&persist->stale);
    return persist;
}

void persist_free(struct persist *persist)
{
    if (persist->writer)
        writer_stop(persist->writer, &persist->open);
    db_close(&persist->db);
    marks_deinit(&persist->loopers);
    marks_deinit(&persist->stale);
    batch_free(persist->unsent);
    batch_free(persist->open);
    buffer_deinit(&persist->record);
    buffer_deinit(&persist->dated);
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
