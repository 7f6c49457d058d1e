#include "core/life/repeat.h"

#include "core/broker.h"
#include "core/life/lifecycle.h"

/* A step back of up to this much repeats no time of a rule. */
#define SMALL_STEP_NS (NS_PER_SEC * 3 * 3600)

static int64_t rule_next(struct broker *broker, const struct terms *terms, int64_t after_ns)
{
    if (wall_is_unset(broker_wall_now(broker)))
        return NS_NEVER;
    return broker->host->rule_next(broker, terms_text(terms, TERM_CRON), terms_text(terms, TERM_TZ),
                                   after_ns);
}

int64_t cron_first_time(struct broker *broker, const struct terms *terms)
{
    return rule_next(broker, terms, broker_wall_now(broker));
}

/* These two turn the draft of @last into that of the next, and return how many were missed. */

static int64_t next_by_rule(struct draft *draft, const struct message *last)
{
    struct broker *broker = message_broker(last);
    const int64_t now_ns = broker_wall_now(broker), when_ns = message_when(last);
    const bool just_ahead = when_ns > now_ns && when_ns <= ns_add(now_ns, SMALL_STEP_NS);

    draft->flags |= MESSAGE_AT;
    draft->due_ns = rule_next(broker, &draft->terms, just_ahead ? when_ns : now_ns);
    if (when_ns >= now_ns || wall_is_unset(when_ns))
        return 0;
    return broker->host->rule_count(broker, terms_text(&draft->terms, TERM_CRON),
                                    terms_text(&draft->terms, TERM_TZ), when_ns, now_ns);
}

static int64_t next_by_period(struct draft *draft, const struct message *last)
{
    const int64_t now_ns = message_broker(last)->now_ns,
                  every_ns = message_value(last, TERM_EVERY).number;
    const int64_t moved_ns = message_term(last, TERM_MOVED);
    const int64_t late_ns = ns_add(ns_add(now_ns, -MIN(message_boot_when(last), now_ns)), moved_ns);

    if (late_ns < 0) {
        draft->due_ns = ns_add(now_ns, -late_ns);
        return 0;
    }
    draft->due_ns = ns_add(now_ns, every_ns - late_ns % every_ns);
    return late_ns / every_ns - MAX(moved_ns, 0) / every_ns;
}

static NOINLINE int prepare_next(struct message **next, const struct message *message)
{
    struct broker *broker = message_broker(message);
    struct draft draft;

    message_draft(message, &draft);
    draft.id = broker->next_id++;
    draft.flags &= ~(unsigned)(MESSAGE_AT | MESSAGE_CARRIED);
    draft.since_ns = broker->now_ns;
    draft.limit_ns = NS_NEVER;
    terms_set(&draft.terms, TERM_MOVED, 0);
    terms_set(&draft.terms, TERM_MISSED,
              message_has(message, TERM_CRON) ? next_by_rule(&draft, message)
                                              : next_by_period(&draft, message));
    int r = message_prepare(next, message_looper(message), message->topic, &draft);
    if (r == 0 && message_has(message, TERM_ON_CLOSE))
        list_prepend(&message_links(message)->tie, &message_links(*next)->tie);
    return r;
}

int message_prepare_repeat(struct message **next, const struct message *message)
{
    *next = NULL;
    if (!message_repeats(message) || !(message->state & MESSAGE_PENDING) ||
        message_looper(message)->quitting)
        return 0;
    return prepare_next(next, message);
}

int message_repeat(struct message *message)
{
    struct message *next;

    int r = message_prepare_repeat(&next, message);
    if (next)
        message_admit(next);
    return r;
}

/* Gives each future occurrence that is @stale, or with NULL every one, the next time of its rule.
 * Without memory it keeps the time that it has. */
static void retime(struct broker *broker,
                   bool (*stale)(const struct draft *draft, struct broker *broker))
{
    struct draft draft;

    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        for (struct message *message = NULL;
             looper->crons && (message = topics_next_message(looper, message));) {
            if (message->place != PLACE_WALL || !message_has(message, TERM_CRON))
                continue;
            message_draft(message, &draft);
            const int64_t wall_ns = !stale || stale(&draft, broker)
                                        ? cron_first_time(broker, &draft.terms)
                                        : draft.due_ns;
            if (wall_ns != draft.due_ns && message_set_wall(message, wall_ns) == 0)
                message_changed(message, CHANGE_MADE);
        }
    }
}

static bool is_by_its_rule(const struct draft *draft, struct broker *broker)
{
    return draft->due_ns > broker_wall_now(broker) && !terms_have(&draft->terms, TERM_MOVED);
}

/* It has no time; or one that shows that the clock is far behind where it was when last set. */
static bool is_too_far_off(const struct draft *draft, struct broker *broker)
{
    return draft->due_ns == NS_NEVER ||
           (is_by_its_rule(draft, broker) &&
            rule_next(broker, &draft->terms, ns_add(broker_wall_now(broker), SMALL_STEP_NS)) <
                draft->due_ns);
}

/* Its time is not one of its rule's, as the zone has changed. One that is must stay, or a small
 * step back could repeat an occurrence; and so does one whose zone is missing. */
static bool is_off_its_rule(const struct draft *draft, struct broker *broker)
{
    if (is_too_far_off(draft, broker))
        return true;
    if (!is_by_its_rule(draft, broker))
        return false;
    const int64_t nearest_ns = rule_next(broker, &draft->terms, draft->due_ns - 1);
    return nearest_ns != draft->due_ns && nearest_ns != NS_NEVER;
}

void crons_follow_step(struct broker *broker, int64_t before_wall_ns)
{
    if (wall_is_unset(broker_wall_now(broker)))
        return;
    if (wall_is_unset(before_wall_ns))
        retime(broker, is_too_far_off);
    else if (before_wall_ns > ns_add(broker_wall_now(broker), SMALL_STEP_NS))
        retime(broker, NULL);
}

void broker_follow_zones(struct broker *broker)
{
    if (!wall_is_unset(broker_wall_now(broker)))
        retime(broker, is_off_its_rule);
}
