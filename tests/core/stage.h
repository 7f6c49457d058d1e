/* A core with one looper, "l", and three clients, A to C, whose events are written down as text.
 *
 *     stage_begin();
 *     stage_subscribe(A, "l/t");
 *     POST("one", .time_ns = MS(5));
 *     AT(MS(5) - 1, "");
 *     AT(MS(5), "A one");
 *
 * A message is known by its body. A lease reads "A one#1", with its attempt. Any cron rule matches
 * each whole 10 ms. Check gives each test a process, and so a stage, of its own. */
#pragma once
#include "core/broker.h"
#include "core/group/copy.h"
#include "support/suite.h"

#define MS(count) ((count)*NS_PER_MS)
/* The clocks at the start. The tests' own times count from there. */
#define STAGE_BOOT_NS (1000 * NS_PER_SEC)
#define STAGE_WALL_NS (INT64_C(1800000000) * NS_PER_SEC)

enum who {
    A,
    B,
    C,
    STAGE_CLIENTS
};

extern struct stage {
    struct broker *broker;
    struct looper *looper; /* not to be used once it has exited */
    struct client *clients[STAGE_CLIENTS];
    /* Each client's room, and how many events it takes before it has none; 0 for any number. */
    enum room rooms[STAGE_CLIENTS];
    unsigned credits[STAGE_CLIENTS];
    uint64_t lease_id; /* the latest */
    char events[4096];
    char names[256][16];  /* of messages, by id */
    uint64_t leases[256]; /* the latest of each */
} stage;

void stage_begin(void);
/* Frees everything, and so has the core check that its counts are zero. */
void stage_end(void);

/* Lets the core come to rest, and returns the events since the last call. */
const char *stage_run(void);
void stage_set_time(int64_t ns);
void stage_set_room(enum who who, enum room room);
/* It is connected again afterwards. */
void stage_close(enum who who);

#define RUN(events) ck_assert_str_eq(stage_run(), events)
#define AT(ns, events)      \
    do {                    \
        stage_set_time(ns); \
        RUN(events);        \
    } while (0)

/* Posts to "l/t" unless told otherwise. Returns the survivor's id, or a negative errno. It
 * has the terms whose values are not zeroes, and those whose bits are given. */
int64_t stage_post(enum who who, const char *name, struct post post);
#define TERM(name, value) .draft.terms.of[TERM_##name].number = (value)
#define TEXT_TERM(name, value) .draft.terms.of[TERM_##name].text = SPAN(value)
#define TO(address) .draft.to = SPAN(address)
#define KEY(text) .draft.key = SPAN(text)
#define POST_AS(who, name, ...) stage_post(who, name, (struct post){ __VA_ARGS__ })
#define POST(name, ...) POST_AS(C, name, __VA_ARGS__)
#define POST_NOW(name) POST(name, 0)

struct handle *stage_subscribe(enum who who, const char *pattern);
/* A group of all of the looper. */
struct group *stage_group(const char *name, struct group_settings settings);
struct handle *stage_join(enum who who, struct group *group, uint64_t window, int64_t lease_ns);
/* The latest lease, which @who must hold. */
struct copy *stage_lease(enum who who);
/* The lease of the message called @name. */
struct copy *stage_lease_of(enum who who, const char *name);
/* One that tells its owner, and has no timeout. */
struct handle *stage_barrier(enum who who);
/* Starts a selection of all of the looper, unless its selector has a pattern. */
struct selection *stage_selection(struct select_options options);
/* Runs it to its end and frees it. Returns its count. */
uint64_t stage_conclude(struct selection *selection);
/* Both of those. */
uint64_t stage_select(enum select_action action, struct selector selector);
