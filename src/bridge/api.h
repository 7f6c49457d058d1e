/* JetStream's JSON API. libnats' own calls for it know only the settings of their day, and so an
 * update through them would clear all others. */
#pragma once
#include "bridge/hub.h"
#include "proto/json.h"

/* A series of calls about one stream. Set the first three members, and leave the rest zero. */
struct api {
    struct hub *hub;
    const struct options *options;
    struct problem *problem;

    natsMsg *answer;    /* the latest */
    struct span config; /* in that answer: the stream's or the consumer's, on success */
    int64_t code;       /* JetStream's number for its refusal, or 0 */
};

void api_deinit(struct api *api);

/* Sends @request, or nothing if it is NULL, to $JS.API.@operation.STREAM[.@consumer], and waits
 * for the answer. Returns 0, or -EIO with the cause in the problem. */
int api_call(struct api *api, const char *operation, const char *consumer,
             const struct buffer *request);

/* Return the member @name of @object as JSON, or as a number; or else an absent span, or 0. */
struct span api_member(struct span object, const char *name);
int64_t api_number(struct span object, const char *name);

/* Gives the text of the JSON @string; it is absent if that is no string or is over @room bytes. */
struct span api_text(struct span string, char *scratch, size_t room);

/* Writes the members of @object that are not in @changes, and then those of @changes. */
void api_merge(struct buffer *out, struct span object, struct span changes);
