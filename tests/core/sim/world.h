/* What the parts of the simulation share. */
#pragma once
#include "core/broker.h"
#include "core/group/copy.h"
#include "core/group/progress.h"
#include "core/life/memo.h"
#include "core/query/select.h"
#include "core/sim/model/model.h"
#include "core/sim/sim.h"
#include "store/record.h"

#define HISTORY 24
#define SELECTIONS 2
#define EVENTS_MAX MODEL_NOTICES
#define RECORDS_MAX (MODEL_MESSAGES * MODEL_LOOPERS * 4)

struct m_delivery {
    bool used, retained;
    uint64_t sub, message_id, lease_id;
    uint32_t attempt;
};

/* What a run may use, beside the basics. Each has a few, so that it meets them often. */
enum feature {
    FEATURE_ORDERED,
    FEATURE_THROTTLES, /* a group's max_in_flight, rate, jitter and endless attempts */
    FEATURE_PRIORITY,
    FEATURE_EXCLUSIVE,
    FEATURE_UNIQUE,
    FEATURE_AFTER_TAG,
    FEATURE_RESCHEDULE,
    FEATURE_SCHEDULES, /* cron and declare */
    FEATURE_RETAIN,
    FEATURE_ON_CLOSE,
    FEATURE_DROP_OLDEST,
    FEATURE_RESTARTS,
    FEATURE_WORK, /* mostly keyed jobs for groups, with little to stop them */
    FEATURES,
};

/* What the store has of a message, or of a memo. */
struct record {
    uint64_t id, fingerprint;
    struct packer draft, progress;
};

/* The entries that a shortlist should be cut from. */
struct offers {
    struct shortlist_entry entries[MODEL_MESSAGES * MODEL_GROUPS];
    size_t count;
};

struct m_selection {
    bool used;
    struct select_options options;
    struct selection *core;
    struct m_looper *looper;
    char pattern[16];
    int64_t start_ns;
    uint64_t start_seq;
    uint64_t count, leased;
    bool durable, exhaustive;
    struct offers offered_messages, offered_copies;
};

struct world {
    struct host host;
    struct broker *broker;
    struct model model;
    struct sim_plan plan;
    struct sim_tally *tally;
    bool plain; /* no groups or monitors, and few terms: posts often go out during the call */
    unsigned features;
    unsigned limits_scale; /* if the model is `tight` */
    int64_t set_offset_ns; /* while the wall clock is unset: what it will be set to */
    bool audited;          /* `auditor` has a monitor of everything */
    struct client *auditor;
    uint64_t traces[TRACE_KINDS];
    uint64_t bytes_before; /* the present call */
    uint64_t newest_id;    /* of the messages seen */
    const char *posted_body;
    char prepared[16];           /* the pattern of the last op_prepare() */
    unsigned long failed_before; /* allocations, when the present call began */
    unsigned long failed_rested; /* and when the core last came to rest */
    struct m_selection selections[SELECTIONS];
    struct record records[RECORDS_MAX];
    size_t record_count;
    uint64_t durable_changes; /* to messages, so far */

    /* What the present call has told the host. */
    struct m_delivery deliveries[MODEL_TOPICS];
    struct m_notice notices[EVENTS_MAX];
    size_t notice_count;
    uint64_t lingering;
};

/* For the report of a failure, in report.c. */
extern struct history {
    uint64_t seed;
    unsigned count; /* of operations */
    const char *names[HISTORY];
    struct model *model;
} history;

/* host.c */
/* A host that is @deaf takes no notes. */
struct host host_callbacks(bool deaf);
enum room host_room(const struct m_client *client);

/* store.c */
uint64_t store_fingerprint(const struct message *message);
struct record *store_find(struct world *world, uint64_t id);
void store_message(struct broker *broker, const struct message *message, enum change change);
void store_memo(struct broker *broker, const struct looper *looper, const struct memo *memo,
                enum change change);

/* run.c */
struct run {
    struct broker *broker;
    struct client *clients[MODEL_CLIENTS + 2]; /* the auditor first, and NULL at the end */
};

struct run run_of(struct world *world);
/* Gives the world an empty broker, with the model's clients. */
void run_begin(struct world *world);
/* Gives that its limits and defaults, and finds the model's loopers in it. */
void run_configure(struct world *world);
/* The same for one that has yet to get the auditor's monitor. */
void run_audit(struct world *world);
/* Frees an earlier run, unseen by the model. */
void run_end(struct world *world, const struct run *run);

/* sim.c */
/* Returns a number from 0 to @bound - 1, which is at most 255. */
unsigned roll(struct world *world, unsigned bound);
#define PICK(world, array) ((array)[roll(world, ARRAY_LEN(array))])
bool sometimes(struct world *world, unsigned one_in);
/* The same, if the run has @feature. */
bool uses(struct world *world, enum feature feature, unsigned one_in);
/* Whether the core returned 0. Anything else must have a cause. */
bool call_accepted(struct world *world, int result);
/* Has the model follow what the core has done since the last time, and compares the two. */
void call_end(struct world *world);
/* One at a time. */
void do_chores(struct world *world, struct m_looper *looper);
int64_t pick_wall_offset(struct world *world);

/* observe.c: follows, in the model, what the core has done by itself, if it may. */
void observe(struct world *world);
/* Follows whether the core has found @message due, blocked it or released it. */
void observe_blocking(struct world *world, struct m_looper *looper, struct m_message *message);
/* Forgets the loopers that the core has dropped to make room. */
void observe_evictions(struct world *world);
const struct copy *core_copy(const struct message *message, const struct m_group *group);

/* takers.c: the part of that which concerns what has gone out. */
/* Its turn has come, and it now @waits or is no longer queued. */
void observe_turn(struct world *world, struct m_looper *looper, struct m_message *message,
                  bool waits);
void observe_lease(struct world *world, struct m_looper *looper, struct m_message *message,
                   struct m_handle *member);
void observe_values(struct world *world, struct m_looper *looper);

/* notices.c: takes the present call's notices that are @reports of a state, or else the rest. */
void observe_notices(struct world *world, bool reports);

/* room.c: a post at a looper's limits. */
/* Whether the post has to be refused, or with @maybe whether it may be. */
bool room_refuses(struct m_looper *looper, const struct m_post *post,
                  const struct m_verdict *verdict, bool maybe);
/* Follows what an accepted post has dropped. */
void room_observe(struct world *world, struct m_looper *looper, const struct m_post *post,
                  const struct m_verdict *verdict);

/* compare.c */
void compare(struct world *world);
void compare_at_rest(struct world *world);

/* The operations. */
struct actor {
    struct world *world;
    struct m_looper *looper;
    struct m_client *client;
};

/* In drafts.c: a post of @actor's, in the model's terms and in the core's. */
struct m_post pick_post(const struct actor *actor);
struct post post_for_core(const struct m_post *post);
/* A delay, or an `at`. */
int64_t pick_time(struct world *world, enum timing timing);

void pick_address(const struct actor *actor, char out[static 16]);
void pick_pattern(const struct actor *actor, char out[static 16]);
int64_t pick_duration(struct world *world);
void pick_settings(struct world *world, struct looper_settings *settings);
struct m_handle *pick_handle(const struct actor *actor, enum handle_kind kind);
/* Returns a handle to fill in, which counts once it is confirmed; or NULL if there are enough. */
struct m_handle *handle_vacancy(const struct actor *actor, enum handle_kind kind);
void handle_confirm(struct m_handle *handle, const struct handle *core);
extern const char *const sim_keys[3], *const sim_tags[2], *const sim_groups[2];

typedef void operation(const struct actor *actor);
operation op_post, op_burst, op_watch, op_watch_fire, op_watch_change;
operation op_prepare, op_subscribe, op_join, op_monitor, op_unsubscribe, op_regroup, op_ungroup,
    op_answer;
operation op_barrier, op_unbarrier, op_idle, op_unidle, op_pause, op_resume, op_configure, op_exit;
operation op_select, op_slice, op_abandon_selection, op_survey, op_quit_safely;
operation op_close, op_reload, op_upgrade, op_restart;

/* Runs to its end each selection that keeps a looper from running. */
void selections_unfreeze(struct world *world);
/* The same for all. */
void selections_finish(struct world *world);
/* Forgets those whose looper has exited. */
void selections_sweep(struct world *world);
