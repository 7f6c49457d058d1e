/* Keeps the store in step with the core. All of this runs on the loop's thread, and only
 * persist_open() and persist_close() wait for the disk. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"
#include "core/host.h"

struct persist;
struct server;

/* Opens or makes the store in @directory and loads it into the server's broker, which is still
 * empty. Logs why if it fails. Returns 0 or a negative errno. */
int persist_open(struct persist **out, struct server *server, const char *directory);
/* Saves all that a clean stop keeps, and frees @persist. Every connection has been closed. Logs
 * why if it fails. Returns 0 or a negative errno. */
int persist_close(struct persist *persist);

void persist_changed(struct persist *persist, enum change change, const void *object);
/* broker_step_wall(), and what that means for deadlines from earlier boots. */
void persist_step_wall(struct persist *persist, int64_t now_ns, int64_t wall_offset_ns);
/* Ends a pass of the loop: hands the changes so far to the writer. */
void persist_flush(struct persist *persist);

/* Whether a durable post may be made now: 0; -EAGAIN if the writer has to catch up first, which
 * the next server_stored() reports; or -EIO while the disk refuses. */
int persist_admit(const struct persist *persist);
/* Names the commit that will hold every change so far. Tickets never decrease, and each is passed
 * to server_stored() in time, also if nothing has changed and also while the disk refuses. */
uint64_t persist_ticket(struct persist *persist);

/* Notes in @stubs, a connection's, that a plain copy of @message has just been put in its output.
 * Without memory it sets their `failed`. */
void persist_hold(struct persist *persist, struct buffer *stubs, const struct message *message);
/* One of these follows for each copy, in order: it has been written to its socket, or never will
 * be. @line is the event, or empty if that is lost. */
void persist_sent(struct persist *persist, struct buffer *stubs);
void persist_unsent(struct persist *persist, struct buffer *stubs, struct span line);
