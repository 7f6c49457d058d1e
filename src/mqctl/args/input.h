/* Bodies from the command line and from standard input. */
#pragma once
#include <sys/types.h>

#include "mqctl/args/args.h"
#include "mqctl/text/body.h"

/* The option of every command that has a BODY. Its choices are in the order of enum body_form. */
#define OPTION_AS                                                                    \
    {                                                                                \
        "as", VALUE_CHOICE, .help = "send the body as this, whatever it looks like", \
                            .value = "json|text", .local = true                      \
    }

/* Reads once from @fd into @buffer. Returns the number of bytes, or a negative errno. */
ssize_t input_read(int fd, struct buffer *buffer);
/* The same for standard input, whose failure ends the program. Returns false at its end. */
bool input_read_stdin(struct buffer *buffer);
/* Reads to the end. Returns 0, -EFBIG if that is more than @max bytes, or another negative errno.
 */
int input_read_all(int fd, struct buffer *buffer, size_t max);

/* Puts the BODY operand into @json, which stays empty if there is none, or ends the program. */
void input_body(const struct args *args, struct buffer *json);
