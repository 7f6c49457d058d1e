/* The socket and its two queues of bytes. Only channel_connect() may block. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"

struct channel {
    int fd; /* owned, or -1 */
    struct buffer in, out;
    struct buffer descriptors; /* those to be sent, each with its place in the output */
    size_t scanned;            /* this much of `in` is known to hold no newline */
    uint64_t queued, written;  /* totals, which stand until the next socket is attached */
    uint64_t queued_at_write;  /* `queued` at the last attempt to write */
    int error;                 /* why nothing more can be written, or 0 */
    bool ended;                /* nothing more can be read */
};

/* Returns a connected socket. With a @timeout_s of 0 a full listen queue is -EAGAIN. */
int channel_connect(const char *path, int timeout_s);

/* Takes over @fd. @channel must have no socket. */
void channel_attach(struct channel *channel, int fd);
/* Closes the socket, and drops and frees whatever is queued either way. */
void channel_close(struct channel *channel);

/* Queues @head, @rest and a newline, with a duplicate of @fd unless that is -1.
 * Returns 0, or -ENOMEM or -EMFILE with nothing queued. */
int channel_queue(struct channel *channel, struct span head, struct span rest, int fd);
/* Writes what the socket takes. A failure sets `error` and drops the output; what the daemon had
 * sent can still be read, and then the input ends. */
void channel_write(struct channel *channel);

/* Reads once. Returns 1 if it got something or the input ended, 0 if not, or -ENOMEM. */
int channel_read(struct channel *channel);
/* Returns the first whole line, or an absent span. It stays until channel_drop_line(). */
struct span channel_line(struct channel *channel);
void channel_drop_line(struct channel *channel);
