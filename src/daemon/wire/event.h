/* The lines that a client is sent without having asked: each writes one into its output. */
#pragma once
#include "daemon/wire/wire.h"

void event_message(struct client *client, const struct delivery *delivery);
/* Closes the connection instead if it has too many of these unread. */
void event_notice(struct client *client, const struct notice *notice);
void event_trace(struct client *client, uint64_t sub, const struct trace *trace);
void event_shutdown(struct conn *conn);

/* The `next_plain` of a struct protocol. The address is right only if it was `to_is_plain`. */
bool event_next_plain(struct span *lines, struct span *to, const char **body_end);
