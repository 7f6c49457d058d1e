/* The load generator runs one scenario against one server and prints what it measured as a JSON
 * object. It has one thread. Whatever goes wrong, a lost or damaged message included, ends it with
 * status 1, so its functions return no errors. */
#pragma once
#include <stdint.h>

struct protocol;

/* The command line's NAME=VALUE arguments. */
struct options {
    const struct protocol *protocol;
    const char *address; /* a socket's path, or a TCP port on the loopback interface */
    int64_t pid;         /* the server's */
    int64_t count;       /* stop after this many messages, */
    int64_t ms;          /* or after this long */
    int64_t size;        /* bodies are strings of this many bytes */
    int64_t mixed;       /* bodies vary, and so do mqd's other fields and their order */
    int64_t backlog;     /* the most that one client has sent and not yet seen again */
    int64_t window;      /* the most that a worker holds unacknowledged */
    int64_t clients, subscribers, topics;
    int64_t loopers; /* topics are spread over this many, used in turn, and subscribed to singly */
    int64_t keyed, durable;
    int64_t priorities;          /* jobs get one of this many */
    int64_t unique;              /* jobs are remembered for this many milliseconds */
    int64_t max_per_topic, rate; /* of the group; the rate is for each millisecond */
    int64_t pace;                /* jobs are posted at this many a second */
    int64_t stuck;               /* this many jobs are first queued behind a stalled worker */
    int64_t monitored;           /* a monitor comes and goes first */
    int64_t probed;              /* time a neighbour's messages meanwhile */
};

extern struct options options;

void scenario_stream(void);
void scenario_library(void);
void scenario_due(void);
void scenario_work(void);
void scenario_latency(void);
void scenario_timer(void);
void scenario_schedule(void);
void scenario_replace(void);
void scenario_cancel(void);
void scenario_clear(void);
void scenario_count(void);
void scenario_idle(void);
void scenario_retain(void);
void scenario_recall(void);
