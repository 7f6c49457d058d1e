/* The protocol's rules over plain arrays, with none of the core's structures: every question is
 * answered by looking at everything. The simulation holds the core to this. */
#pragma once
#include "core/host.h"
#include "core/request.h"

#define MODEL_LOOPERS 3
#define MODEL_CLIENTS 4
#define MODEL_GROUPS 3
#define MODEL_HANDLES 21
#define MODEL_MESSAGES 400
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
/* NOLINTEND(bugprone-macro-parentheses) */

struct m_client {
    struct client *core;
    bool used, input_ended;
    uint32_t uid;
    bool slow;       /* its output piles up, */
    unsigned unsent; /* in lines */
    enum room room;  /* as it was when the core was last called */
};

struct m_group {
    bool used, ended; /* an ended one stays until its last copy has gone */
    uint64_t id;
    const char *name;
    char pattern[16];
    struct group_settings settings;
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
    bool used, leased, dead, removed, retried, overtaken;
    struct m_group *group;
    struct m_handle *member;
    uint64_t lease_id;
    uint64_t order; /* among its message's copies, which is the core's to choose */
    uint32_t attempts;
    int64_t until_ns; /* the end of its backoff or lease */
    const char *reason;
};

struct m_message {
    bool used;
    uint64_t id; /* 0 until the simulation has seen which the core gave it */
    char to[16];
    const char *key, *tag, *body;
    int32_t what;
    uint32_t uid;
    unsigned flags; /* as in a draft */
    int64_t every_ns, ttl_ns, missed;
    uint64_t watch_id, watch_seq;
    int64_t when_ns; /* with MESSAGE_AT on the wall clock */
    int64_t since_ns, limit_ns, expiry_ns;
    bool follows_wall;
    struct rank rank;
    uint64_t row; /* when it was posted, or last became unfinished again */

    bool pending, waiting, out, expired, finished;
    struct m_copy copies[MODEL_GROUPS];
    enum outcome outcome;
    const char *detail;
    unsigned waiters;   /* a bit for each client */
    unsigned unvisited; /* a bit for each selection that began after it was posted */
};

struct m_looper {
    bool used;
    struct model *model;
    struct looper *core;
    uint64_t id;
    char name[2];
    struct looper_settings settings;
    bool passing, quitting, idle_turn;
    unsigned frozen;
    unsigned holds, unannounced, witnesses; /* a bit for each client */
    uint64_t posted, delivered, dropped, quit_dropped;
    struct m_group groups[MODEL_GROUPS];
    struct m_handle handles[MODEL_HANDLES];
    size_t messages_end;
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
    bool tight; /* limits that the model does not follow may refuse a request, or room for copies */
    bool defers; /* the leases of a member that ends go in later steps */
    uint64_t traces[TRACE_KINDS];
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

/* Questions, in ask.c. */

bool ask_matches(const char *pattern, const char *address);
bool ask_paused(const struct m_looper *looper);
/* Whether anything may go out. */
bool ask_running(const struct m_looper *looper);
struct rank ask_order(const struct m_looper *looper, const struct m_message *message);
/* Its `when`, on the boot clock. */
int64_t ask_when(const struct m_looper *looper, const struct m_message *message);
bool ask_due(const struct m_looper *looper, const struct m_message *message);
bool ask_held(const struct m_looper *looper, const struct m_message *message);
bool ask_turn_has_come(const struct m_looper *looper, const struct m_message *message);
/* Whether it has a matching taker that has at least @room. */
bool ask_has_taker(const struct m_looper *looper, const struct m_message *message, enum room room);
bool ask_may_lease(struct m_looper *looper, const struct m_copy *copy,
                   const struct m_handle *member);
bool ask_group_holds(struct m_looper *looper, const struct m_message *message);
/* Whether one of its messages may be waiting for room for its copies, and so others behind it. */
bool ask_may_lack_room(struct m_looper *looper);
/* The rank of the first message or copy that has to go out now, or RANK_LAST. */
struct rank ask_next_out(struct m_looper *looper);
/* The first time at which something is to happen by itself, or NS_NEVER. */
int64_t ask_deadline(struct m_looper *looper);
bool ask_idle(struct m_looper *looper);
bool ask_reached(struct m_looper *looper, const struct m_handle *barrier);
bool ask_lingers(struct m_looper *looper, const struct m_handle *barrier);
bool ask_quit_complete(struct m_looper *looper);
bool ask_vacant(struct m_looper *looper);
unsigned ask_messages(struct m_looper *looper);
unsigned ask_leases(struct m_looper *looper, const struct m_group *group);
unsigned ask_live_copies(const struct m_message *message);
bool ask_same_repeat(const struct m_message *a, const struct m_message *b);
bool ask_withdrawable(const struct m_message *message);
struct m_message *ask_message(struct m_looper *looper, uint64_t id);
struct m_message *ask_pending(struct m_looper *looper, const char *to, const char *key);
struct m_handle *ask_handle(struct m_looper *looper, enum handle_kind kind, uint64_t id);

/* Changes, in change.c. */

void model_owe(struct model *model, struct m_notice notice, const char *text);
/* Fixes the place of each `at` that has fallen due; at the present if @stepped_over. */
void model_fix_ats(struct model *model, bool stepped_over);
/* Adds a copy of @draft, which has its fields up to limit_ns set. */
struct m_message *model_post(struct m_looper *looper, const struct m_message *draft);
/* It has been handed to a client, expired or been dropped: a repeat goes on. */
void model_end_pending(struct m_looper *looper, struct m_message *message);
void model_hand_over(struct m_looper *looper, struct m_message *message);
/* Records one way in which it ended, and finishes or forgets it if nothing is left. */
void model_settle(struct m_looper *looper, struct m_message *message, enum outcome outcome,
                  const char *detail);
void model_withdraw(struct m_looper *looper, struct m_message *message, enum outcome outcome);
void model_drop_copy(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                     enum outcome outcome, const char *detail);
void model_fail(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                enum nack_kind kind, int64_t delay_ns, const char *reason);
/* The repeat @message goes out. */
void model_overtake(struct m_looper *looper, const struct m_message *message);
void model_retire(struct m_handle *member);
/* Its leases fail, or else are dropped. */
void model_dismiss(struct m_looper *looper, struct m_handle *member, bool fail);
/* @reason is for its owner, or NULL if that is not to be told. */
void model_lift(struct m_looper *looper, struct m_handle *barrier, const char *reason);
/* Ends a handle of any other kind. */
void model_end(struct m_handle *handle);
void model_exit(struct m_looper *looper);
void model_end_input(struct model *model, struct m_client *client);
void model_close(struct model *model, struct m_client *client);
