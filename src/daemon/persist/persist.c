/* Follows the core's changes into batches, and the writer's reports back to the connections. */
#include <errno.h>

#include "daemon/os/clock.h"
#include "daemon/persist/state.h"

/* Durable posts wait while this much does. The writer has at most one such batch more. */
#define BACKLOG_BYTES (2 * MIB)

/* A batch with a change missing must never be written. The disk keeps the last whole one. */
static void check_memory(struct persist *persist, int r)
{
    if (r == 0 || persist->out_of_step)
        return;
    persist->out_of_step = true;
    log_line(LOG_ERR, "out of memory: nothing more is stored until a restart, which saves all");
}

struct packer *persist_begin_record(struct persist *persist)
{
    buffer_truncate(&persist->record.bytes, 0);
    return &persist->record;
}

static void put_record(struct persist *persist, enum table table, uint64_t id, unsigned lineage)
{
    const struct buffer *bytes = &persist->record.bytes;

    persist->open->format = persist->record.format;
    check_memory(persist, bytes->failed
                              ? -ENOMEM
                              : batch_put(persist->open, table, id, lineage, buffer_span(bytes)));
}

static void delete_row(struct persist *persist, enum table table, uint64_t id, unsigned lineage)
{
    check_memory(persist, batch_delete(persist->open, table, id, lineage));
}

static void put_looper(struct persist *persist, const struct looper *looper)
{
    check_memory(persist, id_set_add(&persist->loopers, looper_id(looper)));
    record_pack_looper(persist_begin_record(persist), looper);
    put_record(persist, TABLE_LOOPERS, looper_id(looper), 0);
}

static void need_looper(struct persist *persist, const struct looper *looper)
{
    if (!id_set_has(&persist->loopers, looper_id(looper)))
        put_looper(persist, looper);
}

/* One that is as a request would make it in passing gets a row only when something needs it. The
 * rows of an ended one's messages go over the next passes; without its own they no longer count. */
void persist_looper(struct persist *persist, const struct looper *looper, enum change change)
{
    const struct looper_view view = looper_view(looper);

    if (persist->out_of_step)
        return;
    if (change == CHANGE_ENDED) {
        if (id_set_remove(&persist->loopers, view.id))
            delete_row(persist, TABLE_LOOPERS, view.id, 0);
    } else if (view.origin != ORIGIN_PASSING || view.settings.paused ||
               id_set_has(&persist->loopers, view.id)) {
        put_looper(persist, looper);
    }
}

void persist_group(struct persist *persist, const struct group *group, enum change change)
{
    const struct group_view view = group_view(group);

    if (persist->out_of_step)
        return;
    if (change == CHANGE_ENDED) {
        delete_row(persist, TABLE_GROUPS, view.id, 0);
        return;
    }
    need_looper(persist, view.looper);
    record_pack_group(persist_begin_record(persist), group);
    put_record(persist, TABLE_GROUPS, view.id, 0);
}

void persist_barrier(struct persist *persist, const struct handle *barrier, enum change change)
{
    if (persist->out_of_step)
        return;
    if (change == CHANGE_ENDED) {
        delete_row(persist, TABLE_BARRIERS, handle_id(barrier), 0);
        return;
    }
    need_looper(persist, handle_view(barrier).looper);
    record_pack_barrier(persist_begin_record(persist), barrier);
    put_record(persist, TABLE_BARRIERS, handle_id(barrier), 0);
}

struct span persist_pack_progress(struct persist *persist, const struct message *message)
{
    const struct progress_view progress = message_progress(message);

    record_pack_progress(persist_begin_record(persist), &progress, message);
    return buffer_span(&persist->record.bytes);
}

static void put_progress(struct persist *persist, const struct message *message, uint64_t id)
{
    if (persist_pack_progress(persist, message).size || persist->record.bytes.failed)
        put_record(persist, TABLE_PROGRESS, id, 0);
}

void persist_pack_stale(struct persist *persist)
{
    for (uint64_t id; (id = id_set_take(&persist->stale));)
        put_progress(persist, message_by_id(persist->broker, id), id);
}

static unsigned hash_lineage(const struct draft *draft)
{
    const uint64_t hash = hash_bytes(draft->key, hash_bytes(draft->to, 0));

    return 1 + (uint32_t)hash % ((1U << LINEAGE_BITS) - 1);
}

/* Without a key, only a value or a will has a successor. That may be any message to its address. */
unsigned persist_lineage(const struct draft *draft)
{
    return draft->key.size || draft->terms.given & (TERM_BIT(TERM_RETAIN) | TERM_BIT(TERM_ON_CLOSE))
               ? hash_lineage(draft)
               : 0;
}

struct span persist_pack_message(struct persist *persist, struct draft *draft, uint64_t looper_id)
{
    if (draft->flags & MESSAGE_CARRIED)
        boot_revert(draft, persist_anchor_of(persist, draft), &persist->boot, persist->shift_ns);
    else if (!(draft->flags & MESSAGE_AT) && persist_anchor_of(persist, draft)) /* rescheduled */
        terms_set(&draft->terms, TERM_DELAYED_AFTER, (int64_t)persist->boot.first_id - 1);
    record_pack_message(persist_begin_record(persist), draft, looper_id);
    return buffer_span(&persist->record.bytes);
}

static void put_message(struct persist *persist, const struct message *message)
{
    const struct looper *looper = message_looper(message);
    struct draft draft;

    need_looper(persist, looper);
    message_draft(message, &draft);
    persist_pack_message(persist, &draft, looper_id(looper));
    put_record(persist, TABLE_MESSAGES, draft.id, hash_lineage(&draft));
    put_progress(persist, message, draft.id);
}

void persist_delete(struct persist *persist, uint64_t id, unsigned lineage)
{
    delete_row(persist, TABLE_MESSAGES, id, lineage);
    delete_row(persist, TABLE_PROGRESS, id, lineage);
}

static void message_ended(struct persist *persist, const struct message *message)
{
    struct draft draft;

    message_draft(message, &draft);
    id_set_remove(&persist->stale, draft.id);
    if (persist_keeps_rows(persist, draft.id))
        put_progress(persist, message, draft.id);
    else if (message_may_have_progressed(message))
        persist_delete(persist, draft.id, persist_lineage(&draft));
    else
        delete_row(persist, TABLE_MESSAGES, draft.id, persist_lineage(&draft));
}

void persist_message(struct persist *persist, const struct message *message, enum change change)
{
    const struct copy *first = copy_next(message, NULL);

    if (persist->out_of_step)
        return;
    if (change == CHANGE_MADE)
        put_message(persist, message);
    else if (change == CHANGE_ENDED)
        message_ended(persist, message);
    /* The record has all its copies, so packing it as each of them changes would cost their square.
     */
    else if (first && copy_next(message, first))
        check_memory(persist, id_set_add(&persist->stale, message_id(message)));
    else
        put_progress(persist, message, message_id(message));
}

void persist_memo(struct persist *persist, const struct looper *looper, const struct memo *memo,
                  enum change change)
{
    struct draft draft;

    if (persist->out_of_step)
        return;
    memo_draft(memo, &draft);
    if (change == CHANGE_ENDED) {
        delete_row(persist, TABLE_MESSAGES, draft.id, persist_lineage(&draft));
        return;
    }
    need_looper(persist, looper);
    persist_pack_message(persist, &draft, looper_id(looper));
    /* With no lineage: on a full disk, only its message's deletion can make room for it. */
    put_record(persist, TABLE_MESSAGES, draft.id, 0);
}

struct span persist_pack_boot(struct persist *persist, uint64_t next_id)
{
    persist->boot.next_id = next_id;
    boot_mark(&persist->boot, broker_now(persist->broker), broker_to_wall(persist->broker, 0));
    boot_pack(persist_begin_record(persist), &persist->boot);
    return buffer_span(&persist->record.bytes);
}

/* Every commit carries the boot's record: what was due by its time stays due after a reboot. */
static void submit(struct persist *persist)
{
    if (!persist->out_of_step)
        persist_pack_stale(persist);
    if (persist->boot_stale || !batch_is_empty(persist->open)) {
        persist_pack_boot(persist, broker_view(persist->broker).next_id + IDS_RESERVED);
        put_record(persist, TABLE_BOOTS, persist->boot.first_id, 0);
    }
    if (persist->out_of_step)
        batch_clear(persist->open);
    persist->handed_bytes = persist->open->bytes;
    writer_submit(persist->writer, &persist->open, persist->commit++);
    persist->writing = true;
    persist->awaited = persist->boot_stale = false;
    persist->gathering_ns = NS_NEVER;
}

static bool has_changes(const struct persist *persist)
{
    return !batch_is_empty(persist->open) ||
           (!id_set_is_empty(&persist->stale) && !persist->out_of_step);
}

/* Deletions do not wait while the disk refuses, as they may make room. */
static bool has_gathered(struct persist *persist)
{
    const int64_t delay_ns = (*persist->setup.config)->commit_delay_ns;

    if (!delay_ns || persist->refusing || persist->open->bytes >= BACKLOG_BYTES / 2)
        return true;
    const int64_t now_ns = clock_boot_ns();
    persist->gathering_ns = MIN(persist->gathering_ns, ns_add(now_ns, delay_ns));
    return now_ns >= persist->gathering_ns;
}

void persist_flush(struct persist *persist)
{
    const uint64_t ids_left = persist->boot.next_id - broker_view(persist->broker).next_id;

    if (persist->writing)
        return;
    /* Messages that are not durable use up ids too. */
    persist->boot_stale |= ids_left < IDS_RESERVED - IDS_RESERVED / 64;
    if (persist->awaited || persist->boot_stale || (has_changes(persist) && has_gathered(persist)))
        submit(persist);
    else if (!has_changes(persist)) /* they have cancelled each other */
        persist->gathering_ns = NS_NEVER;
}

int64_t persist_deadline(const struct persist *persist)
{
    return persist->gathering_ns;
}

const char *persist_set_aside(const struct persist *persist)
{
    return persist->aside;
}

int persist_admit(const struct persist *persist)
{
    if (persist->refusing || persist->out_of_step)
        return -EIO;
    return persist->open->bytes < BACKLOG_BYTES ? 0 : -EAGAIN;
}

uint64_t persist_commit(struct persist *persist)
{
    persist->awaited = true;
    return persist->commit;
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
    struct writer_report report;

    writer_read(persist->writer, &report);
    const char *error = report.error[0] ? report.error : NULL;
    if (persist->refusing != (error != NULL))
        log_change(persist, error);
    persist->refusing = error;
    if (persist->withholding && !error && !persist->out_of_step) {
        persist->withholding = false;
        restore_withhold(persist->broker, false);
    }
    persist->writing = report.commit + 1 != persist->commit;
    /* The batch has been freed, which may be worth giving back. */
    footprint_note(persist->setup.footprint, persist->handed_bytes);
    /* Those who wait for room are to find it in this pass. */
    if (!persist->writing && persist_admit(persist) == -EAGAIN)
        submit(persist);
    persist->setup.stored(persist->setup.context, report.commit,
                          persist->out_of_step ? "out of memory" : error);
}

struct persist *persist_new(const struct persist_setup *setup)
{
    struct persist *persist = malloc(sizeof(*persist));
    struct batch *open = batch_new(), *unsent = batch_new();

    if (!persist || !open || !unsent) {
        batch_free(open);
        batch_free(unsent);
        free(persist);
        return NULL;
    }
    *persist = (struct persist){ .setup = *setup,
                                 .broker = setup->broker,
                                 .pin_fd = -1,
                                 .reports = { -1, take_report },
                                 .open = open,
                                 .unsent = unsent,
                                 .gathering_ns = NS_NEVER,
                                 .commit = 1 };
    id_set_init(&persist->loopers);
    id_set_init(&persist->stale);
    return persist;
}

void persist_free(struct persist *persist)
{
    if (persist->writer)
        writer_stop(persist->writer, &persist->open);
    db_close(&persist->db);
    id_set_deinit(&persist->loopers);
    id_set_deinit(&persist->stale);
    batch_free(persist->unsent);
    batch_free(persist->open);
    buffer_deinit(&persist->record.bytes);
    buffer_deinit(&persist->dated);
    free(persist->aside);
    free(persist);
}
