#include "core/query/select.h"

#include "core/flow/lease.h"
#include "core/life/lifecycle.h"
#include "core/routing/position.h"

static bool wants_dead(const struct selection *selection)
{
    return selection->action == SELECT_DEAD || selection->action == SELECT_RETRY ||
           selection->action == SELECT_PURGE;
}

static void remove_message(struct selection *selection, struct message *message,
                           enum outcome outcome)
{
    uint64_t leased = 0;

    if (message->progress) {
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
            if (copy->state == COPY_LEASED) {
                copy->removed = true;
                leased++;
            }
        }
    }
    bool found = message_is_withdrawable(message);
    selection->result.count += found;
    selection->result.leased += leased;
    selection->result.durable |= (found || leased) && message->flags & MESSAGE_DURABLE;
    if (found)
        message_withdraw(message, outcome);
    else if (leased)
        message_changed(message, CHANGE_PROGRESS);
}

static void visit_copy(struct selection *selection, struct copy *copy)
{
    struct span group = selection->cursor.selector.group;

    if ((copy->state == COPY_DEAD) != wants_dead(selection) || !copy->group->route ||
        (group.size && !span_equal(group_name(copy->group), group)))
        return;
    selection->result.count++;
    if (selection->action == SELECT_RETRY) {
        copy_retry(copy);
    } else if (selection->action == SELECT_PURGE) {
        selection->result.durable |= (copy->message->flags & MESSAGE_DURABLE) != 0;
        copy_drop(copy, OUTCOME_DEAD);
    } else {
        shortlist_offer_copy(&selection->copies, copy);
    }
}

static void visit(struct selection *selection, struct message *message)
{
    if (selection->action == SELECT_HAS) {
        selection->result.count |= message_is_withdrawable(message);
    } else if (selection->action == SELECT_REMOVE) {
        remove_message(selection, message, OUTCOME_REMOVED);
    } else if (selection->action == SELECT_TRIM) {
        if (message_order(message).time > selection->cursor.horizon.time) {
            selection->cursor.looper->quit_dropped++;
            remove_message(selection, message, OUTCOME_DROPPED);
        }
    } else if (message->place == PLACE_OUT) {
        /* Only the last copy can take the message with it. */
        LIST_FOR_EACH_SAFE(copy, &message->progress->copies, struct copy, by_message)
            visit_copy(selection, copy);
    } else if (selection->action == SELECT_DUMP) {
        shortlist_offer(&selection->messages, message);
    }
}

static bool is_over(const struct selection *selection)
{
    if (selection->action == SELECT_HAS && selection->result.count && !selection->cursor.indexing)
        return true;
    return cursor_is_at_end(&selection->cursor);
}

static bool run(struct selection *selection, uint64_t budget)
{
    struct cursor *cursor = &selection->cursor;
    struct broker *broker = selection->broker;

    if (!cursor_begin(cursor))
        return false;
    for (const uint64_t end = broker->work + budget; !is_over(selection); broker->work++) {
        if (broker->work >= end) {
            cursor->looper->finding.arrears += cursor->freezes ? budget : 0;
            return false;
        }
        struct message *message = cursor_step(cursor);
        if (message)
            visit(selection, message);
    }
    cursor_stop(cursor);
    return true;
}

static bool lists(enum select_action action)
{
    return action == SELECT_DEAD || action == SELECT_DUMP;
}

bool selection_run(struct selection *selection, uint64_t budget, struct select_result *result)
{
    if (selection->cursor.looper && !run(selection, budget))
        return false;

    struct looper *looper =
        looper_find(selection->broker, address_looper(selection->cursor.selector.pattern));
    selection->result.looper = looper && looper->id == selection->looper_id ? looper : NULL;
    if (lists(selection->action)) {
        shortlist_finish(&selection->messages);
        shortlist_finish(&selection->copies);
        selection->result.more = selection->messages.more || selection->copies.more;
    }
    *result = selection->result;
    return true;
}

/* Whether there is nothing to walk: a dump of all may do with a survey. */
static bool is_done_at_once(struct selection *selection, const struct looper *looper)
{
    const struct selector *selector = &selection->cursor.selector;

    if (wants_dead(selection))
        return !looper->counts.copies[COPY_DEAD];
    return selection->action == SELECT_DUMP && !selector->id && !selector->has_what &&
           !selector->has_uid && !selector->tag.size && !selector->key.size &&
           span_equal(span_skip(selector->pattern, looper->name_size), SPAN("/**")) &&
           shortlist_survey(&selection->messages, &selection->copies, looper);
}

static void keep_texts(struct selector *selector, char *room)
{
    struct span *texts[] = { &selector->pattern, &selector->tag, &selector->key, &selector->group };

    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const char *start = room;
        room = span_copy(room, *texts[i]);
        texts[i]->data = start;
    }
}

struct selection *selection_new(struct broker *broker, const struct select_options *options)
{
    const struct selector *selector = &options->selector;
    const enum select_action action = options->action;
    struct looper *looper = looper_find(broker, address_looper(selector->pattern));
    struct selection *selection =
        calloc(1, sizeof(*selection) + selector->pattern.size + selector->tag.size +
                      selector->key.size + selector->group.size);

    if (!selection)
        return NULL;
    selection->action = action;
    selection->broker = broker;
    selection->looper_id = looper ? looper->id : 0;
    selection->cursor.selector = *selector;
    selection->cursor.freezes = action == SELECT_REMOVE || action == SELECT_TRIM;
    selection->cursor.may_queue = action == SELECT_REMOVE;
    /* A newer one may be the successor of a repeat or a key that was there all along. */
    selection->cursor.sees_newer = action == SELECT_HAS;
    keep_texts(&selection->cursor.selector, selection->text);

    if (lists(action) && (shortlist_init(&selection->messages, options->limit) < 0 ||
                          shortlist_init(&selection->copies, options->limit) < 0)) {
        selection_free(selection);
        return NULL;
    }
    if (looper && !is_done_at_once(selection, looper))
        cursor_start(&selection->cursor, looper);
    return selection;
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    cursor_stop(&selection->cursor);
    shortlist_deinit(&selection->messages);
    shortlist_deinit(&selection->copies);
    free(selection);
}

const struct message *selection_next_message(struct selection *selection)
{
    while (selection->result.looper && selection->messages_read < selection->messages.count) {
        const struct message *message =
            message_find(selection->result.looper,
                         selection->messages.entries[selection->messages_read++].message_id);
        if (message && message->place != PLACE_OUT)
            return message;
    }
    return NULL;
}

const struct copy *selection_next_copy(struct selection *selection)
{
    while (selection->result.looper && selection->copies_read < selection->copies.count) {
        const struct copy *copy = selection->last_copy = shortlist_find_copy(
            selection->result.looper, &selection->copies.entries[selection->copies_read++],
            selection->last_copy);
        if (copy && (copy->state == COPY_DEAD) == wants_dead(selection))
            return copy;
    }
    return NULL;
}
