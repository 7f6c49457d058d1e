/* A tap on a command's standard error: it passes all on to ours, and keeps the end. */
#pragma once
#include "base/buffer.h"

/* As much as the daemon keeps of a failure's `detail`. */
#define TAP_KEPT (4 * KIB)

struct tap {
    int fd;            /* the pipe's reading end, which does not block; or -1 */
    struct buffer end; /* for the tap's owner to free */
};

/* Passes on some of what has been written, without waiting. Returns how many bytes. */
size_t tap_read(struct tap *tap);
/* Call it when the command has ended. What that left in the background can go on writing. */
void tap_close(struct tap *tap);
/* Appends the end to @text as UTF-8, with U+FFFD for NUL and for each byte that is not. */
void tap_text(const struct tap *tap, struct buffer *text);
