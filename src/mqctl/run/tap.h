/* A pipe from one of a command's output streams, and what is kept of that. */
#pragma once
#include "base/buffer.h"

/* The most that is kept of standard output; and of standard error, as the daemon keeps no more. */
#define TAP_OUTPUT_MAX (32 * MIB)
#define TAP_ERRORS_MAX (4 * KIB)

/* Starts with an `fd` of -1. */
struct tap {
    int fd;             /* the reading end, which does not block */
    bool is_errors;     /* all is passed on to our standard error, and only the end is kept */
    bool overflowed;    /* otherwise all is kept; or nothing, once that was too much */
    struct buffer kept; /* for the tap's owner to free */
};

/* Gives the writing end in *@theirs. Returns 0 or a negative errno. */
int tap_open(struct tap *tap, int *theirs);
/* Takes some of what has been written, without waiting. Returns how many bytes. */
size_t tap_read(struct tap *tap);
/* Call it when the command has ended. What that left running can go on writing its errors. */
void tap_close(struct tap *tap);
/* Appends what is kept to @text as UTF-8, with U+FFFD for NUL and for each byte that is not. */
void tap_text(const struct tap *tap, struct buffer *text);
