/* JetStream's JSON API. libnats' own calls for it know only the settings of their day, and so an
 * update through them would clear all others. */
#pragma once
#include "bridge/hub.h"
#include "proto/json.h"

struct api_answer {
    natsMsg *msg;       /* owns the text of `config` */
    struct span config; /* of the stream or consumer, on success */
    int64_t code;       /* JetStream's number for its refusal, or 0 */
};

void api_answer_deinit(struct api_answer *answer);

/* Sends @request, which may be NULL, to $JS.API.@operation.@stream[.@consumer] and waits for a
 * configuration, which replaces *@answer. Returns 0, or -EIO with the cause in @problem. */
int api_call(struct hub *hub, const char *operation, const char *stream, const char *consumer,
             const struct buffer *request, struct api_answer *answer, struct problem *problem);

/* Return the member @name of @object as JSON, or as a number; or else an absent span, or 0. */
struct span api_member(struct span object, const char *name);
int64_t api_number(struct span object, const char *name);

/* Gives the text of the JSON @string; it is absent if that is no string or is over @room bytes. */
struct span api_text(struct span string, char *scratch, size_t room);

/* Writes the members of @object that are not in @changes, and then those of @changes. */
void api_merge(struct buffer *out, struct span object, struct span changes);
