/* The time zones that schedules use, by name. The empty name is the daemon's own zone. A zone that
 * has been read stays until the daemon ends, and a thread runs only while files are being read. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "calendar/zone.h"
#include "daemon/os/loop.h"

/* The system's database has some 600 names, and each of them again under posix/. */
#define ZONES_MAX 2048

struct zones;

/* Called from the loop's poll when a round of reading is over. With @changed, a zone that schedules
 * may be using has other offsets now, or is no longer missing. */
typedef void zones_done_fn(struct zones *zones, bool changed);

struct zones {
    struct loop *loop;
    zones_done_fn *done;
    struct source wake;
    struct hash by_name;
    struct list all;
    bool wanted;           /* some zone waits for the next round */
    uint64_t rounds;       /* that are over */
    uint64_t reload_round; /* the one that has the last reload */

    struct zone_entry *round; /* those that the thread has, in a chain; NULL if there is none */
    pthread_t thread;
    atomic_bool finished;
};

/* Takes nothing from the system. */
void zones_init(struct zones *zones, struct loop *loop, zones_done_fn *done);
/* Waits for the thread. */
void zones_deinit(struct zones *zones);

/* For a post. Returns 0 with *@out, which is valid until the next poll; or -EAGAIN, to be asked
 * again after `done`. Or else, with @cause: -EINVAL if there is no such zone, or another negative
 * errno if it cannot be had just now. */
int zones_request(struct zones *zones, struct span name, const struct zone **out,
                  char cause[static CAUSE_MAX]);
/* For a schedule that exists. A zone that no post has asked for, as at start-up, is read on the
 * spot. If that fails it is logged once, and is NULL until a reload or a post finds it. */
const struct zone *zones_get(struct zones *zones, struct span name);
/* The same for a new one after an upgrade. It takes @last, if any, which stays if reading fails. */
const struct zone *zones_inherit(struct zones *zones, struct span name, struct zone *last);

/* Goes through the names of those that have been read. Both the start and the end are absent. */
struct span zones_next_name(const struct zones *zones, struct span previous);
/* Has all zones read again. One that has become unreadable is logged, and stays as it was. */
void zones_reload(struct zones *zones);

/* Whether the last reload is still to take effect. If so, `done` will be called. */
static inline bool zones_are_reloading(const struct zones *zones)
{
    return zones->rounds < zones->reload_round;
}
