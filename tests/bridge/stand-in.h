/* Stands in for a NATS server towards one connection, so that a test can give the answers of
 * servers that Debian does not have, or none. In the JSON given here, ' stands for ". */
#pragma once
#include <stdio.h>

struct stand_in {
    const char *url;
    /* The members of the configurations with which it answers STREAM.INFO and CONSUMER.INFO. */
    const char *stream, *consumer;

    int listener;
    FILE *connection;
    const char *inboxes[4]; /* by subscription id, without their wildcard */
};

/* What the client has published. @headers are lines that each end in CRLF. */
struct sent {
    const char *subject, *reply, *headers, *payload;
};

/* Listens on loopback. Its stream and consumer suit the looper `out`. */
struct stand_in *stand_in_new(void);

/* Returns the next publication, other than those two questions, whose subject must start with
 * @prefix. */
struct sent stand_in_await(struct stand_in *server, const char *prefix);

void stand_in_answer(struct stand_in *server, struct sent request, const char *json);
/* Ends the pull @request with @status, such as "408 Request Timeout". */
void stand_in_end(struct stand_in *server, struct sent request, const char *status, int unsent);
/* Delivers message @seq of the stream, whose body is that number, on the subject mqd.out.a. */
void stand_in_deliver(struct stand_in *server, struct sent request, int seq);
