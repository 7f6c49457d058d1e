/* Keeps the store in step with the core. All of this runs on the loop's thread, and only
 * persist_open() and persist_close() wait for the disk. */
#pragma once
#include <systemd/sd-id128.h>

#include "base/buffer.h"
#include "config/config.h"
#include "core/host.h"
#include "daemon/os/footprint.h"
#include "daemon/os/supervisor.h"

struct persist;

/* What it works with. All of it must outlast it. */
struct persist_setup {
    struct broker *broker; /* still empty */
    struct loop *loop;
    struct supervisor *supervisor;
    struct footprint *footprint;
    const char *directory;
    struct config *const *config; /* the one in force */
    /* Puts an empty broker in the place of one that is half loaded from a damaged store. Returns
     * that, or NULL. */
    struct broker *(*start_over)(void *context);
    /* The directory is locked, and nothing has been loaded yet. It may be called again. Returns 0
     * or a negative errno. */
    int (*claimed)(void *context, const char *directory);
    bool (*make_room)(void *context); /* as in struct db; may be NULL */
    sd_id128_t *series;               /* is given the store's, if that has one */
    /* The commits up to @commit are on disk, or with an @error have been refused. */
    void (*stored)(void *context, uint64_t commit, const char *error);
    void *context;
};

/* Opens or makes the store and loads it into the broker. *@out is set as soon as the core's changes
 * are to be reported. Logs why if it fails. Returns 0 or a negative errno. */
int persist_open(struct persist **out, const struct persist_setup *setup);
/* Saves all that a clean stop keeps, and frees @persist. Every connection has been closed. Logs
 * why if it fails. Returns 0 or a negative errno. */
int persist_close(struct persist *persist);

void persist_message(struct persist *persist, const struct message *message, enum change change);
void persist_memo(struct persist *persist, const struct looper *looper, const struct memo *memo,
                  enum change change);
void persist_looper(struct persist *persist, const struct looper *looper, enum change change);
void persist_group(struct persist *persist, const struct group *group, enum change change);
void persist_barrier(struct persist *persist, const struct handle *barrier, enum change change);
/* broker_step_wall(), and what that means for deadlines from earlier boots. */
void persist_step_wall(struct persist *persist, int64_t now_ns, int64_t wall_offset_ns);
/* Ends a pass of the loop: hands the changes so far to the writer, unless nobody waits for them and
 * `commit_delay` has not passed. The deadline is when to call it again, or NS_NEVER. */
void persist_flush(struct persist *persist);
int64_t persist_deadline(const struct persist *persist);
/* The folder that held a damaged store at the start, or NULL. */
const char *persist_set_aside(const struct persist *persist);

/* Whether a durable post may be made now: 0; -EAGAIN if the writer has to catch up first, which
 * the next call of `stored` reports; or -EIO while the disk refuses. */
int persist_admit(const struct persist *persist);
/* Numbers the commit that will hold every change so far. The numbers never decrease, and each is
 * passed to `stored` in time, also if nothing has changed and also while the disk refuses. */
uint64_t persist_commit(struct persist *persist);

/* Notes in @stubs, a connection's, that a plain copy of @message has just been put in its output.
 * Without memory it sets their `failed`. */
void persist_note_copy(struct persist *persist, struct buffer *stubs, const struct message *message,
                       const struct envelope *envelope);
/* One of these follows for each copy, in order: it has been written to its socket, or never will
 * be. The second is given what its line says, and returns false if the copy had to be kept, and
 * could not be. @to is absent if the line is lost; @body_end is where its body ends. */
void persist_sent(struct persist *persist, struct buffer *stubs);
bool persist_unsent(struct persist *persist, struct buffer *stubs, struct span to,
                    const char *body_end);
