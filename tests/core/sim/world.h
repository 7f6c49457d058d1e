/* What the parts of the simulation share. */
#pragma once
#include "core/broker.h"
#include "core/group/copy.h"
#include "core/group/progress.h"
#include "core/query/select.h"
#include "core/sim/model.h"
#include "core/sim/sim.h"

#define SELECTIONS 2
#define EVENTS_MAX MODEL_NOTICES
#define RECORDS_MAX (MODEL_MESSAGES * MODEL_LOOPERS * 4)

struct m_delivery {
    bool used;
    uint64_t sub, message_id, lease_id;
    uint32_t attempt;
};

/* What a store would know of a durable message. */
struct record {
    uint64_t id, fingerprint;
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
    bool plain;   /* no groups or monitors, and few terms: posts often go out during the call */
    bool audited; /* `auditor` has a monitor of everything */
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

    /* What the present call has told the host. */
    struct m_delivery deliveries[MODEL_HANDLES];
    struct m_notice notices[EVENTS_MAX];
    size_t notice_count;
    uint64_t lingering;
};

/* host.c */
struct host host_callbacks(void);
enum room host_room(const struct m_client *client);
uint64_t host_fingerprint(const struct message *message);

/* sim.c */
/* Returns a number from 0 to @bound - 1, which is at most 255. */
unsigned roll(struct world *world, unsigned bound);
#define PICK(world, array) ((array)[roll(world, ARRAY_LEN(array))])
/* Whether the core returned 0. Anything else must have a cause. */
bool call_accepted(struct world *world, int result);

/* observe.c: follows, in the model, what the core has done by itself, if it may. */
void observe(struct world *world);
/* Forgets the loopers that the core has dropped to make room. */
void observe_evictions(struct world *world);
const struct copy *core_copy(const struct message *message, const struct m_group *group);

/* compare.c */
void compare(struct world *world);
void compare_at_rest(struct world *world);

/* The operations, in requests.c, posts.c and selections.c. */
struct actor {
    struct world *world;
    struct m_looper *looper;
    struct m_client *client;
};

void pick_address(const struct actor *actor, char out[static 16]);
void pick_pattern(const struct actor *actor, char out[static 16]);
int64_t pick_duration(struct world *world);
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

/* Runs to its end each selection that keeps a looper from running. */
void selections_unfreeze(struct world *world);
/* Forgets those whose looper has exited. */
void selections_sweep(struct world *world);
