/* Starting: reads the store into the broker, and records that a run has begun. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/persist/state.h"

struct load {
    struct persist *persist;
    struct broker *broker;
    struct buffer boots; /* of struct boot, by id */
    struct buffer copies;
    sd_id128_t new_series;
};

/* A table of messages, read side by side with that of their progress. */
struct shelf {
    struct db_cursor messages, progress;
    int64_t count;
};

static size_t boot_count(const struct load *load)
{
    return buffer_size(&load->boots) / sizeof(struct boot);
}

static const struct boot *boot_at(const struct load *load, size_t index)
{
    return (const struct boot *)(void *)load->boots.data + index;
}

/* NULL in a new store. */
static const struct boot *last_boot(const struct load *load)
{
    return boot_count(load) ? boot_at(load, boot_count(load) - 1) : NULL;
}

static int append_boot(struct buffer *boots, const struct boot *boot)
{
    buffer_append(boots, (struct span){ (const char *)boot, sizeof(*boot) });
    return boots->failed ? -ENOMEM : 0;
}

static struct unpacker unpacker_at(const struct load *load, const struct db_cursor *cursor)
{
    return (struct unpacker){ .rest = cursor->record, .base_ns = load->persist->boot.base_ns };
}

static int load_boot(struct load *load, uint64_t id, struct unpacker in)
{
    struct boot boot;

    int r = boot_unpack(&in, id, &boot);
    return r < 0 ? r : append_boot(&load->boots, &boot);
}

static int load_looper(struct load *load, uint64_t id, struct unpacker in)
{
    struct looper_view saved;

    int r = record_unpack_looper(&in, id, &saved);
    if (r == 0)
        r = restore_looper(load->broker, &saved);
    return r < 0 ? r : id_set_add(&load->persist->loopers, id);
}

static int load_group(struct load *load, uint64_t id, struct unpacker in)
{
    struct group_view saved;

    int r = record_unpack_group(&in, id, &saved);
    if (r == 0)
        r = restore_group(load->broker, &saved);
    if (r == 0 && saved.starts.size) /* which only hold until this run has starts of its own */
        persist_group(
            load->persist,
            group_find(looper_find(load->broker, address_looper(saved.pattern)), saved.name),
            CHANGE_MADE);
    return r;
}

static int load_barrier(struct load *load, uint64_t id, struct unpacker in)
{
    struct handle_view saved;
    struct span looper;

    int r = record_unpack_barrier(&in, id, &looper, &saved);
    return r < 0 ? r : restore_barrier(load->broker, looper, &saved);
}

/* Goes on to the next row, given the result @r of this one. */
static int advance(struct db_cursor *cursor, int r)
{
    if (r == -EINVAL || r == -EPROTONOSUPPORT)
        return db_cursor_reject(cursor, r);
    return r < 0 ? r : db_cursor_next(cursor);
}

static int load_table(struct load *load, enum table table,
                      int (*load_row)(struct load *load, uint64_t id, struct unpacker in))
{
    CLEANUP(db_cursor_close) struct db_cursor cursor = { 0 };

    int r = db_cursor_open(&cursor, &load->persist->db, table);
    while (r == 0 && cursor.id != DB_END) {
        /* Nothing is older than the first boot. */
        bool fits = table == TABLE_BOOTS || last_boot(load);
        r = advance(&cursor,
                    fits ? load_row(load, cursor.id, unpacker_at(load, &cursor)) : -EINVAL);
    }
    return r;
}

/* Parked rows all go at once. */
static int discard(struct load *load, const struct db_cursor *cursor, uint64_t id)
{
    if (cursor->table == TABLE_PARKED_MESSAGES || cursor->table == TABLE_PARKED_PROGRESS)
        return 0;
    return batch_delete(load->persist->open, cursor->table, id, 0);
}

/* Passes over the progress of messages before @id, which are gone. */
static int skip_progress(struct load *load, struct db_cursor *progress, uint64_t id)
{
    int r = 0;

    while (r == 0 && progress->id < id)
        r = advance(progress, discard(load, progress, progress->id));
    return r;
}

static int restore(struct load *load, struct saved_message *saved)
{
    const struct persist *persist = load->persist;
    struct boot *anchor = persist_anchor_of(persist, &saved->draft);

    if (!last_boot(load) || saved->draft.id >= last_boot(load)->next_id)
        return -EINVAL;
    /* A will's delay has yet to start. */
    if (anchor && !(saved->draft.flags & MESSAGE_AT) &&
        terms_number(&saved->draft.terms, TERM_ON_CLOSE) != ON_CLOSE_POST) {
        anchor->anchors = true;
        boot_convert(saved, anchor, &persist->boot, persist->shift_ns);
    }
    /* No record says when a backoff began, but none began after the last run. */
    saved->carried = persist->down_unknown && boot_is_dated(last_boot(load));
    return restore_message(load->broker, saved);
}

/* The crash has failed its lease, which a later change of max_attempts must not undo. If that was
 * the last attempt, it is finished too. */
static void store_failure(struct persist *persist, const struct message *message)
{
    const struct memo *memo = message_memo(message);

    persist_message(persist, message, CHANGE_PROGRESS);
    if (memo)
        persist_memo(persist, message_looper(message), memo, CHANGE_MADE);
}

static bool has_lease(const struct saved_message *saved)
{
    for (size_t i = 0; i < saved->copy_count; i++)
        if (saved->copies[i].state == COPY_LEASED)
            return true;
    return false;
}

/* Loads the message at the shelf's cursor. Its progress, if it has any, is at the other one. */
static int load_message(struct load *load, const struct shelf *shelf)
{
    struct unpacker message = unpacker_at(load, &shelf->messages);
    struct unpacker progress = unpacker_at(load, &shelf->progress);
    const uint64_t id = shelf->messages.id;
    struct saved_message saved;

    int r = record_unpack_message(&message, id, &saved);
    if (r == 0 && shelf->progress.id == id)
        r = record_unpack_progress(&progress, &saved, &load->copies);
    if (r == 0)
        r = restore(load, &saved);
    if (r == 0 && has_lease(&saved) && message_by_id(load->broker, id))
        store_failure(load->persist, message_by_id(load->broker, id));
    if (r != RESTORE_OBSOLETE)
        return r;
    r = discard(load, &shelf->messages, id);
    return r < 0 || shelf->progress.id != id ? r : discard(load, &shelf->progress, id);
}

static int shelf_step(struct load *load, struct shelf *shelf)
{
    const uint64_t id = shelf->messages.id;

    int r = skip_progress(load, &shelf->progress, id);
    if (r == 0)
        r = advance(&shelf->messages, load_message(load, shelf));
    return r == 0 && shelf->progress.id == id ? db_cursor_next(&shelf->progress) : r;
}

static int shelf_open(struct shelf *shelf, struct db *db, enum table messages, enum table progress)
{
    int r = db_count(db, messages, &shelf->count);
    if (r == 0)
        r = db_cursor_open(&shelf->messages, db, messages);
    return r < 0 ? r : db_cursor_open(&shelf->progress, db, progress);
}

static void shelf_close(struct shelf *shelf)
{
    db_cursor_close(&shelf->messages);
    db_cursor_close(&shelf->progress);
}

static int load_messages(struct load *load)
{
    CLEANUP(shelf_close) struct shelf durable = { 0 };
    CLEANUP(shelf_close) struct shelf parked = { 0 };
    struct db *db = &load->persist->db;

    int r = shelf_open(&durable, db, TABLE_MESSAGES, TABLE_PROGRESS);
    if (r == 0)
        r = shelf_open(&parked, db, TABLE_PARKED_MESSAGES, TABLE_PARKED_PROGRESS);
    restore_expect(load->broker, (size_t)(durable.count + parked.count));
    while (r == 0 && MIN(durable.messages.id, parked.messages.id) != DB_END)
        r = shelf_step(load, durable.messages.id < parked.messages.id ? &durable : &parked);
    return r < 0 ? r : skip_progress(load, &durable.progress, DB_END);
}

static int discard_boots(struct load *load)
{
    const struct persist *persist = load->persist;
    int r = 0;

    for (size_t i = 0; i < boot_count(load) && r == 0; i++) {
        const uint64_t id = boot_at(load, i)->first_id;
        const struct boot *dated = persist_anchor(persist, id - 1);
        const bool needed = dated && dated->first_id == id &&
                            (dated->anchors || dated == persist_latest_dated(persist));
        if (!needed && id != persist->boot.first_id)
            r = batch_delete(persist->open, TABLE_BOOTS, id, 0);
    }
    return r;
}

static void choose_boot(struct load *load)
{
    struct persist *persist = load->persist;
    sd_id128_t kernel_id = SD_ID128_NULL, *series = persist->setup.series;

    if (sd_id128_get_boot(&kernel_id) < 0)
        log_line(LOG_WARNING, "the boot id cannot be read, so every restart counts as a reboot");
    persist->boot = boot_follow(last_boot(load), (const char *)kernel_id.bytes, load->broker);
    persist->record.base_ns = persist->boot.base_ns;
    batch_follow(persist->open, persist->boot.next_id - 1);
    if (last_boot(load))
        memcpy(series->bytes, persist->boot.series, BOOT_ID_SIZE);
    else
        memcpy(persist->boot.series, series->bytes, BOOT_ID_SIZE);
}

/* Messages are loaded with the clocks as the last run left them; catch_up() goes on from there. */
static int recall_clocks(struct load *load)
{
    struct persist *persist = load->persist;
    const struct boot *then = last_boot(load);
    int r = 0;

    for (size_t i = 0; i < boot_count(load) && r == 0; i++)
        if (boot_is_dated(boot_at(load, i)) && boot_at(load, i)->first_id != persist->boot.first_id)
            r = append_boot(&persist->dated, boot_at(load, i));
    if (then) {
        persist->shift_ns = persist_shift(persist, then);
        persist->down_unknown = then->first_id != persist->boot.first_id || !boot_is_dated(then);
    }
    return r;
}

static int load_all(struct load *load)
{
    int r = load_table(load, TABLE_BOOTS, load_boot);
    if (r < 0)
        return r;
    choose_boot(load);

    r = recall_clocks(load);
    if (r == 0)
        r = load_table(load, TABLE_LOOPERS, load_looper);
    if (r == 0)
        r = load_table(load, TABLE_GROUPS, load_group);
    if (r == 0)
        r = load_table(load, TABLE_BARRIERS, load_barrier);
    if (r == 0)
        r = load_messages(load);
    restore_ids(load->broker, load->persist->boot.next_id);
    return r < 0 ? r : discard_boots(load);
}

/* Before anything goes out: a crash from here on reuses no id, and brings back nothing parked. */
static int begin_run(struct persist *persist)
{
    struct db *db = &persist->db;
    struct span boot = persist_pack_boot(persist, persist->boot.next_id + IDS_RESERVED);

    db->clears_parked = true;
    int r;
    do {
        r = persist->record.bytes.failed ? -ENOMEM : db_begin(db);
        r = db_end(db, r < 0 ? r : db_put(db, TABLE_BOOTS, persist->boot.first_id, boot));
    } while (db_made_room(db, r));
    return r;
}

/* Leaves that to the writer's first commit. Until then a crash could repeat this run's ids, so they
 * get a series of their own; and what is stored could go out twice, so it stays in. */
static void postpone_run(struct load *load)
{
    struct persist *persist = load->persist;

    log_line(LOG_ERR,
             "cannot write %s: %s; until there is room, durable posts are refused and the loopers "
             "with stored messages are paused",
             persist->db.path, persist->db.error);
    *persist->setup.series = load->new_series;
    memcpy(persist->boot.series, load->new_series.bytes, BOOT_ID_SIZE);
    persist->withholding = persist->refusing = persist->boot_stale = true;
    restore_withhold(persist->broker, true);
}

static int start_writer(struct persist *persist)
{
    persist_offer_room(persist);
    int r = writer_start(&persist->writer, &persist->db);
    if (r < 0)
        return r;
    persist->reports.fd = writer_fd(persist->writer);
    return loop_add(persist->setup.loop, &persist->reports, EPOLLIN);
}

/* To an `at`, the time spent stopped is a step of the wall clock: it takes its place by its own
 * time as far as the clock is known to have run, and else behind all that was due before. */
static void catch_up(struct load *load)
{
    const struct boot *then = last_boot(load), *present = &load->persist->boot;
    struct broker *broker = load->broker;
    const int64_t now_ns = broker_now(broker), offset_ns = broker_to_wall(broker, 0);

    if (!then)
        return;
    const int64_t offset_then_ns = ns_add(then->wall_offset_ns, present->base_ns);
    if (then->first_id == present->first_id)
        restore_clocks(broker, now_ns, MIN(offset_then_ns, offset_ns));
    else
        restore_clocks(broker, ns_add(then->last_ns, -present->base_ns), offset_then_ns);
    persist_step_wall(load->persist, now_ns, offset_ns);
}

static void explain(const struct db *db, const char *directory, int r)
{
    const char *cause = db->error[0] ? db->error : strerror(-r);

    if (r == -EBUSY)
        log_line(LOG_ERR,
                 "the state directory %s is held by another mqd; stop that one, or give "
                 "this one a directory of its own",
                 directory);
    else if (r == -EPROTONOSUPPORT)
        log_line(LOG_ERR,
                 "%s is from a newer mqd: %s. It has not been changed. Install that mqd "
                 "again, or move " STORE_FILE "* away to start empty",
                 db->path, cause);
    else if (r == -EBADMSG)
        log_line(LOG_ERR,
                 "%s is damaged: %s. It has not been changed. Move " STORE_FILE "* away, "
                 "then put a backup in its place or start empty",
                 db->path, cause);
    else
        log_line(LOG_ERR, "cannot use %s: %s", db->path ? db->path : directory, cause);
}

/* Nothing that logging needs is in use while SQLite reads a page. */
static void on_bad_sector(UNUSED int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler) */
    log_line(LOG_ERR, "cannot read " STORE_FILE " in the state directory: the disk is failing");
    _exit(EXIT_FAILURE);
}

static int tick(void *supervisor)
{
    supervisor_extend(supervisor);
    return 0;
}

static bool is_lenient(const struct persist_setup *setup)
{
    return (*setup->config)->on_store_error == ON_STORE_ERROR_SET_ASIDE;
}

static int open_store(struct persist *persist, const char *directory)
{
    const struct persist_setup *setup = &persist->setup;

    for (;; db_close(&persist->db)) {
        const int r = db_open(&persist->db, directory, tick, setup->supervisor);
        if (r < 0 && (r != -ENOSPC || !persist->db.path))
            return r;
        const int claimed = setup->claimed(setup->context, directory);
        persist_offer_room(persist);
        if (claimed < 0 || !db_made_room(&persist->db, r))
            return claimed < 0 ? claimed : r;
    }
}

static int read_store(struct load *load, const char *directory)
{
    struct persist *persist = load->persist;
    struct sigaction before;

    sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_bad_sector }, &before);
    int r = open_store(persist, directory);
    if (r == -ENOSPC && is_lenient(&persist->setup) && persist->db.path)
        r = db_open_cramped(&persist->db, tick, persist->setup.supervisor);
    if (r == 0)
        r = load_all(load);
    if (r == 0)
        r = db_accept(&persist->db);
    sigaction(SIGBUS, &before, NULL);
    return r;
}

static void load_deinit(struct load *load)
{
    buffer_deinit(&load->boots);
    buffer_deinit(&load->copies);
}

char *persist_find_aside(const struct db *db)
{
    const struct span directory = span_between(db->path, strrchr(db->path, '/'));
    char *path;

    return faccessat(db->directory_fd, STORE_ASIDE, F_OK, 0) < 0 ||
                   asprintf(&path, "%.*s/" STORE_ASIDE, SPAN_ARGS(directory)) < 0
               ? NULL
               : path;
}

static bool set_aside(struct db *db)
{
    int r = db_set_aside(db);

    if (r < 0)
        log_line(LOG_ERR, "cannot set %s aside: %s", db->path, strerror(-r));
    else
        log_line(LOG_ERR,
                 "%s is damaged: %s. It has been moved to the folder " STORE_ASIDE
                 " there, and mqd starts empty",
                 db->path, db->error);
    return r == 0;
}

/* Returns 1 if it has set the store aside, which it @may. */
static int open_once(struct persist **out, const struct persist_setup *setup, bool may)
{
    const char *directory = setup->directory;
    struct persist *persist = persist_new(setup);
    CLEANUP(load_deinit)
    struct load load = { .persist = persist,
                         .broker = setup->broker,
                         .new_series = *setup->series };

    if (!persist) {
        log_line(LOG_ERR, "cannot use %s: %s", directory, strerror(ENOMEM));
        return -ENOMEM;
    }
    int r = read_store(&load, directory);
    if (r == 0)
        r = start_writer(persist);
    /* Last, as the parked messages must not go before the start is sure. */
    if (r == 0 && (r = begin_run(persist)) == -ENOSPC && is_lenient(setup)) {
        postpone_run(&load);
        r = 0;
    }
    if (r < 0) {
        if (r == -EBADMSG && may && set_aside(&persist->db))
            r = 1;
        else
            explain(&persist->db, directory, r);
        persist_free(persist);
        return r;
    }

    /* The core's changes are reported from here on. */
    *out = persist;
    persist->aside = persist_find_aside(&persist->db);
    catch_up(&load);
    persist->awaited = true; /* an empty batch sets the writer going, to give back their room */
    persist_flush(persist);
    return 0;
}

int persist_open(struct persist **out, const struct persist_setup *setup)
{
    struct persist_setup again = *setup;

    int r = open_once(out, setup, is_lenient(setup));
    if (r <= 0)
        return r;
    again.broker = setup->start_over(setup->context);
    return again.broker ? open_once(out, &again, false) : -ENOMEM;
}
