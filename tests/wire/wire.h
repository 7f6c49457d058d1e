/* Short forms of what the protocol's tests do all the time. The last arguments are a printf format
 * for the members of a request or pattern, without braces. */
#pragma once
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/peer.h"
#include "support/suite.h"

#define DO(peer, op, ...) OK(peer, "{'op':'" op "',%s}", scratch_printf(__VA_ARGS__))
#define DONT(peer, error, detail, op, ...) \
    REFUSED(peer, error, detail, "{'op':'" op "',%s}", scratch_printf(__VA_ARGS__))

/* These return the id that the daemon gives out. */
#define POST(peer, ...) id_in(HERE, DO(peer, "post", __VA_ARGS__), "msg")
#define SUBSCRIBE(peer, ...) id_in(HERE, DO(peer, "subscribe", __VA_ARGS__), "sub")
#define BARRIER(peer, ...) id_in(HERE, DO(peer, "barrier", __VA_ARGS__), "barrier")
#define IDLE(peer, ...) id_in(HERE, DO(peer, "idle", __VA_ARGS__), "idle")
#define LEASE(peer, ...) id_in(HERE, MESSAGE(peer, __VA_ARGS__), "lease")

#define ACK(peer, lease) DO(peer, "ack", "'lease':%lld", lease)
#define SYNC(peer) OK(peer, "{'op':'sync'}")
#define NOW(peer) INT_OF(OK(peer, "{'op':'clock'}"), "now")
#define MESSAGE(peer, ...) EVENT(peer, "{'event':'message',%s}", scratch_printf(__VA_ARGS__))
#define DONE(peer, msg, outcome) \
    EVENT(peer, "{'event':'done','msg':%lld,'outcome':'%s'}", msg, outcome)

/* Checks members of a looper's status, once all that can go out has gone. */
#define STATUS(peer, looper, ...) assert_status(HERE, peer, looper, scratch_printf(__VA_ARGS__))

/* Checks that the events left are messages with just these bodies, such as "1,2,3". */
#define BODIES(peer, list) assert_bodies(HERE, peer, list)

/* Posts @count messages without waiting for each, and checks that none was refused. The
 * arguments may use `i`, the number of the message from 0. */
#define POST_MANY(peer, count, ...)                                                        \
    do {                                                                                   \
        for (int i = 0; i < (count); i++)                                                  \
            peer_send(peer, "{'op':'post','quiet':true,%s}", scratch_printf(__VA_ARGS__)); \
        SYNC(peer);                                                                        \
    } while (0)

static inline long long id_in(struct place place, const cJSON *object, const char *name)
{
    double id = match_member(place, object, name, cJSON_Number)->valuedouble;
    if (id < 1 || id >= 0x1p53)
        match_fail(place, "\"%s\" is out of range in %s", name, match_show(object));
    return (long long)id;
}

static inline void assert_status(struct place place, struct peer *peer, const char *looper,
                                 const char *members)
{
    SYNC(peer);
    match_assert(place, CALL(peer, "{'op':'status','looper':'%s'}", looper), "{%s}", members);
}

static inline void assert_bodies(struct place place, struct peer *peer, const char *list)
{
    const cJSON *body, *bodies = match_parse(scratch_printf("[%s]", list));
    cJSON_ArrayForEach(body, bodies)
        match_assert(place, peer_event(place, peer), "{'event':'message','body':%s}",
                     match_show(body));
    peer_assert_no_event(place, peer);
}

/* Starts a daemon on a manual clock, and connects to it. */
static inline struct peer *start_with(const char *config)
{
    return peer_connect(DAEMON_START(.manual_clock = true, .config = config));
}

static inline struct peer *start_stored(const char *config)
{
    return peer_connect(DAEMON_START(.manual_clock = true, .state = true, .config = config));
}

static inline struct peer *start(void)
{
    return start_with("");
}

/* These return one more connection to @peer's daemon, which has accepted it. */
static inline struct peer *another(const struct peer *peer)
{
    struct peer *other = peer_connect(peer->daemon);
    SYNC(other);
    return other;
}

static inline struct peer *another_as(const struct peer *peer, uid_t uid)
{
    struct peer *other = peer_connect_as(peer->daemon, uid, 0);
    SYNC(other);
    return other;
}

static inline long long statistic(struct peer *peer, const char *name)
{
    return INT_OF(OK(peer, "{'op':'stats'}"), name);
}

static inline long long count_in(struct peer *peer, const char *looper, const char *name)
{
    return INT_OF(DO(peer, "status", "'looper':'%s'", looper), name);
}

/* Posts @size bytes @to, and returns whether they found room in the socket of @reader. */
static inline bool post_fits(struct peer *peer, const struct peer *reader, const char *to,
                             size_t size)
{
    int before, after;

    ck_assert_int_eq(ioctl(reader->fd, FIONREAD, &before), 0);
    POST(peer, "'to':'%s','body':'%s'", to, scratch_repeat("x", size));
    SYNC(peer);
    ck_assert_int_eq(ioctl(reader->fd, FIONREAD, &after), 0);
    return after > before;
}

/* Closes @peer, and waits until @witness can tell that the daemon has noticed. */
static inline void leave(struct peer *peer, struct peer *witness)
{
    long long clients = statistic(witness, "clients");
    peer_close(peer);
    WAIT_UNTIL(statistic(witness, "clients") < clients);
}

static inline const cJSON *nth(const cJSON *object, const char *list, int index)
{
    return cJSON_GetArrayItem(LIST_OF(object, list), index);
}

static inline int length(const cJSON *object, const char *list)
{
    return cJSON_GetArraySize(LIST_OF(object, list));
}

static inline unsigned occurrences(const char *text, const char *part)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Checks that @line ends with @end, byte for byte. */
#define ASSERT_ENDS(line, end)                                                        \
    do {                                                                              \
        const char *line_ = (line), *end_ = (end);                                    \
        ck_assert_msg(line_ &&strlen(line_) >= strlen(end_) &&                        \
                          strcmp(line_ + strlen(line_) - strlen(end_), end_) == 0,    \
                      "%.1500s does not end with %.1500s", line_ ? line_ : "", end_); \
    } while (0)
