#include "daemon/persist/handover.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/pool.h"
#include "daemon/persist/state.h"

DESCRIBED(sizeof(struct persist), 1096);
DESCRIBED(sizeof(struct stub) + sizeof(struct remnant), 56);
_Static_assert(TABLE_MESSAGES == 4 && TABLE_PROGRESS == 5, "these values are handed over");

/* Leaves the writer that there may be to the caller. */
static int start_new_writer(struct persist *persist)
{
    struct writer *writer;
    const int old_fd = persist->reports.fd;

    persist_offer_room(persist);
    int r = writer_start(&writer, &persist->db);
    if (r < 0)
        return r;
    r = loop_adopt(persist->setup.loop, &persist->reports, writer_fd(writer), EPOLLIN);
    if (r < 0) {
        persist->reports.fd = old_fd;
        writer_stop(writer, &persist->open);
        return r;
    }
    persist->writer = writer;
    persist->writing = false;
    persist->awaited = true; /* its first report says whether the disk still refuses */
    return 0;
}

bool persist_is_writing(const struct persist *persist)
{
    return persist->writing;
}

/* The next writer starts first, so that an upgrade which fails has nothing to undo. */
int persist_rest(struct persist *persist)
{
    struct writer *old = persist->writer;

    if (persist->withholding) /* it has not been able to write since it started */
        return -ENOSPC;
    const int r = access(persist->db.path, R_OK | W_OK) < 0 ? -errno : start_new_writer(persist);
    if (r < 0)
        return r;
    writer_stop(old, &persist->open);
    persist->pin_fd = db_pin_index(&persist->db);
    batch_follow(persist->open, broker_view(persist->broker).next_id);
    if (!persist->out_of_step)
        persist_pack_stale(persist);
    return 0;
}

void persist_resume(struct persist *persist)
{
    if (persist->pin_fd >= 0)
        close(persist->pin_fd);
    persist->pin_fd = -1;
}

static void hand_boot(struct handover *h, struct boot *boot)
{
    HAND(h, "first_id", boot->first_id);
    HAND(h, "next_id", boot->next_id);
    hand_array(h, "series", boot->series, sizeof(boot->series));
    hand_array(h, "kernel_id", boot->kernel_id, sizeof(boot->kernel_id));
    HAND(h, "base_ns", boot->base_ns);
    HAND(h, "wall_offset_ns", boot->wall_offset_ns);
    HAND(h, "last_ns", boot->last_ns);
}

static void hand_time(struct handover *h, struct persist *persist)
{
    hand_boot(h, &persist->boot);
    persist->record.base_ns = persist->boot.base_ns;
    HAND_ITEMS(h, "dated", false, struct boot, boot, &persist->dated)
        hand_boot(h, boot);
    HAND(h, "shift_ns", persist->shift_ns);
    HAND(h, "down_unknown", persist->down_unknown);
    HAND(h, "boot_stale", persist->boot_stale);
}

static const struct looper *next_with_row(const struct persist *persist,
                                          const struct looper *looper)
{
    do
        looper = looper_next(persist->broker, looper);
    while (looper && !id_set_has(&persist->loopers, looper_id(looper)));
    return looper;
}

static void hand_changes(struct handover *h, struct persist *persist)
{
    if (h->reading)
        batch_follow(persist->open, broker_view(persist->broker).next_id);
    HAND_LIST(h, "edits", true, edit, &persist->open->edits, struct edit, by_batch) {
        struct edit row = edit ? *edit : (struct edit){ 0 };
        unsigned table = row.table, lineage = row.lineage;
        HAND(h, "table", table);
        HAND(h, "id", row.id);
        HAND(h, "lineage", lineage);
        const struct span record =
            hand_bytes(h, "record", (struct span){ edit ? edit->record : NULL, row.size });
        if (h->reading && handover_expect(h, table < TABLES))
            handover_try(h, batch_put(persist->open, table, row.id, lineage, record));
    }
    HAND_EACH(h, "looper_rows", true, const struct looper *, looper, next_with_row(persist, NULL),
              next_with_row(persist, looper)) {
        uint64_t id = looper ? looper_id(looper) : 0;
        HAND(h, "id", id);
        if (h->reading)
            handover_try(h, id_set_add(&persist->loopers, id));
    }
    HAND(h, "format", persist->record.format);
    HAND(h, "edits_format", persist->open->format);
    HAND(h, "refusing", persist->refusing);
    HAND(h, "out_of_step", persist->out_of_step);
}

static void hand_db(struct handover *h, struct persist *persist)
{
    struct db *db = &persist->db;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s", db->path ? db->path : "");
    hand_string(h, "path", path, sizeof(path));
    const int directory_fd = hand_descriptor(h, "directory", db->directory_fd);
    const int pin_fd = hand_descriptor(h, "index", persist->pin_fd);
    if (h->reading && handover_expect(h, path[0] == '/')) {
        const int r = db_reopen(db, path, directory_fd);
        if (!handover_try(h, r < 0 ? r : db_accept(db)))
            log_line(LOG_ERR, "cannot use %s: %s", path, db->error);
        else
            persist->aside = persist_find_aside(db);
    }
    if (h->reading && pin_fd >= 0)
        close(pin_fd);
    HAND(h, "has_tails", db->has_tails);
    db->has_deleted |= h->reading; /* so that it goes on shrinking */
}

void hand_persist(struct handover *h, struct persist **persist, const struct persist_setup *setup)
{
    HAND_IF(h, "store", *persist) {
        struct persist *own = h->reading ? persist_new(setup) : *persist;
        if (!handover_made(h, own))
            break;
        if (h->reading)
            own->db.directory_fd = -1;
        hand_db(h, own);
        hand_time(h, own);
        hand_changes(h, own);
        if (h->reading && handover_expect(h, !*persist) && handover_try(h, start_new_writer(own)))
            *persist = own;
        else if (h->reading)
            persist_free(own);
    }
}

/* Returns NULL after an error. */
static struct remnant *hand_remnant(struct handover *h, struct remnant *remnant, uint64_t id)
{
    CLEANUP(buffer_deinit) struct buffer snapshot = { 0 };

    hand_snapshot(h, remnant ? remnant->snapshot : NULL, &snapshot);
    if (!remnant) {
        const size_t size = sizeof(*remnant) + buffer_size(&snapshot);
        if (h->error || !handover_made(h, remnant = pool_alloc(broker_pool(h->broker), size)))
            return NULL;
        *remnant = (struct remnant){ .id = id, .size = (uint32_t)size };
        span_copy(remnant->snapshot, buffer_span(&snapshot));
    }
    HAND(h, "taken", remnant->taken);
    HAND(h, "keeps_rows", remnant->keeps_rows);
    HAND_IF(h, "shared", remnant->copies > 1)
        hand_identity(h, REF_REMNANT, remnant);
    return remnant;
}

void hand_stubs(struct handover *h, struct buffer *stubs)
{
    HAND_ITEMS(h, "stubs", true, struct stub, stub, stubs) {
        HAND(h, "id", stub->id);
        HAND(h, "due_ns", stub->due_ns);
        HAND(h, "uid", stub->uid);
        HAND(h, "body_size", stub->body_size);
        struct remnant *remnant = hand_ref(h, "remnant", REF_REMNANT, stub->remnant);
        HAND_IF(h, "new_remnant", stub->remnant && !remnant)
            if (handover_expect(h, !remnant))
                remnant = hand_remnant(h, stub->remnant, stub->id);
        if (h->reading && (stub->remnant = remnant))
            remnant->copies++;
    }
    handover_try(h, stubs->failed ? -ENOMEM : 0);
}
