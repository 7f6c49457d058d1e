/* The one place where a stored field of a post, or a setting of a looper or a group, is declared.
 *
 * From its row follow its field in requests, with the checks of its value; its key in mqd.conf; its
 * flag in mqctl; its place in events and dumps; and its room in memory and in the store. What it
 * does is the core's business. schema/field.h explains the columns.
 *
 * A row's `.tag` is its number in the store for good, and each new row needs one. Those without
 * have fixed places in the store's first format. New rows go last. */
#pragma once

/* Terms: X(NAME, name, kind, ...). The core reads one with message_term(). */
#define TERM_ROWS(X)                                                                               \
    X(EVERY, "every", KIND_DURATION, .min = NS_PER_MS, .shown = IN_DUMPS, .needs = "key",          \
      .excludes = "front notify", .help = "repeat it until it is removed")                         \
    X(TTL, "ttl", KIND_DURATION, .min = 1, .shown = IN_DUMPS,                                      \
      .help = "drop it if no client has it this long after it is due")                             \
    X(MISSED, "missed", KIND_INTEGER, .tag = 9, .shown = IN_EVENTS, .internal = true)              \
    X(WATCH, "watch", KIND_INTEGER, .internal = true)                                              \
    X(WATCH_SEQ, "seq", KIND_INTEGER, .internal = true)                                            \
    X(WATCH_EVENTS, "events", KIND_INTEGER, .internal = true)                                      \
    X(PRIORITY, "priority", KIND_INTEGER, .tag = 1, .min = -128, .max = 127, .shown = IN_EVENTS,   \
      .help = "lend it to workers ahead of lower ones; from -128 to 127")                          \
    X(EXCLUSIVE, "exclusive", KIND_FLAG, .tag = 2, .shown = IN_EVENTS, .needs = "key",             \
      .help = "never run it beside an earlier job with its key, or before one")                    \
    X(UNIQUE, "unique", KIND_DURATION, .tag = 3, .initial = -1, .shown = IN_DUMPS, .needs = "key", \
      .excludes = "if_pending max_delay every cron",                                               \
      .help = "discard posts with its key until it is finished and this long has passed")          \
    X(AFTER_TAG, "after_tag", KIND_TEXT, .tag = 4, .min = 1, .max = 255, .shown = IN_DUMPS,        \
      .help = "hold it back until every message with this tag is finished")                        \
    X(CRON, "cron", KIND_TEXT, .tag = 5, .min = 1, .max = 1024, .shown = IN_DUMPS, .needs = "key", \
      .excludes = "every delay at front max_delay notify",                                         \
      .help = "repeat it by a rule in cron's notation")                                            \
    X(TZ, "tz", KIND_TEXT, .tag = 6, .min = 1, .max = 255, .shown = IN_DUMPS, .needs = "cron",     \
      .help = "read the rule in this time zone, such as Europe/Berlin")                            \
    X(RETAIN, "retain", KIND_FLAG, .tag = 7, .shown = IN_EVENTS, .excludes = "volatile",           \
      .help = "keep it as the current value of its address")                                       \
    X(ON_CLOSE, "on_close", KIND_CHOICE, .tag = 8, .choices = "|post|remove", .shown = IN_DUMPS,   \
      .help = "post it only when the connection ends, or remove it then")                          \
    /* How far an occurrence of a repeat is from its time in the schedule. */                      \
    X(MOVED, "moved", KIND_INTEGER, .tag = 10, .min = INT64_MIN, .internal = true)                 \
    /* It takes effect later, and may not replace another user's message then. */                  \
    X(OWN_ONLY, "own_only", KIND_FLAG, .tag = 11, .internal = true)                                \
    /* What a will is to be posted with. */                                                        \
    X(WILL_DELAY, "will_delay", KIND_DURATION, .tag = 12, .internal = true)                        \
    X(WILL_IF_PENDING, "will_if_pending", KIND_INTEGER, .tag = 13, .max = 3, .internal = true)     \
    /* The draft is that of a memo, which remembers this outcome; see core/view.h. */              \
    X(MEMO, "memo", KIND_CHOICE, .tag = 14, .choices = "|dead|acked|delivered|retained",           \
      .internal = true)                                                                            \
    /* Its delay is from a later boot than its id: the one that followed this id. */               \
    X(DELAYED_AFTER, "delayed_after", KIND_INTEGER, .tag = 15, .internal = true)                   \
    /* With `on_close: remove`, the id of the handle that it is tied to. */                        \
    X(TIED_TO, "tied_to", KIND_INTEGER, .tag = 16, .internal = true)

/* The choices of `on_close` and `when_full`. */
enum {
    ON_CLOSE_POST = 1,
    ON_CLOSE_REMOVE,
};
enum {
    WHEN_FULL_REFUSE,
    WHEN_FULL_DROP_OLDEST,
};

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
      .help = "make posts durable unless they say not")                                      \
    X(history_ns, "history", KIND_DURATION, .tag = 1, .needs_store = true,                   \
      .help = "keep a record of what happens for this long")                                 \
    X(when_full, "when_full", KIND_CHOICE, .tag = 2, .choices = "refuse|drop_oldest",        \
      .help = "at its limits, refuse a post or drop the oldest messages for it")

#define GROUP_ROWS(X)                                                                       \
    X(max_attempts, "max_attempts", KIND_INTEGER, .max = UINT32_MAX, .initial = 10,         \
      .help = "give a job up as dead after this many attempts; 0 for never")                \
    X(backoff_ns, "backoff", KIND_DURATION, .initial = NS_PER_SEC,                          \
      .help = "wait this long before the first retry, and twice as long each time")         \
    X(max_backoff_ns, "max_backoff", KIND_DURATION, .initial = 3600 * NS_PER_SEC,           \
      .help = "wait at most this long before a retry")                                      \
    X(max_in_flight, "max_in_flight", KIND_INTEGER, .tag = 1,                               \
      .help = "run at most this many jobs in the whole group; 0 for any number")            \
    X(max_per_topic, "max_per_topic", KIND_INTEGER, .tag = 2,                               \
      .help = "have at most this many jobs of one address under way; addresses take turns") \
    X(rate, "rate", KIND_RATE, .tag = 3, .max = 1000000,                                    \
      .help = "start at most so many jobs in any stretch of time, as in 10/1s or 100/m")    \
    X(per_ns, "per", KIND_DURATION, .tag = 4, .min = 1, .initial = NS_PER_SEC,              \
      .help = "the stretch of time that the rate is for")                                   \
    X(jitter, "jitter", KIND_SHARE, .tag = 5, .max = SHARE_WHOLE,                           \
      .help = "lengthen each backoff by a random share of itself, up to this; from 0 to 1")
