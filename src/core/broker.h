/* The core as a whole: its time, its limits, its clients, and making it run.
 *
 * The core is pure. The host sets the time, makes the requests of request.h, and calls
 * broker_run(), which is when messages go out through the callbacks of host.h. It reads the state
 * through view.h, and puts a stored one back through restore.h. The folders here are private. */
#pragma once
#include "base/pool.h"
#include "core/host.h"

/* Starts with no limits. Returns NULL if there is no memory. @owner is for broker_owner(). */
struct broker *broker_new(const struct host *host, void *owner, uint64_t seed, int64_t now_ns,
                          int64_t wall_offset_ns);
/* Drops all that is left, and reports that as changes. Every client must have been freed. */
void broker_free(struct broker *broker);
void *broker_owner(const struct broker *broker);

void broker_set_limits(struct broker *broker, const struct limits *limits,
                       int64_t barrier_warning_ns);
/* Sets what loopers have for the settings that they do not give. */
void broker_set_defaults(struct broker *broker, const struct looper_settings *defaults);
/* From now on nothing goes out, and leases that fail are not counted as attempts. */
void broker_stop(struct broker *broker);
bool broker_is_stopping(const struct broker *broker);

/* Time */

int64_t broker_now(const struct broker *broker);
int64_t broker_to_wall(const struct broker *broker, int64_t boot_ns);
/* Moves time forward. */
void broker_set_time(struct broker *broker, int64_t now_ns);
/* The same, when the wall clock has been set since the last call. The offset is the wall clock
 * minus the boot clock. */
void broker_step_wall(struct broker *broker, int64_t now_ns, int64_t wall_offset_ns);
/* The host's time zones have changed: works out again the next time of each `cron` rule. */
void broker_follow_zones(struct broker *broker);
/* The host did not run for @lost_ns: each lease gets that much more, up to its whole time. */
void broker_extend_leases(struct broker *broker, int64_t lost_ns);

/* Running */

/* Gives the loopers turns until they are done or about @budget of work is spent. */
void broker_run(struct broker *broker, uint64_t budget);
bool broker_is_busy(const struct broker *broker);
/* When there will be more to do, apart from what broker_is_busy() says; or NS_NEVER. */
int64_t broker_deadline(const struct broker *broker);
/* Counts steps and copies, for the host to share out its time by. Adds @more, and returns all. */
uint64_t broker_work(struct broker *broker, uint64_t more);

/* Starts to track what could go out now: broker_is_caught_up() is true once all of that has. */
void broker_mark(struct broker *broker);
bool broker_is_caught_up(const struct broker *broker);
/* A place in every loopers' order that is behind all that is due now, and ahead of all else. */
struct rank broker_horizon(const struct broker *broker);

/* Memory */

uint64_t broker_bytes(const struct broker *broker);
/* Lets @credit more bytes be charged before the host's extend_credit() is asked. While it is
 * @cramped, groups that are behind get no more copies. */
void broker_grant(struct broker *broker, int64_t credit, bool cramped);
bool broker_needs_credit(const struct broker *broker);
/* Frees what is only kept in case it is needed again. */
void broker_drop_caches(struct broker *broker);
/* Where messages are kept, which the host may use and trim too. */
struct pool *broker_pool(struct broker *broker);

/* Clients */

/* Returns NULL if there is no memory. @owner is for client_owner(). */
struct client *client_new(struct broker *broker, void *owner, uint32_t uid, int32_t pid);
/* Ends all that it owns. Its leases fail, and what is detached stays. */
void client_leave(struct client *client);
/* Has it leave, and frees it. What client_charge() added must have been taken back. */
void client_free(struct client *client);
void *client_owner(const struct client *client);
int32_t client_pid(const struct client *client);

/* It could not acknowledge a lease, so it gets no more. */
void client_stop_leasing(struct client *client);
/* It makes no more requests: it leaves its groups, its leases fail, and its wills are posted. */
void client_end_input(struct client *client);
/* Whether it has a plain subscription, a monitor, an idle handler or an outcome to come. */
bool client_is_listening(const struct client *client);

/* Whether something waits for it to have ROOM_READY again, which client_wake() then says. */
bool client_is_stalled(const struct client *client);
void client_wake(struct client *client);
/* Whether something that ranks before @horizon has not gone out to it for lack of room alone, at
 * any time since broker_mark(). */
bool client_is_owed(const struct client *client, struct rank horizon);

/* The host's buffers count against their user's limits too. @change may be negative. */
void client_charge(struct client *client, int64_t change);
/* Whether its user, or the whole broker, is past a limit on memory. */
bool client_is_over_limit(const struct client *client);
