/* What the files of this folder share. */
#pragma once
#include "daemon/persist/persist.h"
#include "daemon/server.h"
#include "store/boot.h"
#include "store/writer.h"

/* How far ahead of the ids in use each commit puts the point where the next run starts, should this
 * one crash. Two million crashes keep below 2^53, and a clean stop skips nothing. */
#define IDS_RESERVED (UINT64_C(1) << 32)

/* A set of ids. */
struct marks {
    struct hash by_id;
    struct list all;
};

struct persist {
    struct server *server;
    struct db db;
    struct boot boot;
    struct buffer dated;   /* of struct boot: the earlier ones whose clock was set, by id */
    int64_t shift_ns;      /* in the `when` of carried messages: see time.c */
    bool down_unknown;     /* the clock has not been set in this boot */
    struct writer *writer; /* NULL while the store is being loaded or saved */
    struct source reports;

    struct batch *open;   /* changes that the writer has yet to get */
    uint64_t ticket;      /* of `open` */
    bool awaited;         /* its ticket has been given out */
    bool boot_stale;      /* the boot's record is to be written, even if nothing else is */
    bool writing;         /* the batch before it has not been reported */
    bool refusing;        /* the disk is */
    bool out_of_step;     /* there was no memory for a change, so only a full rewrite can follow */
    size_t handed_bytes;  /* of the batch before it */
    struct buffer record; /* being encoded */

    struct marks loopers; /* that have a row */
    struct marks stale;   /* messages whose progress is encoded as `open` is handed over */

    /* The message that went out last: its hold or NULL, and the stubs of its first taker. */
    uint64_t out_id;
    struct hold *hold;
    struct buffer *first_stubs;
    struct batch *unsent; /* parked rows for what no client was sent before a stop */

    int64_t next_tick_ns;
    struct log_throttle refusal_log;
};

/* Returns NULL if there is no memory. db_open() must follow. */
struct persist *persist_new(struct server *server);
void persist_free(struct persist *persist);

/* Notes that the looper @id has a row. Returns 0 or -ENOMEM. */
int persist_mark_looper(struct persist *persist, uint64_t id);
/* Appends all of a message's record but its body to `record`. */
void persist_encode_head(struct persist *persist, const struct message *message);
/* Completes `open`. */
void persist_encode_stale(struct persist *persist);
/* Deletes the rows of a durable message; @series is as persist_series() gave it. */
void persist_delete(struct persist *persist, uint64_t id, unsigned series, bool has_progress);
unsigned persist_series(const struct message *message);
/* Whether the rows of a message that is ending have to stay, for its plain copies. */
bool persist_is_held(const struct persist *persist, const struct message *message);
/* Return one of `dated`, or NULL: the anchor of the message @id, and the latest. */
struct boot *persist_anchor(const struct persist *persist, uint64_t id);
const struct boot *persist_latest_dated(const struct persist *persist);
/* Returns what shift_ns is to be while the clocks stand as in @boot. */
int64_t persist_shift(const struct persist *persist, const struct boot *boot);
/* Returns the boot's record as of now, in `record`. The next run is to start at @next_id. */
struct span persist_boot_record(struct persist *persist, uint64_t next_id);
/* Keeps systemd patient; for work that keeps the loop from running. Returns 0. */
int persist_tick(void *context);
