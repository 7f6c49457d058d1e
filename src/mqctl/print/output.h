/* Standard output and standard error, and the ways in which mqctl ends. */
#pragma once
#include <poll.h>
#include <stdarg.h>
#include <stdnoreturn.h>

#include "base/buffer.h"

enum status {
    STATUS_DONE,
    STATUS_NO, /* also: mqctl's own input or output failed */
    STATUS_USAGE,
    STATUS_UNREACHABLE,
    STATUS_REFUSED,
    STATUS_TIMED_OUT,
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
};

/* Call it first. It replaces stdout with a stream that has no fileno(). */
void output_init(void);
bool output_is_terminal(void);
/* On a terminal, unless NO_COLOR or TERM forbids it. */
bool output_has_colour(void);

/* Writes others' text: escaped on a terminal, and byte for byte elsewhere. Our own goes through
 * stdio as usual. */
void output_text(struct span text);
/* The same, followed by @end. */
void output_line(struct span text, char end);
/* Writes others' text escaped wherever it goes, for output that is read line by line. */
void output_styled(enum style style, struct span text);
/* Writes one line of prose in that way. */
void output_sentence(enum style style, const char *format, ...) PRINTF(2, 3);
/* Ends the program if standard output has failed. */
void output_flush(void);

/* When nobody reads standard output any more, the program ends quietly with status 0, or calls
 * @handler instead. If that returns, the program goes on and its output is discarded. */
void output_on_close(void (*handler)(void));

/* From now on a reader that does not read holds nothing up, and what it has not taken waits in
 * memory. Standard error drops lines past a limit, and says how many. The program's end waits two
 * seconds for standard error, and for standard output as long as it takes. */
void output_never_block(void);
/* Has the program's end wait only two seconds for either. */
void output_hurry(void);
/* Whether so much waits for standard output that the caller should take on no more work. */
bool output_is_backed_up(void);
/* After output_never_block(): writes a child's @bytes to standard error as they are. None are
 * dropped, so the caller takes no more from the child while the second returns true. */
void output_relay_errors(struct span bytes);
bool output_errors_are_backed_up(void);

#define OUTPUT_FDS 2
/* Flushes, and fills in @fds for poll(), to learn of a closed pipe and of room to write. */
void output_before_poll(struct pollfd fds[static OUTPUT_FDS]);
void output_after_poll(const struct pollfd fds[static OUTPUT_FDS]);

/* Write one line to standard error, escaped, after the program's name. */
void say(const char *format, ...) PRINTF(1, 2);
noreturn void die(int status, const char *format, ...) PRINTF(2, 3);
/* Replaces the line of progress on standard error, which must be a terminal. Other output and the
 * end of the program erase it. A background job shows none. */
void say_progress(const char *format, ...) PRINTF(1, 2);

/* Ends the program as @signal would have, had it not been caught. */
noreturn void die_of_signal(int signal);

/* Return their argument, or end the program if memory has run out. */
void *must(void *allocation);
struct span must_span(const struct buffer *buffer);
/* Likewise; the caller frees the text. */
char *must_printf(const char *format, ...) PRINTF(1, 2);
char *must_format(const char *format, va_list arguments) PRINTF(1, 0);
