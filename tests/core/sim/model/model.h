/* The protocol's rules over plain arrays, with none of the core's structures: every question is
 * answered by looking at everything. The simulation holds the core to this. */
#pragma once

#include "core/request.h"
#include "core/view.h"

#define MODEL_LOOPERS 3
#define MODEL_CLIENTS 4
#define MODEL_GROUPS 3
#define MODEL_HANDLES 21
#define MODEL_MESSAGES 400
#define MODEL_TOPICS 48
#define MODEL_MEMOS (MODEL_TOPICS * 3 * 2) /* by address, key and user */
#define MODEL_RATE_MAX 4
#define MODEL_NOTICES (MODEL_MESSAGES * MODEL_CLIENTS * 2)
#define MODEL_WARNING_NS (40 * NS_PER_MS)

#define REQUIRE(condition) ((condition) ? (void)0 : model_violated(#condition, __FILE__, __LINE__))

/* Visits the items of an array that are in use. */
/* NOLINTBEGIN(bugprone-macro-parentheses): @item is part of a declaration */
#define EACH(item, array)                                                                   \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_LEN(array); item++) \
        if (item->used)
#define EACH_MESSAGE(item, looper)                                   \
    for (struct m_message *item = (looper)->messages;                \
         item < (looper)->messages + (looper)->messages_end; item++) \
        if (item->used)
#define EACH_MEMO(item, looper)                                                               \
    for (struct m_memo *item = (looper)->memos; item < (looper)->memos + (looper)->memos_end; \
         item++)                                                                              \
        if (item->used)
/* NOLINTEND(bugprone-macro-parentheses) */

struct m_client {
    struct client *core;
    bool used, input_ended;
    uint32_t uid;
    bool slow;       /* its output piles up, */
    unsigned unsent; /* in lines */
    enum room room;  /* as it was when the core was last called */
};

/* Since when a topic has waited for its turn in a group, as a number of `seq`; 0 while it has no
 * copy that it could start. Where the rules leave that open, it is anywhere between the two. */
struct m_wait {
    uint64_t earliest, latest;
    unsigned retries; /* its ready copies that are under way */
};

struct m_group {
    bool used, ended; /* an ended one stays until its last copy has gone */
    uint64_t id;
    const char *name;
    char pattern[16];
    struct group_settings settings;
    struct job_counts jobs;
    int64_t starts_ns[MODEL_RATE_MAX]; /* the latest first */
    int64_t start_count;               /* since its rate was set */
    bool resorting;                    /* max_per_topic has changed, and the core has chores left */
    bool reordered;                    /* it has changed at any time */
    struct m_wait waits[MODEL_TOPICS];
};

struct m_handle {
    bool used;
    enum handle_kind kind;
    uint64_t id;
    struct m_client *client; /* NULL once a detached one's has gone */
    char pattern[16];        /* or a watch's address */
    bool detached;

    uint64_t remaining, missed; /* of a subscription */
    struct m_group *group;      /* of a member */
    uint64_t window, leased;
    int64_t lease_ns;
    bool retired, departed; /* a departed one has leases that are yet to fail or be dropped */
    struct rank rank;       /* of a barrier */
    int64_t until_ns;
    bool notify, reached, warned;
    bool keep, eager, may_fire, must_fire; /* of an idle handler */
    bool firing, released;                 /* of a watch */
    uint32_t uid;
    uint64_t seq, message_id;
};

struct m_copy {
    bool used, leased, dead, retried, overtaken;
    bool removed, replaced, interrupted; /* while it was leased */
    bool under_way;
    bool backing_off; /* until the core has seen that its time is up */
    struct m_group *group;
    struct m_handle *member;
    uint64_t lease_id;
    uint64_t order; /* among its message's copies, which is the core's to choose */
    uint32_t attempts;
    int64_t until_ns;  /* the end of its backoff or lease */
    int64_t jitter_ns; /* how much later that may be, until the core's choice is known */
    const char *reason;
};

/* What a client asks for. */
struct m_post {
    char to[16];
    const char *key, *tag, *body, *after_tag, *cron, *tz;
    int32_t what;
    uint32_t uid;
    unsigned flags; /* as in a draft */
    int64_t every_ns, ttl_ns, priority, on_close;
    int64_t unique_ns; /* if it `is_unique` */
    bool is_unique, exclusive, retain, own_only;
    uint64_t watch_id, watch_seq;
    struct m_client *owner; /* with `on_close` */

    enum timing timing;
    int64_t time_ns;
    enum if_pending if_pending;
    bool has_max_delay;
    int64_t max_delay_ns;
};

struct m_times {
    int64_t when_ns; /* with MESSAGE_AT on the wall clock */
    int64_t since_ns, limit_ns;
    int64_t missed, moved_ns; /* of an occurrence: how far it is from its place in the schedule */
};

struct m_message {
    bool used;
    uint64_t id; /* 0 until the simulation has seen which the core gave it */
    struct m_post post;
    struct m_times times;
    unsigned topic; /* a number for its address */
    int64_t placed_ns, expiry_ns;
    bool follows_wall;
    struct rank rank;
    uint64_t born; /* when it was posted */
    uint64_t row;  /* the same, or when it last finished or became unfinished again */
    bool fell_due; /* the core has been seen to know that it is due */

    bool pending, waiting, out, expired, finished;
    bool is_will, is_value; /* a will counts as out and finished */
    bool blocked, doomed;   /* by its after_tag; a doomed one is about to be dropped */
    bool may_block; /* its after_tag may have been unmet in the middle of the present call */
    bool was_will, unsynced;
    struct m_copy copies[MODEL_GROUPS];
    enum outcome outcome;
    const char *detail;
    unsigned waiters;   /* a bit for each client */
    unsigned unvisited; /* a bit for each selection that began after it was posted */
    unsigned unsent;    /* of a value: a bit for each subscription that is owed it */
};

/* What `unique` remembers. */
struct m_memo {
    bool used, finished, durable;
    char to[16];
    const char *key;
    uint32_t uid;
    uint64_t id;
    int64_t until_ns, when_wall_ns;
    enum outcome outcome;
};

struct m_looper {
    bool used;
    struct model *model;
    struct looper *core;
    uint64_t id;
    char name[2];
    struct looper_settings settings, own_settings;
    bool passing, quitting, idle_turn;
    bool choosy; /* it has had a priority or a max_per_topic, so leases may follow later messages */
    unsigned frozen;
    unsigned holds, unannounced, witnesses, testators, tied; /* a bit for each client */
    uint64_t posted, delivered, dropped, quit_dropped;
    struct job_counts jobs;
    struct m_group groups[MODEL_GROUPS];
    struct m_handle handles[MODEL_HANDLES];
    size_t memos_end, messages_end;
    struct m_memo memos[MODEL_MEMOS];
    struct m_message messages[MODEL_MESSAGES];
};

struct m_notice {
    struct m_client *client;
    enum notice_kind kind;
    uint64_t id, count, looper_id;
    enum outcome outcome;
    char text[32];
};

struct model {
    int64_t now_ns, wall_offset_ns;
    uint64_t seq;
    bool stopping;
    bool stepped; /* the wall clock has been set */
    bool tight; /* limits that the model does not follow may refuse a request, or room for copies */
    bool defers; /* the leases of a member that ends go in later steps */
    struct looper_settings defaults;
    uint64_t traces[TRACE_KINDS];
    char topics[MODEL_TOPICS][16];
    struct m_client clients[MODEL_CLIENTS];
    struct m_looper loopers[MODEL_LOOPERS];
    struct m_notice owed[MODEL_NOTICES];
    size_t owed_count;
};

/* Says what was being done, and aborts. The simulation provides it. */
_Noreturn void model_violated(const char *condition, const char *file, int line);

static inline unsigned client_bit(const struct model *model, const struct m_client *client)
{
    return 1U << (client - model->clients);
}

static inline unsigned handle_bit(const struct m_looper *looper, const struct m_handle *handle)
{
    return 1U << (handle - looper->handles);
}

static inline int64_t wall_now(const struct model *model)
{
    return model->now_ns + model->wall_offset_ns;
}

static inline bool repeats(const struct m_post *post)
{
    return post->every_ns || post->cron;
}

/* ask.c: questions about messages and loopers. */

bool ask_matches(const char *pattern, const char *address);
bool ask_paused(const struct m_looper *looper);
/* Whether anything may go out. */
bool ask_running(const struct m_looper *looper);
struct rank ask_order(const struct m_looper *looper, const struct m_message *message);
/* Its `when`, on the boot clock and on the wall clock. */
int64_t ask_when(const struct m_looper *looper, const struct m_message *message);
int64_t ask_wall_when(const struct m_looper *looper, const struct m_message *message);
bool ask_due(const struct m_looper *looper, const struct m_message *message);
bool ask_held(const struct m_looper *looper, const struct m_message *message);
bool ask_turn_has_come(const struct m_looper *looper, const struct m_message *message);
/* Whether it has a matching taker that has at least @room. */
bool ask_has_taker(const struct m_looper *looper, const struct m_message *message, enum room room);
bool ask_group_holds(struct m_looper *looper, const struct m_message *message);
/* Whether one of its messages may be waiting for room for its copies, and so others behind it. */
bool ask_may_lack_room(struct m_looper *looper);
/* Whether it, or a copy of it, has to go out now. */
bool ask_must_go_out(struct m_looper *looper, const struct m_message *message);
/* The rank of the first message that has to, or RANK_LAST. Its copies count if @with_copies. */
struct rank ask_next_out(struct m_looper *looper, bool with_copies);
/* The first time at which something is to happen by itself, or NS_NEVER. */
int64_t ask_deadline(struct m_looper *looper);
/* The earliest `when` of what is due and has not gone out, or is ready; or NS_NEVER. */
int64_t ask_oldest(struct m_looper *looper);
bool ask_idle(struct m_looper *looper);
bool ask_reached(struct m_looper *looper, const struct m_handle *barrier);
bool ask_lingers(struct m_looper *looper, const struct m_handle *barrier);
bool ask_quit_complete(struct m_looper *looper);
bool ask_vacant(struct m_looper *looper);
unsigned ask_messages(struct m_looper *looper);
unsigned ask_leases(struct m_looper *looper, const struct m_group *group);
unsigned ask_live_copies(const struct m_message *message);
bool ask_has_copies(const struct m_message *message);
/* Whether they are two messages with one address and key. */
bool ask_same_key(const struct m_message *a, const struct m_message *b);
bool ask_same_repeat(const struct m_message *a, const struct m_message *b);
bool ask_withdrawable(const struct m_message *message);
struct m_message *ask_message(struct m_looper *looper, uint64_t id);
struct m_message *ask_pending(struct m_looper *looper, const char *to, const char *key);
struct m_message *ask_value(struct m_looper *looper, const char *to);
/* The value that @subscription is to be sent next, or NULL. */
struct m_message *ask_next_value(struct m_looper *looper, const struct m_handle *subscription);
struct m_handle *ask_handle(struct m_looper *looper, enum handle_kind kind, uint64_t id);

/* lending.c: which copy a group lends, and when. */

bool lending_is_ready(const struct m_looper *looper, const struct m_copy *copy);
/* What keeps a ready copy from being lent. */
enum limit lending_limit(struct m_looper *looper, const struct m_message *message,
                         const struct m_copy *copy);
/* Whether the core may have it wait for another with its key, though the rules do not demand it. */
bool lending_may_exclude(struct m_looper *looper, const struct m_message *message,
                         const struct m_copy *copy);
bool lending_has_room(const struct m_looper *looper, const struct m_handle *member);
/* Whether it has to be lent now, unless another is. */
bool lending_is_owed(struct m_looper *looper, const struct m_message *message,
                     const struct m_copy *copy);
/* Requires that nothing of its group should be lent before it. */
void lending_require_next(struct m_looper *looper, const struct m_message *message,
                          const struct m_copy *copy);
/* When its rate next lets it start a lease. */
int64_t lending_opens_at(const struct m_group *group);
void lending_start(struct m_looper *looper, struct m_message *message, struct m_copy *copy);
void lending_configure(struct m_looper *looper, struct m_group *group,
                       const struct group_settings *settings);
/* Notes which topics have come to have a copy that they could start. */
void lending_review(struct m_looper *looper, struct m_group *group);

/* timing.c: messages' times and places. A toy rule is a period of the wall clock in milliseconds,
 * and any zone shifts it. */

int64_t rule_next(struct span rule, struct span zone, int64_t after_ns);
int64_t rule_count(struct span rule, struct span zone, int64_t after_ns, int64_t until_ns);
/* The times of a post that takes the place of @old, which may be NULL. Sets its flags to match. */
struct m_times timing_of_post(const struct model *model, struct m_post *post,
                              const struct m_message *old);
/* The same for the occurrence after @last. */
struct m_times timing_of_next(const struct m_looper *looper, struct m_post *post,
                              const struct m_message *last);
/* Gives a message its place by its times. */
void timing_place(struct m_looper *looper, struct m_message *message);
/* Fixes the place of each `at` that has fallen due; at the present if @stepped_over. */
void timing_fix_ats(struct model *model, bool stepped_over);
void timing_set_wall(struct model *model, int64_t wall_offset_ns);
/* Returns whether it had anything to move. */
bool timing_reschedule(struct m_looper *looper, struct m_message *message, enum timing timing,
                       int64_t time_ns);
/* It is no longer blocked. */
void timing_release(struct m_looper *looper, struct m_message *message);

/* posting.c: what becomes of a post. */

struct m_verdict {
    enum {
        VERDICT_NEW,
        VERDICT_REPLACE,
        VERDICT_MERGE,
        VERDICT_DECLARE,
        VERDICT_RECALL, /* its first is finished, and `memo` answers for it */
        VERDICT_WILL,
    } kind;
    int error;
    struct m_message *old;
    const struct m_memo *memo;
};

/* Adds a message, which is pending. */
struct m_message *posting_add(struct m_looper *looper, const struct m_post *post,
                              struct m_times times);
/* Whether a pending message is as good as gone. posting_bury() then ends it. */
bool posting_is_doomed(struct m_looper *looper, const struct m_message *message);
void posting_bury(struct m_looper *looper, struct m_message *message);
/* Leaves the limits aside. */
struct m_verdict posting_judge(struct m_looper *looper, const struct m_post *post);
/* It is pending, and groups that have taken it in are to do so again. */
void posting_requeue(struct m_message *message);
/* Returns the message that remains, or NULL. A new one gets @id. */
struct m_message *posting_accept(struct m_looper *looper, const struct m_post *post,
                                 const struct m_verdict *verdict, uint64_t id);
/* Posts the wills of @client, or with NULL those of a crash; or removes what is tied to it. */
void posting_execute_wills(struct m_looper *looper, const struct m_client *client);
void posting_cut_ties(struct m_looper *looper, const struct m_client *client);

/* unique.c */

struct m_memo *unique_find(struct m_looper *looper, const struct m_post *post);
void unique_remember(struct m_looper *looper, const struct m_message *message);
/* These follow a message, and do nothing if it is not remembered. */
void unique_finish(struct m_looper *looper, const struct m_message *message, enum outcome outcome);
void unique_reopen(struct m_looper *looper, const struct m_message *message);
void unique_forget(struct m_looper *looper, const struct m_message *message);
/* Follows a `remove`. Returns whether it has forgotten a durable message. */
bool unique_remove(struct m_looper *looper, const struct selector *selector);

/* tags.c: `after_tag`. */

struct m_blockers {
    uint64_t unfinished, dead;
};

struct m_blockers tags_count_blockers(struct m_looper *looper, const struct m_message *message);
/* Whether it has an `after_tag` that is not met. */
bool tags_hold_back(struct m_looper *looper, const struct m_message *message);
/* Whether a blocked message waits for it. */
bool tags_is_awaited(struct m_looper *looper, const struct m_message *message);
void tags_doom_followers(struct m_looper *looper, const struct m_message *message);

/* change.c: how messages and copies end. */

/* Tells its waiters. */
void model_finish(struct m_looper *looper, struct m_message *message);

void model_owe(struct model *model, struct m_notice notice, const char *text);
/* It has been handed to a client, retained, expired or been dropped: a repeat goes on. */
void model_end_pending(struct m_looper *looper, struct m_message *message);
void model_hand_over(struct m_looper *looper, struct m_message *message);
/* It becomes the value of its address. */
void model_retain(struct m_looper *looper, struct m_message *message);
/* Records one way in which it ended, and finishes or forgets it if nothing is left. */
void model_settle(struct m_looper *looper, struct m_message *message, enum outcome outcome,
                  const char *detail);
/* It is gone, with no outcome. */
void model_forget(struct m_looper *looper, struct m_message *message);
void model_withdraw(struct m_looper *looper, struct m_message *message, enum outcome outcome);
/* The same, and its leases are their copies' last. Returns how many it has. */
unsigned model_remove(struct m_looper *looper, struct m_message *message, enum outcome outcome,
                      bool interrupt);
/* Drops it and all its copies, to make room. */
void model_evict(struct m_looper *looper, struct m_message *message);
void model_drop_copy(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                     enum outcome outcome, const char *detail);
void model_ack(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
               const char *result);
void model_fail(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                enum nack_kind kind, int64_t delay_ns, const char *reason);
void model_retry(struct m_looper *looper, struct m_message *message, struct m_copy *copy);
/* @message goes out: if it is a repeat or exclusive, earlier ones with its key give way. */
void model_overtake(struct m_looper *looper, const struct m_message *message);

/* handles.c: how handles, clients and loopers end. */

void model_retire(struct m_handle *member);
/* Its leases fail, or else are dropped. */
void model_dismiss(struct m_looper *looper, struct m_handle *member, bool fail);
/* @reason is for its owner, or NULL if that is not to be told. */
void model_lift(struct m_looper *looper, struct m_handle *barrier, const char *reason);
/* Ends a handle of any other kind. */
void model_end(struct m_handle *handle);
/* Follows a change of its own settings, or of the defaults. */
void model_configure(struct m_looper *looper);
void model_exit(struct m_looper *looper);
void model_end_input(struct model *model, struct m_client *client);
void model_close(struct model *model, struct m_client *client);

/* restart.c. Delays are @carried over a reboot if the wall clock was set. */

void restart_model(struct model *model, bool crashed, bool carried);
