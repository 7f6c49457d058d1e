/* A client's connection, from accept to close. input.h reads its requests. */
#pragma once
#include "core/client.h"
#include "daemon/descriptors.h"
#include "daemon/output.h"
#include "proto/encode.h"

/* With this much unsent, a subscriber is not ready. */
#define CONN_READY_BYTES (256 * KIB)

struct job;

struct conn {
    struct client client;
    struct server *server;
    struct user *user;
    struct source source;
    uint32_t interest; /* what epoll is watching for */

    bool readable;    /* the socket may have input */
    bool blocked;     /* the socket takes no output until EPOLLOUT */
    bool widened;     /* its socket's buffer */
    bool gone;        /* it gets no more output, but its lines are still carried out */
    bool at_eof;      /* all its input has been read */
    bool draining;    /* and carried out: it closes when it is owed nothing */
    bool skipping;    /* the rest of a line that was refused */
    bool awaits_room; /* it is parked until it has read its events */
    bool must_close;  /* at the end of the pass */

    struct buffer in;
    size_t scanned; /* how much of `in` is known to hold no newline */
    struct descriptor_queue descriptors;
    struct job *job; /* the request in progress */

    struct output output;
    size_t last_sent;    /* in one go, which is a good guess at the next */
    struct buffer stubs; /* see persist_hold() */
    struct numeral last_sub;
    size_t charged;

    struct list by_server, ready, dirty, gated, starved;
    struct list parked; /* while it is on a list, its requests wait */

    size_t group_count;
    gid_t groups[];
};

/* On success the connection owns @fd. Returns 0 or a negative errno. */
int conn_new(struct server *server, struct user *user, int fd, const struct ucred *peer);
/* Only between polls, and outside the core's callbacks. */
void conn_free(struct conn *conn);
/* Sends what it can, and frees @conn if it is done. */
void conn_flush(struct conn *conn);
/* Cuts it off, with a line in the log. It is freed once the lines it has sent are carried out. */
void conn_hang_up(struct conn *conn, const char *reason);

enum room conn_room(struct conn *conn);
/* Whether its next request may be carried out now. */
bool conn_may_proceed(const struct conn *conn);
/* Follows any change to its state: gives it a turn if it can use one, and has epoll watch it if
 * not. */
void conn_schedule(struct conn *conn);
/* Follows any change to its buffers: charges its user, and has it flushed in this pass. */
void conn_touch(struct conn *conn);

/* Has its requests wait on @list, until conns_unpark(). */
void conn_park(struct conn *conn, struct list *list);
void conns_unpark(struct list *list);

static inline struct conn *conn_of(const struct client *client)
{
    return CONTAINER_OF(client, struct conn, client);
}
