/* Posting: a message's time, its key, and the limits. */
#pragma once
#include "core/looper.h"

enum timing {
    TIMING_DELAY,
    TIMING_AT,
    TIMING_FRONT,
};

enum if_pending {
    IF_PENDING_REPLACE,
    IF_PENDING_KEEP,
    IF_PENDING_UPDATE,
};

struct post {
    /* The caller gives to, body, tag, key, what, the flags _ASYNC, _VOLATILE and _DURABLE, and the
     * terms ttl_ns and every_ns, the looper's defaults applied. post_submit() fills in the rest. */
    struct draft draft;
    struct topic *topic; /* what topic_find() gives for draft.to */
    enum timing timing;
    int64_t time_ns; /* the delay, or the `at` on the wall clock */
    enum if_pending if_pending;
    bool has_max_delay;
    int64_t max_delay_ns;
    bool notify;
    bool own_only; /* another user's key is refused */
    /* If given, a message that its looper would send next, to plain subscriptions alone, is put
     * here and sent during the call. That looks the same as a broker_run() right after it. */
    struct transient *transient;

    /* The result, valid until the core is next called. */
    const struct message *survivor;
    bool existed;
};

/* Returns 0, -ESHUTDOWN (the looper is quitting), -EPERM (see own_only), -ENOBUFS or -ENOMEM. */
int post_submit(struct looper *looper, struct client *client, struct post *post);
