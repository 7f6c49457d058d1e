/* Selections, a message at a time, with anything else happening in between. */
#include <stdio.h>

#include "core/quit.h"
#include "core/sim/world.h"

static unsigned selection_bit(const struct world *world, const struct m_selection *selection)
{
    return 1U << (selection - world->selections);
}

static bool freezes(enum select_action action)
{
    return action == SELECT_REMOVE || action == SELECT_TRIM;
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
    return ask_matches(selector->pattern.data, message->to) &&
           (!selector->id || selector->id == message->id) &&
           (!selector->has_what || selector->what == message->what) &&
           (!selector->has_uid || selector->uid == message->uid) &&
           allows(selector->tag, message->tag) && allows(selector->key, message->key);
}

static void offer(struct offers *offers, struct m_looper *looper, const struct m_message *message,
                  uint64_t group_id)
{
    offers->entries[offers->count++] =
        (struct shortlist_entry){ ask_order(looper, message), message->id, group_id };
}

static int compare_entries(const void *left, const void *right)
{
    const struct shortlist_entry *a = left, *b = right;

    if (a->message_id == b->message_id)
        return a->group_id < b->group_id ? -1 : 1;
    return rank_before(a->rank, b->rank) ? -1 : 1;
}

static void compare_shortlist(struct shortlist *list, struct offers *offers)
{
    shortlist_finish(list);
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
    const enum select_action action = selection->core.action;

    if (copy->dead != wants_dead(action) || copy->group->ended ||
        !allows(selection->core.selector.group, copy->group->name))
        return;
    selection->count++;
    if (action == SELECT_RETRY) {
        message->row = message->finished ? ++selection->looper->model->seq : message->row;
        copy->dead = copy->overtaken = message->finished = false;
        copy->retried = true;
        copy->attempts = 0;
        copy->until_ns = 0;
    } else if (action == SELECT_PURGE) {
        selection->durable |= (message->flags & MESSAGE_DURABLE) != 0;
        model_drop_copy(selection->looper, message, copy, OUTCOME_DEAD, NULL);
    } else {
        offer(&selection->offered_copies, selection->looper, message, copy->group->id);
    }
}

static void remove_message(struct m_selection *selection, struct m_message *message,
                           enum outcome outcome)
{
    EACH(copy, message->copies)
    {
        copy->removed |= copy->leased;
        selection->leased += copy->leased;
    }
    selection->count += ask_withdrawable(message);
    selection->durable |= message->flags & MESSAGE_DURABLE && !message->finished;
    model_withdraw(selection->looper, message, outcome);
}

static void visit(struct m_selection *selection, struct m_message *message)
{
    const enum select_action action = selection->core.action;
    struct m_looper *looper = selection->looper;

    if (action == SELECT_HAS) {
        selection->count |= ask_withdrawable(message);
    } else if (action == SELECT_REMOVE) {
        remove_message(selection, message, OUTCOME_REMOVED);
    } else if (action == SELECT_TRIM) {
        if (ask_order(looper, message).time > selection->start_ns) {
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
    selection->looper->frozen -= selection->used && freezes(selection->core.action);
    shortlist_deinit(&selection->messages);
    shortlist_deinit(&selection->copies);
    selection->used = false;
}

static void conclude(struct world *world, struct m_selection *selection)
{
    const struct selection *core = &selection->core;

    REQUIRE(core->count == selection->count && core->leased == selection->leased);
    REQUIRE(core->durable == selection->durable);
    if (selection->exhaustive && !(core->action == SELECT_HAS && core->count))
        EACH_MESSAGE(message, selection->looper)
    REQUIRE(!(message->unvisited & selection_bit(world, selection)) ||
            !is_selected(&core->selector, message));
    compare_shortlist(&selection->messages, &selection->offered_messages);
    compare_shortlist(&selection->copies, &selection->offered_copies);
    forget(selection);
}

/* The order of the visits is the core's to choose, but each message gets exactly one. */
static void slice(struct world *world, struct m_selection *selection)
{
    const unsigned bit = selection_bit(world, selection);
    const struct message *next = selection->core.next;
    struct m_message *message = next ? ask_message(selection->looper, next->id) : NULL;

    REQUIRE(!next == !message);
    bool over = selection_run(&selection->core, 1);
    if (message && (message->unvisited & bit || selection->core.action == SELECT_HAS)) {
        message->unvisited &= ~bit;
        if (is_selected(&selection->core.selector, message))
            visit(selection, message);
    }
    if (over)
        conclude(world, selection);
}

/* Returns one that is ready for its action and selector, or NULL. */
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
    selection->core.action = SELECT_DUMP;
    selection->core.messages = &selection->messages;
    selection->core.copies = &selection->copies;
    snprintf(selection->pattern, sizeof(selection->pattern), "%s/**", actor->looper->name);
    selection->core.selector.pattern = span_of(selection->pattern);
    if (call_accepted(world, shortlist_init(&selection->messages, limit)) &&
        call_accepted(world, shortlist_init(&selection->copies, limit)))
        return selection;
    forget(selection);
    return NULL;
}

static void start(struct world *world, struct m_selection *selection)
{
    struct m_looper *looper = selection->looper;

    selection_start(&selection->core, looper->core);
    if (selection->core.queued) { /* the looper is owed its turn first */
        REQUIRE(selection->core.action == SELECT_REMOVE && looper->core->arrears);
        REQUIRE(looper->frozen || list_is_linked(&looper->core->runnable));
        selection_stop(&selection->core);
        forget(selection);
        return;
    }
    selection->used = true;
    /* One for dead copies need not look further if there were none when it began. */
    selection->exhaustive = !wants_dead(selection->core.action) || looper->core->copies[COPY_DEAD];
    looper->frozen += freezes(selection->core.action);
    EACH_MESSAGE(message, looper)
    message->unvisited |= selection_bit(world, selection);
    const bool whole = roll(world, 2);
    while (selection->used && (whole || !selection->core.next))
        slice(world, selection);
}

static void pick_selector(const struct actor *actor, struct m_selection *selection)
{
    struct selector *selector = &selection->core.selector;
    struct world *world = actor->world;

    pick_pattern(actor, selection->pattern);
    selector->pattern = span_of(selection->pattern);
    selector->id = roll(world, 8) == 1 ? world->newest_id - roll(world, 8) : 0;
    selector->has_what = roll(world, 4) == 1;
    selector->what = (int32_t)roll(world, 3) - 1;
    selector->has_uid = roll(world, 8) == 1;
    selector->uid = actor->client->uid;
    selector->tag = span_of(roll(world, 6) == 1 ? PICK(world, sim_tags) : NULL);
    selector->key = span_of(roll(world, 3) == 1 ? PICK(world, sim_keys) : NULL);
    if (wants_dead(selection->core.action) && roll(world, 3) == 1)
        selector->group = span_of(PICK(world, sim_groups));

    /* Take away the very message that another selection has got to. */
    EACH(other, world->selections)
    {
        if (other->looper == actor->looper && other->core.next && roll(world, 4)) {
            snprintf(selection->pattern, sizeof(selection->pattern), "%s/**", actor->looper->name);
            *selector =
                (struct selector){ span_of(selection->pattern), .id = other->core.next->id };
            selection->core.action = SELECT_REMOVE;
        }
    }
}

void op_select(const struct actor *actor)
{
    static const enum select_action actions[] = { SELECT_HAS,   SELECT_REMOVE, SELECT_REMOVE,
                                                  SELECT_RETRY, SELECT_RETRY,  SELECT_PURGE,
                                                  SELECT_DEAD,  SELECT_DUMP };
    struct m_selection *selection = prepare(actor);

    if (!selection)
        return;
    selection->core.action = PICK(actor->world, actions);
    pick_selector(actor, selection);
    start(actor->world, selection);
}

void op_quit_safely(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;
    struct m_selection *selection = prepare(actor);

    if (!selection)
        return;
    if (!call_accepted(actor->world, quit_witness(looper->core, &actor->client->core))) {
        forget(selection);
        return;
    }
    quit_safely(looper->core);
    looper->witnesses |= client_bit(looper->model, actor->client);
    looper->quitting = true;
    selection->core.action = SELECT_TRIM;
    start(actor->world, selection);
}

void op_survey(const struct actor *actor)
{
    struct m_selection *selection = prepare(actor);

    if (!selection)
        return;
    REQUIRE(shortlist_survey(&selection->messages, &selection->copies, actor->looper->core));
    EACH_MESSAGE(message, actor->looper)
    visit(selection, message);
    compare_shortlist(&selection->messages, &selection->offered_messages);
    compare_shortlist(&selection->copies, &selection->offered_copies);
    const struct copy *copy = NULL;
    for (size_t i = 0; i < selection->copies.count; i++) {
        const struct shortlist_entry *entry = &selection->copies.entries[i];
        copy = shortlist_find_copy(actor->looper->core, entry, copy);
        REQUIRE(copy && copy->message->id == entry->message_id &&
                copy->group->handle.id == entry->group_id);
    }
    forget(selection);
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

    if (!selection->used || selection->core.action == SELECT_TRIM)
        return;
    selection_stop(&selection->core);
    forget(selection);
}

void selections_unfreeze(struct world *world)
{
    EACH(selection, world->selections)
    while (selection->used && freezes(selection->core.action))
        slice(world, selection);
}

void selections_sweep(struct world *world)
{
    EACH(selection, world->selections)
    {
        if (!selection->looper->used) {
            REQUIRE(selection_run(&selection->core, 1));
            forget(selection);
        }
    }
}
