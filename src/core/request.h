/* What can be asked of the core.
 *
 * A request that fails has changed nothing. Any that allocates may return -ENOMEM, and any that
 * adds something -ENOBUFS, with the limit in broker_refusal(). Those that add to a looper that is
 * quitting return -ESHUTDOWN. */
#pragma once
#include "core/values.h"

const struct refusal *broker_refusal(const struct broker *broker);

/* Loopers */

struct looper *looper_find(struct broker *broker, struct span name);
/* Finds the topic of an address that has, or lately had, messages. @address may be any text. */
struct topic *topic_find(struct broker *broker, struct span address);
struct looper *topic_looper(const struct topic *topic);

/* Makes a looper in passing: it may quit, and has taken its first idle turn. One that the daemon
 * itself needs has no @maker, and is never refused. */
int looper_new(struct looper **out, struct broker *broker, struct span name, struct client *maker);
/* Frees a looper that holds nothing, telling no client. */
void looper_discard(struct looper *looper);
void looper_configure(struct looper *looper, enum origin origin,
                      const struct looper_settings *settings);
/* Counts a post that was refused as full. */
void looper_count_refusal(struct looper *looper);
/* Owes it an idle turn, as a looper is that was made on purpose. */
void looper_owe_idle_turn(struct looper *looper);

/* Chores are what is left of changes that were too large to make in one piece. A request that could
 * tell has to wait for them: this does about @budget of work, and returns whether none is left. */
bool looper_do_chores(struct looper *looper, uint64_t budget);

void pause_plain(struct looper *looper);
/* A client has one hold at most. It is told, for each call, once no lease is left. */
int pause_hold(struct looper *looper, struct client *client);
/* Ends the hold of @client if it has one, or else the plain pause. */
void pause_resume(struct looper *looper, const struct client *client);

/* Has @client told when @looper exits. */
int quit_witness(struct looper *looper, struct client *client);
/* Starts a safe quit. The caller goes on to drop what is not yet due, with SELECT_TRIM. */
void quit_safely(struct looper *looper);
/* Exits at once, which frees its name and tells its clients. Its messages are freed over its next
 * turns. Returns how many the quit has dropped. */
uint64_t looper_exit(struct looper *looper);

/* Posting */

enum timing {
    TIMING_DELAY,
    TIMING_AT,
    TIMING_FRONT,
};

/* In the order of the field's choices. */
enum if_pending {
    IF_PENDING_REPLACE,
    IF_PENDING_KEEP,
    IF_PENDING_UPDATE,
    IF_PENDING_DECLARE,
};

/* Zeroes are the defaults. */
struct post {
    struct topic *topic; /* what topic_find() gives for draft.to */
    enum timing timing;  /* a `cron` rule takes the place of these two */
    int64_t time_ns;     /* the delay, or the `at` on the wall clock */
    enum if_pending if_pending;
    bool has_max_delay;
    int64_t max_delay_ns;
    bool notify;
    bool own_only; /* another user's key or value is refused, and only its user's are dropped */
    /* Without this, a message that its looper would send next, to plain subscriptions alone, is
     * sent during the call. That looks the same as a broker_run() right after it. */
    bool always_queue;

    /* The result: the message that remains. */
    uint64_t id;
    int64_t when_wall_ns; /* NS_NEVER if it has no time yet */
    bool existed;
    bool affects_durable; /* it has ended or changed a durable message, or rests on one */
    bool ended_repeat;    /* it replaced one, and is none */

    /* The caller gives to, body, tag, key, what, the terms, and the flags _ASYNC, _VOLATILE and
     * _DURABLE, with the looper's defaults applied. post_submit() fills in the rest. */
    struct draft draft;
};

/* As good as zeroes, and quicker: it leaves the values of absent terms alone. */
static inline void post_init(struct post *post)
{
    _Static_assert(offsetof(struct post, draft.terms.of) + sizeof(post->draft.terms.of) ==
                       sizeof(*post),
                   "the terms' values must come last");
    memset(post, 0, offsetof(struct post, draft.terms.of));
}

/* Also returns -EPERM, for own_only; -EBUSY for a durable post that would be merged into a message
 * that is tied to a client; and -EAGAIN while the wills and ties of a client that has ended come
 * first. The post is then to be made anew, from topic_find() on. */
int post_submit(struct looper *looper, struct client *client, struct post *post);

/* Handles. Each ends with its looper, and unless it is detached with its client. */

struct handle *handle_find(const struct broker *broker, enum handle_kind kind, uint64_t id);
/* A member's leases fail. */
void handle_end(struct handle *handle);

/* A new pattern may have many waiting topics to be found. This does about @budget of that work for
 * a subscription or group that @client is about to make, and returns -EAGAIN if more is left. The
 * result is kept until route_let_go(), which is harmless without one, or another call. */
int route_prepare(struct client *client, struct looper *looper, struct span pattern,
                  uint64_t budget);
void route_let_go(struct client *client);

/* @count is how many messages it takes, or 0 for no end. */
int subscription_new(struct handle **out, struct looper *looper, struct client *client,
                     struct span pattern, uint64_t count);
/* Has a new one sent the retained values first. */
void subscription_want_values(struct handle *handle);
/* With an empty @pattern it is shown every looper. */
int monitor_new(struct handle **out, struct client *client, struct span pattern);
/* These are for a subscription, a monitor or a member. A member's leases stand. */
struct handle *subscription_find(const struct client *client, uint64_t id);
void subscription_cancel(struct handle *handle);

/* Sets own_only for each of a HANDLE_WILLS. Without memory, one that is to get it is discarded. */
void wills_restrict(struct handle *handle, bool own_only);
/* Ends one without posting them. */
void wills_discard(struct handle *handle);

struct barrier_options {
    struct span label;
    int64_t timeout_ns; /* or NS_NEVER */
    bool detach, notify;
};

/* Places one at the present time. */
int barrier_new(struct handle **out, struct looper *looper, struct client *client,
                const struct barrier_options *options);
void barrier_lift(struct handle *handle, const struct client *asker);

int idler_new(struct handle **out, struct looper *looper, struct client *client, bool keep,
              bool now);

/* A message that is posted when a descriptor is ready. The host does the watching. */
struct watch_options {
    struct span to, body;
    unsigned events;
    bool detach;
};

/* Its messages are never refused, so there must be room for one now. */
int watch_new(struct handle **out, struct looper *looper, struct client *client,
              const struct watch_options *options);
/* Notes the host's descriptor, for view.h. */
void watch_set_fd(struct handle *handle, int fd);
/* The descriptor is ready for @events: disarms the watch, and posts in its looper's next turn. */
void watch_fire(struct handle *handle, unsigned events);
void watch_rearm(struct handle *handle, unsigned events);
/* Ends it, and withdraws its message if that has not been delivered. */
void watch_cancel(struct handle *handle);

/* Groups and leases */

struct group *group_find(const struct looper *looper, struct span name);
/* Makes a group, charged to @uid. A @configured one is never refused for that user's limits. */
int group_new(struct group **out, struct looper *looper, uint32_t uid, struct span name,
              struct span pattern, const struct group_settings *settings, bool configured);
void group_configure(struct group *group, const struct group_settings *settings, bool configured);
/* Gives it another pattern. It keeps its copies and its members. */
int group_reroute(struct group *group, struct span pattern);
/* Ends it and tells its members, but for @asker's. Returns how many copies it drops, as a chore. */
uint64_t group_remove(struct group *group, const struct client *asker);

struct member_options {
    uint64_t window, count; /* count is 0 for no end */
    int64_t lease_ns;
};

int member_new(struct handle **out, struct group *group, struct client *client,
               const struct member_options *options);

struct nack {
    enum nack_kind {
        NACK_BACKOFF,
        NACK_DELAY, /* by delay_ns */
        NACK_DEAD,
        NACK_RELEASE,
    } kind;
    int64_t delay_ns;
    struct span reason, detail; /* may be absent */
};

/* Returns the copy that @client holds under the lease @id, or NULL. */
struct copy *lease_find(const struct client *client, uint64_t id);
void lease_touch(struct copy *copy);
/* These end the lease, and may free the copy. @result may be absent. */
int lease_ack(struct copy *copy, struct span result);
int lease_nack(struct copy *copy, const struct nack *nack);

/* Selections find a looper's messages, and act on each. One runs in slices, between which anything
 * may happen. It sees the messages that were there when it began, and SELECT_HAS newer ones too. */

struct selection;

enum select_action {
    SELECT_HAS,    /* count: 1 if one could be removed */
    SELECT_REMOVE, /* count: messages; leased: copies that will not be retried */
    SELECT_TRIM,   /* drops, for a safe quit, those that are not yet due; count: messages */
    SELECT_RETRY,  /* count: dead copies */
    SELECT_PURGE,  /* count: dead copies */
    SELECT_DEAD,   /* lists the dead copies */
    SELECT_DUMP,   /* lists the queued messages, and the live copies */
    SELECT_MOVE,   /* reschedules; count: messages */
    SELECT_SCAN,   /* lists by id the messages that are unfinished or have a dead copy */
    SELECT_VALUES, /* lists by id the retained values */
};

struct select_options {
    enum select_action action;
    struct selector selector;
    size_t limit;       /* of each list */
    uint64_t from;      /* a list by id starts above this */
    bool interrupt;     /* SELECT_REMOVE tells the holders of leases */
    enum timing timing; /* these two are for SELECT_MOVE, as in a post */
    int64_t time_ns;
};

struct select_result {
    struct looper *looper; /* NULL if there was none, or it has exited */
    uint64_t count, leased;
    bool durable;  /* it has ended a durable message, or a copy of one */
    bool more;     /* a list was cut */
    uint64_t next; /* if that was a list by id, the `from` to go on with */
    /* Of SELECT_MOVE: -ENOMEM or -ENOBUFS if some had to stay, or -ESHUTDOWN if all had to. */
    int error;
};

/* Copies @options. A looper that is missing has no messages. Returns NULL if there is no memory. */
struct selection *selection_new(struct broker *broker, const struct select_options *options);
/* Ends it where it is. Accepts NULL. */
void selection_free(struct selection *selection);
/* Does about @budget of work. Returns whether it is over, and then fills @result. */
bool selection_run(struct selection *selection, uint64_t budget, struct select_result *result);
/* Whether its selector picks @message. */
bool selection_picks(const struct selection *selection, const struct message *message);
/* Once it is over, these go through its lists in the looper's order, and return NULL at the end. */
const struct message *selection_next_message(struct selection *selection);
const struct copy *selection_next_copy(struct selection *selection);
