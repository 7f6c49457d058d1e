/* Selections, a message at a time, with anything else happening in between. */
#include <stdio.h>

#include "core/sim/world.h"
#include "faults/fault.h"

static unsigned selection_bit(const struct world *world, const struct m_selection *selection)
{
    return 1U << (selection - world->selections);
}

static bool freezes(enum select_action action)
{
    return action == SELECT_REMOVE || action == SELECT_MOVE || action == SELECT_TRIM;
}

static bool wants_dead(enum select_action action)
{
    return action == SELECT_RETRY || action == SELECT_PURGE || action == SELECT_DEAD;
}

static bool allows(struct span wanted, const char *value)
{
    return !wanted.size || span_equal(wanted, span_of(value));
}

static bool is_selected(const struct selector *selector, const struct m_message *message)
{
    return ask_matches(selector->pattern.data, message->post.to) &&
           (!selector->id || selector->id == message->id) &&
           (!selector->has_what || selector->what == message->post.what) &&
           (!selector->has_uid || selector->uid == message->post.uid) &&
           allows(selector->tag, message->post.tag) && allows(selector->key, message->post.key);
}

static void offer(struct offers *offers, struct m_looper *looper, const struct m_message *message,
                  uint64_t group_id)
{
    offers->entries[offers->count++] =
        (struct shortlist_entry){ ask_order(looper, message), message->id, group_id };
}

static void offer_by_id(struct m_selection *selection, const struct m_message *message)
{
    struct offers *offers = &selection->offered_messages;

    if (message->id > selection->options.from)
        offers->entries[offers->count++] =
            (struct shortlist_entry){ { 0, message->id }, message->id, 0 };
}

static int compare_entries(const void *left, const void *right)
{
    const struct shortlist_entry *a = left, *b = right;

    if (a->message_id == b->message_id)
        return a->group_id < b->group_id ? -1 : 1;
    return rank_before(a->rank, b->rank) ? -1 : 1;
}

static void compare_shortlist(const struct shortlist *list, struct offers *offers)
{
    qsort(offers->entries, offers->count, sizeof(*offers->entries), compare_entries);
    REQUIRE(list->count == MIN(offers->count, list->limit));
    REQUIRE(list->more == (offers->count > list->limit));
    for (size_t i = 0; i < list->count; i++)
        REQUIRE(list->entries[i].message_id == offers->entries[i].message_id &&
                list->entries[i].group_id == offers->entries[i].group_id);
}

static void visit_copy(struct m_selection *selection, struct m_message *message,
                       struct m_copy *copy)
{
    const enum select_action action = selection->options.action;

    if (copy->dead != wants_dead(action) || copy->group->ended ||
        !allows(selection->options.selector.group, copy->group->name))
        return;
    selection->count++;
    if (action == SELECT_RETRY) {
        model_retry(selection->looper, message, copy);
    } else if (action == SELECT_PURGE) {
        selection->looper->model->traces[TRACE_PURGE]++;
        selection->durable |= (message->post.flags & MESSAGE_DURABLE) != 0;
        model_drop_copy(selection->looper, message, copy, OUTCOME_DEAD, NULL);
    } else {
        offer(&selection->offered_copies, selection->looper, message, copy->group->id);
    }
}

static void remove_message(struct m_selection *selection, struct m_message *message,
                           enum outcome outcome)
{
    const bool found = ask_withdrawable(message), durable = message->post.flags & MESSAGE_DURABLE;
    const unsigned leased =
        model_remove(selection->looper, message, outcome, selection->options.interrupt);

    selection->count += found;
    selection->leased += leased;
    selection->durable |= (found || leased) && durable;
}

static void move_message(struct m_selection *selection, struct m_message *message)
{
    int *error = &selection->core->result.error;

    if (*error) { /* it stays as it is */
        REQUIRE(*error == -ENOMEM ? fault.failed : selection->looper->model->tight);
        *error = 0;
    } else if (timing_reschedule(selection->looper, message, selection->options.timing,
                                 selection->options.time_ns)) {
        selection->count++;
        selection->durable |= (message->post.flags & MESSAGE_DURABLE) != 0;
    }
}

/* A will is discarded, now or at the exit. */
static bool is_trimmed(const struct m_selection *selection, const struct m_message *message)
{
    if (message->is_will)
        return !message_find(selection->looper->core, message->id);
    return ask_order(selection->looper, message).time > selection->start_ns;
}

static void visit(struct m_selection *selection, struct m_message *message)
{
    const enum select_action action = selection->options.action;
    struct m_looper *looper = selection->looper;

    if (action == SELECT_HAS) {
        selection->count |= ask_withdrawable(message);
    } else if (action == SELECT_REMOVE) {
        remove_message(selection, message, OUTCOME_REMOVED);
    } else if (action == SELECT_MOVE) {
        move_message(selection, message);
    } else if (action == SELECT_SCAN) {
        if (!message->finished || ask_has_copies(message))
            offer_by_id(selection, message);
    } else if (action == SELECT_VALUES) {
        if (message->is_value)
            offer_by_id(selection, message);
    } else if (action == SELECT_TRIM) {
        if (is_trimmed(selection, message)) {
            looper->quit_dropped++;
            remove_message(selection, message, OUTCOME_DROPPED);
        }
    } else {
        if (action == SELECT_DUMP && !message->out)
            offer(&selection->offered_messages, looper, message, 0);
        EACH(copy, message->copies)
            visit_copy(selection, message, copy);
    }
}

static void forget(struct m_selection *selection)
{
    selection->looper->frozen -= selection->used && freezes(selection->options.action);
    selection_free(selection->core);
    selection->used = false;
}

/* A selection by key need not find a message that has finished since it began, unless it is a value
 * to be removed. */
static bool is_missed(const struct world *world, const struct m_selection *selection,
                      const struct m_message *message)
{
    const struct selector *selector = &selection->options.selector;

    return message->unvisited & selection_bit(world, selection) && is_selected(selector, message) &&
           (!selector->key.size || message->row <= selection->start_seq ||
            (message->is_value && selection->options.action == SELECT_REMOVE));
}

static void conclude(struct world *world, struct m_selection *selection,
                     const struct select_result *result)
{
    const struct select_options *options = &selection->options;

    if (options->action == SELECT_REMOVE && options->selector.key.size)
        selection->durable |= unique_remove(selection->looper, &options->selector);
    REQUIRE(result->count == selection->count && result->leased == selection->leased);
    REQUIRE(result->durable == selection->durable);
    if (selection->exhaustive && !(options->action == SELECT_HAS && result->count))
        EACH_MESSAGE(message, selection->looper)
            REQUIRE(!is_missed(world, selection, message));
    compare_shortlist(&selection->core->messages, &selection->offered_messages);
    compare_shortlist(&selection->core->copies, &selection->offered_copies);
    forget(selection);
}

/* The order of the visits is the core's to choose, but each message gets exactly one. */
static void slice(struct world *world, struct m_selection *selection)
{
    const unsigned bit = selection_bit(world, selection);
    const struct cursor *cursor = &selection->core->cursor;
    const struct message *next = cursor->passed ? cursor->passed : cursor->next;
    struct m_message *message = next ? ask_message(selection->looper, next->id) : NULL;
    struct select_result result;

    REQUIRE(!next == !message);
    bool over = selection_run(selection->core, 1, &result);
    if (message && (message->unvisited & bit || selection->options.action == SELECT_HAS)) {
        message->unvisited &= ~bit;
        if (is_selected(&selection->options.selector, message))
            visit(selection, message);
    }
    if (message && message->used)
        observe_blocking(world, selection->looper, message);
    if (over)
        conclude(world, selection, &result);
}

/* Returns a dump of all, which is yet to be started; or NULL. */
static struct m_selection *prepare(const struct actor *actor)
{
    struct world *world = actor->world;
    struct m_selection *selection = world->selections;
    const size_t limit = roll(world, 8);

    while (selection->used)
        if (++selection == world->selections + SELECTIONS)
            return NULL;
    memset(selection, 0, offsetof(struct m_selection, offered_messages));
    selection->offered_messages.count = selection->offered_copies.count = 0;
    selection->looper = actor->looper;
    selection->start_ns = world->model.now_ns;
    selection->start_seq = world->model.seq;
    snprintf(selection->pattern, sizeof(selection->pattern), "%s/**", actor->looper->name);
    selection->options = (struct select_options){ .action = SELECT_DUMP,
                                                  .selector.pattern = span_of(selection->pattern),
                                                  .limit = limit };
    return selection;
}

/* A list that the core has made without a walk. */
static void conclude_survey(struct m_selection *selection)
{
    const struct shortlist *copies = &selection->core->copies;
    struct select_result result;

    REQUIRE(selection_run(selection->core, 1, &result));
    EACH_MESSAGE(message, selection->looper)
        if (is_selected(&selection->options.selector, message))
            visit(selection, message);
    compare_shortlist(&selection->core->messages, &selection->offered_messages);
    compare_shortlist(&selection->core->copies, &selection->offered_copies);
    for (size_t i = 0; i < copies->count; i++) {
        const struct copy *copy = selection_next_copy(selection->core);
        REQUIRE(copy && copy->message->id == copies->entries[i].message_id &&
                copy->group->handle.id == copies->entries[i].group_id);
    }
    forget(selection);
}

/* Returns whether it has. */
static bool make(struct world *world, struct m_selection *selection)
{
    EACH(group, selection->looper->groups)
        if (group->resorting && selection->options.action == SELECT_DUMP)
            return false; /* the host has it wait for chores */
    selection->core = selection_new(world->broker, &selection->options);
    return call_accepted(world, selection->core ? 0 : -ENOMEM);
}

static void start(struct world *world, struct m_selection *selection)
{
    const enum select_action action = selection->options.action;
    const struct cursor *cursor = &selection->core->cursor;
    struct m_looper *looper = selection->looper;

    if ((action == SELECT_DUMP || action == SELECT_VALUES) && !cursor->looper) {
        conclude_survey(selection);
        world->tally->sights[SAW_SURVEY]++;
        return;
    }
    if (action == SELECT_MOVE && looper->quitting &&
        selection->options.time_ns >
            (selection->options.timing == TIMING_AT ? wall_now(looper->model) : 0)) {
        REQUIRE(!cursor->looper && selection->core->result.error == -ESHUTDOWN);
        forget(selection);
        return;
    }
    if (cursor->queued) { /* the looper is owed its turn first */
        REQUIRE(freezes(action) && action != SELECT_TRIM && looper->core->finding.arrears);
        REQUIRE(looper->frozen || list_is_linked(&looper->core->runnable));
        forget(selection);
        return;
    }
    selection->used = true;
    /* One for dead copies need not look further if there were none when it began. */
    selection->exhaustive = !wants_dead(action) || looper->core->counts.copies[COPY_DEAD];
    looper->frozen += freezes(action);
    EACH_MESSAGE(message, looper)
        message->unvisited |= selection_bit(world, selection);
    const bool whole = roll(world, 2);
    while (selection->used && (whole || !cursor->next))
        slice(world, selection);
}

static void pick_selector(const struct actor *actor, struct m_selection *selection)
{
    struct selector *selector = &selection->options.selector;
    struct world *world = actor->world;

    pick_pattern(actor, selection->pattern);
    selector->pattern = span_of(selection->pattern);
    if (selection->options.action == SELECT_VALUES || uses(world, FEATURE_WORK, 2))
        return;
    selector->id = roll(world, 8) == 1 ? world->newest_id - roll(world, 8) : 0;
    selector->has_what = roll(world, 4) == 1;
    selector->what = (int32_t)roll(world, 3) - 1;
    selector->has_uid = roll(world, 8) == 1;
    selector->uid = actor->client->uid;
    selector->tag = span_of(roll(world, 6) == 1 ? PICK(world, sim_tags) : NULL);
    selector->key = span_of(roll(world, 3) == 1 ? PICK(world, sim_keys) : NULL);
    if (wants_dead(selection->options.action) && roll(world, 3) == 1)
        selector->group = span_of(PICK(world, sim_groups));

    /* Take away the very message that another selection has got to. */
    EACH(other, world->selections) {
        if (other->looper == actor->looper && other->core->cursor.next && roll(world, 4)) {
            snprintf(selection->pattern, sizeof(selection->pattern), "%s/**", actor->looper->name);
            *selector = (struct selector){ span_of(selection->pattern),
                                           .id = other->core->cursor.next->id };
            selection->options.action = SELECT_REMOVE;
        }
    }
}

void op_select(const struct actor *actor)
{
    static const enum select_action actions[] = { SELECT_HAS,   SELECT_REMOVE, SELECT_REMOVE,
                                                  SELECT_RETRY, SELECT_RETRY,  SELECT_PURGE,
                                                  SELECT_DEAD,  SELECT_DUMP,   SELECT_SCAN };
    struct m_selection *selection = prepare(actor);
    struct world *world = actor->world;

    if (!selection)
        return;
    struct select_options *options = &selection->options;
    options->action = uses(world, FEATURE_RESCHEDULE, 3) ? SELECT_MOVE
                      : uses(world, FEATURE_RETAIN, 8)   ? SELECT_VALUES
                                                         : PICK(world, actions);
    options->from = sometimes(world, 2) ? world->newest_id / 2 : 0;
    options->interrupt = sometimes(world, 2);
    options->timing = sometimes(world, 3) ? TIMING_AT : TIMING_DELAY;
    options->time_ns = pick_time(world, options->timing);
    pick_selector(actor, selection);
    if (make(actor->world, selection))
        start(actor->world, selection);
}

void op_quit_safely(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;
    struct m_selection *selection = prepare(actor);

    if (!selection)
        return;
    selection->options.action = SELECT_TRIM;
    if (!make(actor->world, selection))
        return;
    if (!call_accepted(actor->world, quit_witness(looper->core, actor->client->core))) {
        forget(selection);
        return;
    }
    quit_safely(looper->core);
    looper->witnesses |= client_bit(looper->model, actor->client);
    looper->quitting = true;
    start(actor->world, selection);
}

void op_survey(const struct actor *actor)
{
    struct m_selection *selection = prepare(actor);

    if (selection && make(actor->world, selection))
        start(actor->world, selection);
}

void op_slice(const struct actor *actor)
{
    struct m_selection *selection = &PICK(actor->world, actor->world->selections);

    for (unsigned count = 1 + roll(actor->world, 6); count && selection->used; count--)
        slice(actor->world, selection);
}

void op_abandon_selection(const struct actor *actor)
{
    struct m_selection *selection = &PICK(actor->world, actor->world->selections);

    if (!selection->used || selection->options.action == SELECT_TRIM)
        return;
    forget(selection);
}

void selections_unfreeze(struct world *world)
{
    EACH(selection, world->selections)
        while (selection->used && freezes(selection->options.action))
            slice(world, selection);
}

void selections_finish(struct world *world)
{
    EACH(selection, world->selections)
        while (selection->used)
            slice(world, selection);
}

void selections_sweep(struct world *world)
{
    EACH(selection, world->selections) {
        if (!selection->looper->used) {
            struct select_result result;
            REQUIRE(selection_run(selection->core, 1, &result) && !result.looper);
            forget(selection);
        }
    }
}
