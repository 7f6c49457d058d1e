#include "bridge/api.h"

#include <errno.h>
#include <stdio.h>

#include "proto/encode.h"

static struct json_value find(struct span object, struct span name)
{
    struct json_reader reader = json_reader(object, JSON_DEPTH_REQUEST);
    struct json_value key, value;

    while (object.size && json_read_member(&reader, &key, &value) > 0)
        if (span_equal((struct span){ key.text.data + 1, key.text.size - 2 }, name))
            return value;
    return (struct json_value){ 0 };
}

struct span api_member(struct span object, const char *name)
{
    struct json_value value = find(object, span_of(name));

    return value.type == JSON_NULL ? (struct span){ 0 } : value.text;
}

int64_t api_number(struct span object, const char *name)
{
    struct json_value value = find(object, span_of(name));
    int64_t number = 0;

    if (value.type == JSON_NUMBER)
        json_to_scaled(&value, 0, &number);
    return number;
}

struct span api_text(struct span string, char *scratch, size_t room)
{
    struct json_reader reader = json_reader(string, 1);
    struct json_value value;
    struct span text;

    if (!string.size || json_read(&reader, &value) < 0 || value.type != JSON_STRING ||
        json_to_text(&value, scratch, room, &text) < 0)
        return (struct span){ 0 };
    return text;
}

static void copy_members(struct buffer *out, struct span object, struct span except)
{
    struct json_reader reader = json_reader(object, JSON_DEPTH_REQUEST);
    struct json_value key, value;

    while (json_read_member(&reader, &key, &value) > 0)
        if (!find(except, (struct span){ key.text.data + 1, key.text.size - 2 }).text.data)
            encode_raw(out, NULL, span_between(key.text.data, span_end(value.text)));
}

void api_merge(struct buffer *out, struct span object, struct span changes)
{
    copy_members(out, object, changes);
    copy_members(out, changes, (struct span){ 0 });
}

void api_deinit(struct api *api)
{
    natsMsg_Destroy(api->answer);
    *api = (struct api){ .hub = api->hub, .options = api->options, .problem = api->problem };
}

int api_call(struct api *api, const char *operation, const char *consumer,
             const struct buffer *request)
{
    struct problem *problem = api->problem;
    struct span json = request ? buffer_span(request) : SPAN("");
    char subject[256], scratch[sizeof(problem->text)];

    api_deinit(api);
    if (request && request->failed)
        return problem_set(problem, -EIO, "out of memory");
    snprintf(subject, sizeof(subject), "$JS.API.%s.%s%s%s", operation, api->options->stream,
             consumer ? "." : "", consumer ? consumer : "");
    natsStatus status = natsConnection_Request(&api->answer, api->hub->connection, subject,
                                               json.data, (int)json.size, HUB_TIMEOUT_MS);
    if (status == NATS_NO_RESPONDERS)
        return problem_set(problem, -EIO, "JetStream does not answer; is it enabled?");
    if (status != NATS_OK)
        return problem_of_nats(problem, status, subject);

    json = hub_payload_of(api->answer);
    struct span error = api_member(json, "error");
    api->code = api_number(error, "err_code");
    api->config = api_member(json, "config");
    if (!error.data && api->config.data)
        return 0;
    struct span why = api_text(api_member(error, "description"), scratch, sizeof(scratch));
    return problem_set(problem, -EIO, "%.*s", SPAN_ARGS(why.data ? why : json));
}
