/* The one place where a stored field of a post, or a setting of a looper or a group, is declared.
 *
 * From its row follow its field in requests, with the checks of its value; its key in mqd.conf; its
 * flag in mqctl; its place in events and dumps; and its room in memory and in the store. What it
 * does is the core's business. schema/field.h explains the columns.
 *
 * A row's `tag` names it in the store for good. Those without one are in the first format. */
#pragma once

/* Terms: X(NAME, name, kind, ...). The core reads one with message_term(). */
#define TERM_ROWS(X)                                                                      \
    X(EVERY, "every", KIND_DURATION, .min = NS_PER_MS, .shown = IN_DUMPS, .needs = "key", \
      .excludes = "front notify", .help = "repeat it until it is removed")                \
    X(TTL, "ttl", KIND_DURATION, .min = 1, .shown = IN_DUMPS,                             \
      .help = "drop it if no client has it this long after it is due")                    \
    X(MISSED, "missed", KIND_INTEGER, .shown = IN_EVENTS, .internal = true)               \
    X(WATCH, "watch", KIND_INTEGER, .internal = true)                                     \
    X(WATCH_SEQ, "seq", KIND_INTEGER, .internal = true)                                   \
    X(WATCH_EVENTS, "events", KIND_INTEGER, .internal = true)

/* Settings: X(member, name, kind, ...). Each becomes an int64_t of its struct in settings.h. */
#define LOOPER_ROWS(X)                                                                       \
    X(paused, "paused", KIND_FLAG, .help = "deliver nothing until it is resumed")            \
    X(quit_allowed, "quit_allowed", KIND_FLAG, .initial = 1, .help = "let it be quit")       \
    X(max_messages, "max_messages", KIND_INTEGER, .has_auto = true,                          \
      .help = "hold at most this many messages; 0 for the daemon's limit")                   \
    X(max_bytes, "max_bytes", KIND_SIZE, .has_auto = true,                                   \
      .help = "hold at most this much; 0 for the daemon's limit")                            \
    X(max_in_flight, "max_in_flight", KIND_INTEGER,                                          \
      .help = "let each group run at most this many jobs; 0 for any number")                 \
    X(ttl_ns, "ttl", KIND_DURATION, .help = "the ttl of posts that give none; 0 for none")   \
    X(is_volatile, "volatile", KIND_FLAG, .help = "make posts volatile unless they say not") \
    X(durable, "durable", KIND_FLAG, .needs_store = true,                                    \
      .help = "make posts durable unless they say not")

#define GROUP_ROWS(X)                                                                         \
    X(max_attempts, "max_attempts", KIND_INTEGER, .min = 1, .max = UINT32_MAX, .initial = 10, \
      .help = "give a job up as dead after this many attempts")                               \
    X(backoff_ns, "backoff", KIND_DURATION, .initial = NS_PER_SEC,                            \
      .help = "wait this long before the first retry, and twice as long each time")           \
    X(max_backoff_ns, "max_backoff", KIND_DURATION, .initial = 3600 * NS_PER_SEC,             \
      .help = "wait at most this long before a retry")
