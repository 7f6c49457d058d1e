/* The fields of a reply or an event, in the types that mqctl works with. */
#pragma once
#include <mqd.h>

#include "proto/json.h"

/* A string of @event, or "". */
const char *event_text(const struct mqd_event *event, const char *name);
bool event_is(const struct mqd_event *event, const char *name, const char *text);
/* Whether libmqd made it up, as the connection ended before the daemon had answered. */
bool event_is_cut_off(const struct mqd_event *event);
struct span event_line(const struct mqd_event *event);
struct json_reader event_list(const struct mqd_event *event, const char *name);
/* A body or a result as `sub` prints it; absent if there is none. */
struct span event_body(const struct mqd_event *event, const char *name);

/* Writes its `detail` and `error` to standard error. */
void event_say_refusal(const struct mqd_event *event);
