/* A client's connection, from accept to close. This struct is all that it owns, apart from what its
 * `client` has in the core. */
#pragma once
#include "daemon/session/descriptors.h"

/* With this much unsent, a subscriber is not ready. */
#define CONN_READY_BYTES (256 * KIB)

struct call;

/* A request that takes more than one turn. Its connection's later requests wait. */
struct task {
    /* Does a slice, and returns as an op does. */
    int (*run)(struct call *call, struct task *task);
    void (*deinit)(struct task *task); /* may be NULL */
    struct span id;
    bool quiet;
};

struct conn {
    struct service *service;
    struct client *client;
    struct user *user;
    struct source source;
    uint32_t interest; /* what epoll is watching for */

    bool readable;    /* the socket may have input */
    bool in_bulk;     /* its last read was a large one */
    bool blocked;     /* the socket takes no output until EPOLLOUT */
    bool widened;     /* its socket's buffer */
    bool shut;        /* the peer has stopped sending */
    bool gone;        /* it gets no more output, but its lines are still carried out */
    bool at_eof;      /* all its input has been read */
    bool draining;    /* and carried out: it closes when it is owed nothing */
    bool skipping;    /* the rest of a line that was refused */
    bool awaits_room; /* its requests wait until it has read its events */
    bool must_close;  /* at the end of the pass */

    struct buffer in;
    size_t scanned; /* how much of `in` is known to hold no newline */
    struct descriptor_queue descriptors;
    struct task *task; /* the request in progress */

    struct output output;
    size_t last_sent;    /* in one go, which is a good guess at the next */
    struct buffer stubs; /* see persist_note_copy() */
    size_t charged;      /* to its user, for its buffers */

    struct list by_service, ready, dirty, gated, starved;
    struct list suspended; /* while it is on a list, its requests wait */

    size_t group_count;
    gid_t groups[];
};

/* On success the connection owns @fd. Returns 0 or a negative errno. */
int conn_new(struct service *service, struct user *user, int fd, const struct ucred *peer);
/* Only between polls, and outside the core's callbacks. */
void conn_free(struct conn *conn);
/* Sends what it can, and frees @conn if it is done. */
void conn_flush(struct conn *conn);
/* Does that for every connection that has changed. */
void conns_flush(struct service *service);
/* Returns whether its socket will take a short line. If not, room will end the next poll. */
bool conn_make_room(struct conn *conn);
/* Cuts it off, with a line in the log. It is freed once the lines it has sent are carried out. */
void conn_hang_up(struct conn *conn, const char *reason);
/* Frees its task, if it has one. */
void conn_end_task(struct conn *conn);

enum room conn_room(struct conn *conn);
/* Whether the buffers of all its user's connections must stop growing. Some room is left even at
 * the limits, so that a user whose messages use up everything can still take them out. */
bool conn_is_starved(const struct conn *conn);
/* Whether its next request may be carried out now. */
bool conn_may_proceed(const struct conn *conn);
/* Follows any change to its state: gives it a turn if it can use one, and has epoll watch it if
 * not. */
void conn_schedule(struct conn *conn);
/* Follows any change to its buffers: charges its user, and has it flushed in this pass. */
void conn_touch(struct conn *conn);

/* Has its requests wait on @list, until conns_resume(). */
void conn_suspend(struct conn *conn, struct list *list);
void conns_resume(struct list *list);
/* The `stored` of a struct persist_setup, whose context is the service. */
void conns_stored(void *context, uint64_t commit, const char *error);

static inline struct conn *conn_of(const struct client *client)
{
    return client_owner(client);
}
