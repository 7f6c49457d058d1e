#include "mqctl/daemon/event.h"

#include "mqctl/print/output.h"

const char *event_text(const struct mqd_event *event, const char *name)
{
    const char *text = mqd_get_text(event, name, NULL);
    return text ? text : "";
}

bool event_is(const struct mqd_event *event, const char *name, const char *text)
{
    return strcmp(event_text(event, name), text) == 0;
}

bool event_is_cut_off(const struct mqd_event *event)
{
    return event_is(event, "error", "disconnected");
}

struct span event_line(const struct mqd_event *event)
{
    struct span line;

    line.data = mqd_event_line(event, &line.size);
    return line;
}

struct json_reader event_list(const struct mqd_event *event, const char *name)
{
    const char *list = mqd_get_json(event, name, NULL);
    return json_reader(span_of(list ? list : "[]"), JSON_DEPTH_MAX);
}

struct span event_body(const struct mqd_event *event, const char *name)
{
    struct span body = { 0 };

    body.data = mqd_get_text(event, name, &body.size);
    if (!body.data)
        body.data = mqd_get_json(event, name, &body.size);
    return body.data ? body : (struct span){ 0 };
}

void event_say_refusal(const struct mqd_event *event)
{
    say("%s (%s)", event_text(event, "detail"), event_text(event, "error"));
}
