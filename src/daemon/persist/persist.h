/* Keeps the store in step with the core. All of this runs on the loop's thread, and only
 * persist_open() and persist_close() wait for the disk. */
#pragma once
#include <stdint.h>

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
/* The broker's wall_offset_ns has changed. */
void persist_clock_stepped(struct persist *persist);
/* Ends a pass of the loop: hands the changes so far to the writer. */
void persist_flush(struct persist *persist);

/* Whether a durable post may be made now: 0; -EAGAIN if the writer has to catch up first, which
 * the next server_stored() reports; or -EIO while the disk refuses. */
int persist_admit(const struct persist *persist);
/* Names the commit that will hold every change so far. Tickets never decrease, and each is passed
 * to server_stored() in time, also if nothing has changed and also while the disk refuses. */
uint64_t persist_ticket(struct persist *persist);

/* Keeps a durable message on disk, even once it has ended, while a plain copy of it is still in a
 * connection's output. Returns 0 or -ENOMEM. Each hold is released once, unless the daemon stops
 * first: then the message goes out again after the restart. */
int persist_hold(struct persist *persist, const struct message *message);
void persist_release(struct persist *persist, uint64_t message_id);
