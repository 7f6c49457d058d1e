#include "daemon/wire/host.h"

#include <inttypes.h>

#include "calendar/next.h"
#include "core/view.h"
#include "daemon/session/access.h"
#include "daemon/wire/event.h"
#include "daemon/wire/reply.h"

/* Where the count of a rule's missed times stops. */
#define MISSED_MAX 10000

static struct wire *owner_of(const struct broker *broker)
{
    return broker_owner(broker);
}

static FLATTEN enum room room(struct client *client)
{
    return conn_room(conn_of(client));
}

static bool may_monitor(const struct client *client, const struct looper *looper)
{
    return access_rights(conn_of(client), looper_name(looper)) & MAY_SUBSCRIBE;
}

/* Returns the rule's zone, or NULL if either is not to be had. */
static const struct zone *read_rule(struct broker *broker, struct cron_rule *rule, struct span text,
                                    struct span zone)
{
    char cause[CAUSE_MAX];

    if (cron_rule_parse(rule, text, cause) < 0)
        return NULL;
    return zones_get(&owner_of(broker)->service.zones, zone);
}

static int64_t rule_next(struct broker *broker, struct span text, struct span name,
                         int64_t after_ns)
{
    struct cron_rule rule;
    const struct zone *zone = read_rule(broker, &rule, text, name);

    return zone ? cron_rule_next(&rule, zone, after_ns) : NS_NEVER;
}

static int64_t rule_count(struct broker *broker, struct span text, struct span name,
                          int64_t after_ns, int64_t until_ns)
{
    struct cron_rule rule;
    const struct zone *zone = read_rule(broker, &rule, text, name);

    return zone ? cron_rule_count(&rule, zone, after_ns, until_ns, MISSED_MAX) : 0;
}

static void record(struct broker *broker, const struct trace *trace)
{
    recorder_add(&owner_of(broker)->recorder, trace);
}

static void message_changed(struct broker *broker, const struct message *message,
                            enum change change)
{
    if (owner_of(broker)->service.persist)
        persist_message(owner_of(broker)->service.persist, message, change);
}

static void memo_changed(struct broker *broker, const struct looper *looper,
                         const struct memo *memo, enum change change)
{
    if (owner_of(broker)->service.persist)
        persist_memo(owner_of(broker)->service.persist, looper, memo, change);
}

static void looper_changed(struct broker *broker, const struct looper *looper, enum change change)
{
    struct wire *wire = owner_of(broker);

    if (change == CHANGE_ENDED)
        configure_note_exit(&wire->configurer, looper);
    if (wire->service.persist)
        persist_looper(wire->service.persist, looper, change);
}

static void group_changed(struct broker *broker, const struct group *group, enum change change)
{
    if (owner_of(broker)->service.persist)
        persist_group(owner_of(broker)->service.persist, group, change);
}

static void barrier_changed(struct broker *broker, const struct handle *barrier, enum change change)
{
    if (owner_of(broker)->service.persist)
        persist_barrier(owner_of(broker)->service.persist, barrier, change);
}

static void barrier_lingers(struct broker *broker, const struct handle *barrier)
{
    const struct handle_view view = handle_view(barrier);
    const struct span label = view.barrier.label;
    const struct log_subject subject = { .looper = looper_name(view.looper),
                                         .pid = view.pid,
                                         .uid = view.uid };

    log_about(&owner_of(broker)->barrier_log, LOG_WARNING, &subject,
              "barrier %" PRIu64 "%s%.*s%s of pid %" PRId32 ", uid %" PRIu32
              " has held messages in %.*s for %g s; `mqctl unbarrier %" PRIu64 "` lifts it",
              view.id, label.size ? " (" : "", SPAN_ARGS(label), label.size ? ")" : "", subject.pid,
              subject.uid, SPAN_ARGS(subject.looper),
              (double)broker_view(broker).barrier_warning_ns / NS_PER_SEC, view.id);
}

static void copy_died(struct broker *broker, const struct copy *copy)
{
    const struct copy_view view = copy_view(copy);
    const struct envelope envelope = message_envelope(view.message);
    const struct log_subject subject = { .looper = address_looper(envelope.to),
                                         .message_id = envelope.id };
    const struct span reason = view.reason.size ? view.reason : SPAN("no reason given");

    log_about(&owner_of(broker)->dead_log, LOG_WARNING, &subject,
              "message %" PRIu64 " to %.*s is dead in group %.*s after attempt %" PRIu32 ": %.*s",
              envelope.id, SPAN_ARGS(envelope.to), SPAN_ARGS(view.group), view.attempts,
              SPAN_ARGS(reason));
}

static void watch_ended(struct broker *broker, const struct handle *watch)
{
    descriptors_unwatch(&owner_of(broker)->service, watch);
}

static bool extend_credit(struct broker *broker, uint64_t bytes, struct refusal *refusal)
{
    return footprint_extend_credit(&owner_of(broker)->service.footprint, bytes, refusal);
}

const struct host wire_host = {
    .room = room,
    .deliver = event_message,
    .notify = event_notice,
    .may_monitor = may_monitor,
    .trace = event_trace,
    .rule_next = rule_next,
    .rule_count = rule_count,
    .record = record,
    .message_changed = message_changed,
    .memo_changed = memo_changed,
    .looper_changed = looper_changed,
    .group_changed = group_changed,
    .barrier_changed = barrier_changed,
    .barrier_lingers = barrier_lingers,
    .copy_died = copy_died,
    .watch_ended = watch_ended,
    .extend_credit = extend_credit,
};

const struct protocol wire_protocol = { .write_failure = reply_write_failure,
                                        .next_plain = event_next_plain };
