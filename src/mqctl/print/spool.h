/* Output that waits in memory while its reader does not take it, so that the writer can go on. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"

struct spool {
    int fd;
    struct buffer queue;
    bool stalled; /* the last spool_write() left something in the queue */
};

/* Writes as much of the queue as the reader takes within about @patience_ns. Returns 0, or a
 * negative errno, and then the queue is discarded. */
int spool_write(struct spool *spool, int64_t patience_ns);
