/* Closes, off the loop, descriptors that clients have had a hand in. close() can block for as long
 * as their owner likes: on a lingering socket, a terminal, or a FUSE file. */
#pragma once
#include <stddef.h>

/* Takes @fd. Threads start on demand and end when there is nothing to close. */
void closer_close(int fd);
/* How many are still open. */
size_t closer_backlog(void);
