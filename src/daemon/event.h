/* The core's host: turns what it reports into event lines, log lines and changes to the store. */
#pragma once
#include "core/host.h"

struct conn;

extern const struct host event_host;

void event_shutdown(struct conn *conn);
/* Takes from the whole @lines of an output all up to the next plain copy of a message, and returns
 * that line; or an empty one. Its body, if it has one, stands just before the closing brace. */
struct span event_next_plain(struct span *lines);
/* The address in such a @line, if its topic was `plain`. */
struct span event_address(struct span line);
