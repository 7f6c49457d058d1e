#include "core/query/select.h"

#include <errno.h>

#include "core/flow/lease.h"
#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/routing/monitor.h"
#include "core/routing/value.h"

/* The most ids or values that one page of a list by id tries. */
#define TRIES_MAX 32768

static bool wants_dead(const struct selection *selection)
{
    const enum select_action action = selection->options.action;
    return action == SELECT_DEAD || action == SELECT_RETRY || action == SELECT_PURGE;
}

static void remove_message(struct selection *selection, struct message *message,
                           enum outcome outcome)
{
    const bool found = message_is_withdrawable(message), durable = message->flags & MESSAGE_DURABLE;
    const uint64_t leased = message_remove(message, outcome, selection->options.interrupt);

    selection->result.count += found;
    selection->result.leased += leased;
    selection->result.durable |= (found || leased) && durable;
}

/* Returns whether it had any to move. */
static bool move_copies(struct message *message, int64_t until_ns)
{
    struct looper *looper = message_looper(message);
    bool any = false;

    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
        if (!copy_is_queued(copy) || !copy->group->route)
            continue;
        if (until_ns > looper->broker->now_ns)
            copy_place(copy, COPY_BACKOFF, until_ns);
        else if (copy->state != COPY_READY)
            copy_place(copy, COPY_READY, 0);
        MONITOR_TRACE(looper, .kind = TRACE_RESCHEDULE, .message = message, .copy = copy);
        any = true;
    }
    if (any)
        message_changed(message, CHANGE_PROGRESS);
    return any;
}

static int64_t new_when(const struct selection *selection)
{
    return timing_to_boot(selection->broker, selection->options.timing, selection->options.time_ns);
}

static void move_message(struct selection *selection, struct message *message)
{
    const struct select_options *options = &selection->options;
    int r;

    if (message_is_finished(message))
        return;
    if (message->place == PLACE_OUT) {
        if (!move_copies(message, new_when(selection)))
            return;
    } else if ((r = message_move(&message, options->timing, options->time_ns)) == 0) {
        MONITOR_TRACE(message_looper(message), .kind = TRACE_RESCHEDULE, .message = message);
    } else {
        selection->result.error = r;
        return;
    }
    selection->result.count++;
    selection->result.durable |= (message->flags & MESSAGE_DURABLE) != 0;
}

static bool is_scanned(const struct selection *selection, const struct message *message)
{
    return message->id > selection->options.from &&
           (!message_is_finished(message) || message_has_copies(message));
}

static void visit_copy(struct selection *selection, struct copy *copy)
{
    struct span group = selection->cursor.selector.group;

    if ((copy->state == COPY_DEAD) != wants_dead(selection) || !copy->group->route ||
        (group.size && !span_equal(group_name(copy->group), group)))
        return;
    selection->result.count++;
    if (selection->options.action == SELECT_RETRY) {
        copy_retry(copy);
    } else if (selection->options.action == SELECT_PURGE) {
        MONITOR_TRACE(copy_looper(copy), .kind = TRACE_PURGE, .message = copy->message,
                      .copy = copy);
        selection->result.durable |= (copy->message->flags & MESSAGE_DURABLE) != 0;
        copy_drop(copy, OUTCOME_DEAD);
    } else {
        shortlist_offer_copy(&selection->copies, copy);
    }
}

static void visit(struct selection *selection, struct message *message)
{
    const enum select_action action = selection->options.action;

    if (action == SELECT_HAS) {
        selection->result.count |= message_is_withdrawable(message);
    } else if (action == SELECT_REMOVE) {
        remove_message(selection, message, OUTCOME_REMOVED);
    } else if (action == SELECT_MOVE) {
        move_message(selection, message);
    } else if (action == SELECT_SCAN) {
        if (is_scanned(selection, message))
            shortlist_offer(&selection->messages, message);
    } else if (action == SELECT_TRIM) {
        if (message_order(message).time > selection->cursor.horizon.time) {
            selection->cursor.looper->quit_dropped++;
            remove_message(selection, message, OUTCOME_DROPPED);
        }
    } else if (message_has_copies(message)) {
        /* Only the last copy can take the message with it. */
        LIST_FOR_EACH_SAFE(copy, &message->progress->copies, struct copy, by_message)
            visit_copy(selection, copy);
    } else if (action == SELECT_DUMP && !message_is_finished(message)) {
        shortlist_offer(&selection->messages, message);
    }
}

static bool is_over(const struct selection *selection)
{
    if (selection->options.action == SELECT_HAS && selection->result.count &&
        !selection->cursor.indexing)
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
    if (selection->options.action == SELECT_REMOVE && cursor->selector.key.size)
        selection->result.durable |= memos_forget(cursor->looper, &cursor->selector);
    cursor_stop(cursor);
    return true;
}

static bool lists(enum select_action action)
{
    return action == SELECT_DEAD || action == SELECT_DUMP || action == SELECT_SCAN ||
           action == SELECT_VALUES;
}

static void finish_lists(struct selection *selection)
{
    struct shortlist *messages = &selection->messages;

    shortlist_finish(messages);
    shortlist_finish(&selection->copies);
    selection->result.more |= messages->more || selection->copies.more;
    if (messages->by_id && messages->more)
        selection->result.next = messages->count ? messages->entries[messages->count - 1].message_id
                                                 : selection->options.from;
}

bool selection_run(struct selection *selection, uint64_t budget, struct select_result *result)
{
    if (selection->cursor.looper && !run(selection, budget))
        return false;

    struct looper *looper =
        looper_find(selection->broker, address_looper(selection->cursor.selector.pattern));
    selection->result.looper = looper && looper->id == selection->looper_id ? looper : NULL;
    if (lists(selection->options.action))
        finish_lists(selection);
    *result = selection->result;
    return true;
}

static bool is_overfull(const struct shortlist *list)
{
    return list->more || list->count > list->limit;
}

static void list_values(struct selection *selection, struct looper *looper)
{
    const uint64_t end = looper->broker->work + TRIES_MAX;
    struct value_batch batch = { .last_id = selection->options.from, .more = true };

    while (batch.more && looper->broker->work < end && !is_overfull(&selection->messages)) {
        values_find(&batch, looper, selection->cursor.selector.pattern, batch.last_id);
        for (size_t i = 0; i < batch.count; i++)
            shortlist_offer(&selection->messages, batch.values[i]);
    }
    selection->result.next = batch.last_id;
    selection->result.more = batch.more;
}

/* Where ids are dense, trying each in turn spares a walk over all of a large looper for each page.
 * Returns whether that has made a page. */
static bool list_by_trying(struct selection *selection, const struct looper *looper)
{
    const struct selector *selector = &selection->cursor.selector;
    struct broker *broker = looper->broker;
    uint64_t id = selection->options.from;

    if (selector->id || looper->counts.messages < TRIES_MAX)
        return false;
    for (size_t i = 0; i < TRIES_MAX && !is_overfull(&selection->messages); i++) {
        const struct message *message = message_find(looper, ++id);
        if (message && is_scanned(selection, message) && selector_matches(selector, message, true))
            shortlist_offer(&selection->messages, message);
        broker->work++;
    }
    if (!selection->messages.count && !selection->messages.more)
        return false;
    selection->result.next = id;
    selection->result.more = id < broker->next_id;
    return true;
}

/* Whether there is nothing to walk: a dump of all may do with a survey. */
static bool is_done_at_once(struct selection *selection, struct looper *looper)
{
    const struct selector *selector = &selection->cursor.selector;

    if (selection->options.action == SELECT_VALUES) {
        list_values(selection, looper);
        return true;
    }
    /* Its exit would drop what was put off. */
    if (selection->options.action == SELECT_MOVE && looper->quitting &&
        new_when(selection) > selection->broker->now_ns) {
        selection->result.error = -ESHUTDOWN;
        return true;
    }
    if (selection->options.action == SELECT_SCAN)
        return list_by_trying(selection, looper);
    if (wants_dead(selection))
        return !looper->counts.copies[COPY_DEAD];
    return selection->options.action == SELECT_DUMP && !selector->id && !selector->has_what &&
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
    struct selection *selection = /* glibc's calloc() is several times slower */
        malloc(sizeof(*selection) + selector->pattern.size + selector->tag.size +
               selector->key.size + selector->group.size);

    if (!selection)
        return NULL;
    *selection = (struct selection){
        .options = *options,
        .broker = broker,
        .looper_id = looper ? looper->id : 0,
        .cursor = {
            .selector = *selector,
            .freezes = action == SELECT_REMOVE || action == SELECT_MOVE || action == SELECT_TRIM,
            .may_queue = action == SELECT_REMOVE || action == SELECT_MOVE,
            /* A newer one may be the successor of a repeat or a key that was there all along. */
            .sees_newer = action == SELECT_HAS,
            .seeks_values = action == SELECT_HAS || action == SELECT_REMOVE,
        },
    };
    keep_texts(&selection->cursor.selector, selection->text);

    if (lists(action) && (shortlist_init(&selection->messages, options->limit) < 0 ||
                          shortlist_init(&selection->copies, options->limit) < 0)) {
        selection_free(selection);
        return NULL;
    }
    selection->messages.by_id = action == SELECT_SCAN || action == SELECT_VALUES;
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

bool selection_picks(const struct selection *selection, const struct message *message)
{
    const struct selector *selector = &selection->cursor.selector;

    selection->broker->work++;
    return (!selector->id || selector->id == message->id) &&
           selector_matches(selector, message, true);
}

const struct message *selection_next_message(struct selection *selection)
{
    while (selection->result.looper && selection->messages_read < selection->messages.count) {
        const struct message *message =
            message_find(selection->result.looper,
                         selection->messages.entries[selection->messages_read++].message_id);
        if (message && (message->place != PLACE_OUT || selection->messages.by_id))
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
