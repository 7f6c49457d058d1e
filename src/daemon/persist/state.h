/* What the files of this folder share. */
#pragma once
#include <stdalign.h>

#include "base/id-set.h"
#include "core/broker.h"
#include "core/request.h"
#include "daemon/os/log.h"
#include "daemon/persist/persist.h"
#include "store/boot.h"
#include "store/record.h"
#include "store/writer.h"

/* How far ahead of the ids in use each commit puts the point where the next run starts, should this
 * one crash. Two million crashes keep below 2^53, and a clean stop skips nothing. */
#define IDS_RESERVED (UINT64_C(1) << 32)

/* See unsent.c. */
struct remnant {
    uint64_t id;
    uint32_t copies; /* in outputs */
    uint32_t size;
    bool taken; /* by a group or a socket, so that it must not go out again after a stop */
    bool keeps_rows;
    alignas(8) char snapshot[];
};

struct stub {
    struct remnant *remnant; /* or NULL */
    uint64_t id;
    int64_t due_ns;
    uint32_t uid, body_size;
};

struct persist {
    struct persist_setup setup;
    struct broker *broker;
    int pin_fd; /* from db_pin_index() while it rests, or -1 */
    struct db db;
    struct writer *writer; /* NULL while the store is being loaded or saved */
    struct source reports;
    struct log_throttle refusal_log;
    struct packer record; /* being packed */
    char *aside;          /* see persist_set_aside() */
    bool withholding;     /* what was loaded, as the start of this run is not yet on disk */

    /* See time.c. */
    struct boot boot;
    struct buffer dated; /* of struct boot: the earlier ones whose clock was set, by id */
    int64_t shift_ns;    /* in the `when` of carried messages */
    bool down_unknown;   /* the clock has not been set in this boot */

    struct batch *open;   /* changes that the writer has yet to get */
    uint64_t commit;      /* the number that `open` will have */
    int64_t gathering_ns; /* until when `open` may wait for more; NS_NEVER while it is empty */
    bool awaited;         /* that has been given out */
    bool boot_stale;      /* the boot's record is to be written, even if nothing else is */
    bool writing;         /* the batch before it has not been reported */
    bool refusing;        /* the last write to the disk failed */
    bool out_of_step;     /* there was no memory for a change, so only a full rewrite can follow */
    size_t handed_bytes;  /* of the batch before it */

    struct id_set loopers; /* that have a row */
    struct id_set stale;   /* messages whose progress is packed as `open` is handed over */

    /* See unsent.c. The message that went out last: its remnant or NULL, and the stubs of its first
     * taker. */
    uint64_t out_id;
    struct remnant *remnant;
    struct buffer *first_stubs;
    struct batch *unsent; /* parked rows for what no client was sent before a stop */
};

/* Returns NULL if there is no memory. db_open() must follow. */
struct persist *persist_new(const struct persist_setup *setup);
void persist_free(struct persist *persist);
/* Returns what `aside` is to be. */
char *persist_find_aside(const struct db *db);

/* Empties `record`, and returns it. */
struct packer *persist_begin_record(struct persist *persist);
/* These pack a record, and return it. The last is the boot's as of now, with which the next run is
 * to start at @next_id. */
struct span persist_pack_message(struct persist *persist, struct draft *draft, uint64_t looper_id);
struct span persist_pack_progress(struct persist *persist, const struct message *message);
struct span persist_pack_boot(struct persist *persist, uint64_t next_id);
/* Completes `open`. */
void persist_pack_stale(struct persist *persist);

/* Deletes the rows of a durable message; @lineage is as persist_lineage() gave it. */
void persist_delete(struct persist *persist, uint64_t id, unsigned lineage);
unsigned persist_lineage(const struct draft *draft);
/* Whether the rows of the message @id, which is ending, have to stay for its plain copies. */
bool persist_keeps_rows(const struct persist *persist, uint64_t id);

/* Return one of `dated`, or NULL: the anchor of the id @id, that of a message's delay, and the
 * latest. */
struct boot *persist_anchor(const struct persist *persist, uint64_t id);
struct boot *persist_anchor_of(const struct persist *persist, const struct draft *draft);
const struct boot *persist_latest_dated(const struct persist *persist);
/* Returns what shift_ns is to be while the clocks stand as in @boot. */
int64_t persist_shift(const struct persist *persist, const struct boot *boot);

/* Once the database is open, and before its writer starts. */
static inline void persist_offer_room(struct persist *persist)
{
    persist->db.make_room = persist->setup.make_room;
    persist->db.context = persist->setup.context;
}
