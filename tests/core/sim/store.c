/* A store in memory, which knows only what the core has told it; and restarting from that. */
#include "core/sim/world.h"
#include "faults/fault.h"
#include "store/boot.h"

uint64_t store_fingerprint(const struct message *message)
{
    uint64_t sum = hash_bytes(message_body(message), message->uid);

    sum = hash_mix(sum + (message->state & MESSAGE_PENDING) + (message->place == PLACE_OUT) +
                   (message->state & MESSAGE_VALUE));
    sum = hash_mix(sum + (uint64_t)message->due_ns);
    for (const struct copy *copy = NULL; (copy = copy_next(message, copy));) {
        const unsigned marks = (copy->state == COPY_DEAD) + 2U * (copy->removed || copy->replaced) +
                               4U * copy->retried;
        sum = hash_mix(sum + (copy->group->handle.id << 32 | copy->attempts << 3 | marks));
    }
    return sum;
}

struct record *store_find(struct world *world, uint64_t id)
{
    for (size_t i = 0; i < world->record_count; i++)
        if (world->records[i].id == id)
            return &world->records[i];
    return NULL;
}

static void delete_record(struct world *world, struct record *record)
{
    buffer_deinit(&record->draft.bytes);
    buffer_deinit(&record->progress.bytes);
    *record = world->records[--world->record_count];
}

/* @message is NULL for a memo. */
static void follow(struct world *world, const struct looper *looper, const struct draft *draft,
                   const struct message *message, enum change change)
{
    struct record *record = store_find(world, draft->id);
    const bool faults = fault.active;

    REQUIRE(record || change == CHANGE_MADE || !message);
    REQUIRE(world->record_count < RECORDS_MAX);
    if (!record)
        *(record = &world->records[world->record_count++]) = (struct record){ .id = draft->id };
    fault.active = false;
    if (change == CHANGE_MADE) {
        buffer_truncate(&record->draft.bytes, 0);
        record_pack_message(&record->draft, draft, looper_id(looper));
    }
    if (change == CHANGE_ENDED) {
        delete_record(world, record);
    } else if (message) {
        const struct progress_view progress = message_progress(message);
        buffer_truncate(&record->progress.bytes, 0);
        record_pack_progress(&record->progress, &progress, message);
        record->fingerprint = store_fingerprint(message);
    }
    fault.active = faults;
}

void store_message(struct broker *broker, const struct message *message, enum change change)
{
    struct world *world = broker_owner(broker);
    struct draft draft;

    message_draft(message, &draft);
    world->durable_changes++;
    follow(world, message_looper(message), &draft, message, change);
}

void store_memo(struct broker *broker, const struct looper *looper, const struct memo *memo,
                enum change change)
{
    struct draft draft;

    memo_draft(memo, &draft);
    follow(broker_owner(broker), looper, &draft, NULL, change);
}

/* All that is @durable, or all else. */
static void store_all(struct broker *broker, bool durable)
{
    CLEANUP(freep) const struct message **messages = broker_list_messages(broker, durable);

    REQUIRE(messages);
    for (size_t i = 0; messages[i]; i++)
        store_message(broker, messages[i], CHANGE_MADE);
    for (const struct looper *looper = NULL; (looper = looper_next(broker, looper));)
        for (const struct memo *memo = NULL; (memo = memo_next(looper, memo));)
            if (memo->durable == durable)
                store_memo(broker, looper, memo, CHANGE_MADE);
}

static void load_looper(struct broker *broker, const struct looper *old, bool crashed)
{
    const struct looper_view looper = looper_view(old);

    REQUIRE(restore_looper(broker, &looper) == 0);
    for (const struct group *group = NULL; (group = group_next(old, group));) {
        struct group_view view = group_view(group);
        view.starts.size = crashed ? 0 : view.starts.size;
        REQUIRE(restore_group(broker, &view) == 0);
    }
    for (const struct handle *barrier = NULL;
         (barrier = handle_next(old, HANDLE_BARRIER, barrier));) {
        const struct handle_view view = handle_view(barrier);
        REQUIRE(!view.detached || restore_barrier(broker, looper.name, &view) == 0);
    }
}

/* After a reboot its delay follows the wall clock of its @anchor, which may be NULL. */
static void load_message(struct broker *broker, const struct record *record,
                         const struct boot *anchor)
{
    struct unpacker draft = { .rest = buffer_span(&record->draft.bytes) };
    struct unpacker progress = { .rest = buffer_span(&record->progress.bytes) };
    CLEANUP(buffer_deinit) struct buffer copies = { 0 };
    struct saved_message saved;

    REQUIRE(record_unpack_message(&draft, record->id, &saved) == 0);
    REQUIRE(!progress.rest.size || record_unpack_progress(&progress, &saved, &copies) == 0);
    if (anchor && !(saved.draft.flags & MESSAGE_AT) &&
        terms_number(&saved.draft.terms, TERM_ON_CLOSE) != ON_CLOSE_POST)
        boot_convert(&saved, anchor, &(struct boot){ 0 }, 0);
    REQUIRE(restore_message(broker, &saved) >= 0);
}

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return a->id < b->id ? -1 : 1;
}

/* As the daemon does. The records are then written anew, so that each has one anchor at most. */
static void load(struct world *world, const struct broker *old, const struct boot *anchor,
                 bool crashed)
{
    for (const struct looper *looper = NULL; (looper = looper_next(old, looper));)
        load_looper(world->broker, looper, crashed);
    qsort(world->records, world->record_count, sizeof(*world->records), compare_records);
    for (size_t i = 0; i < world->record_count; i++)
        load_message(world->broker, &world->records[i], anchor);
    restore_ids(world->broker, old->next_id);
    while (world->record_count)
        delete_record(world, world->records);
    store_all(world->broker, true);
}

static void stop_cleanly(struct world *world)
{
    broker_stop(world->broker);
    world->model.stopping = true;
    EACH(client, world->model.clients) {
        op_close(&(struct actor){ .world = world, .client = client });
        call_end(world);
    }
    store_all(world->broker, false);
}

/* The slot of a copy with no attempt is stored by the settings that its group had then. */
static void observe_slots(struct m_looper *looper)
{
    EACH_MESSAGE(message, looper)
        EACH(copy, message->copies) {
            const struct copy *core =
                core_copy(message_find(looper->core, message->id), copy->group);
            if (core && !copy->attempts &&
                (copy->group->reordered || !copy->group->settings.max_per_topic))
                copy->under_way &= core->started;
        }
}

void op_restart(const struct actor *actor)
{
    struct world *world = actor->world;
    struct model *model = &world->model;

    if (!uses(world, FEATURE_RESTARTS, 1))
        return;
    const bool crashed = sometimes(world, 2), rebooted = sometimes(world, 3);
    const struct boot boot = { .last_ns = model->now_ns, .wall_offset_ns = model->wall_offset_ns };
    const bool carried = rebooted && boot_is_dated(&boot);

    fault.active = false;
    selections_finish(world);
    call_end(world);
    if (!crashed)
        stop_cleanly(world);

    struct run old = run_of(world);
    restart_model(model, crashed, carried);
    model->now_ns += pick_duration(world);
    run_begin(world);
    world->host = host_callbacks(true);
    load(world, old.broker, carried ? &boot : NULL, crashed);
    run_end(world, &old);
    run_audit(world);
    if (rebooted) {
        const int64_t offset_ns = pick_wall_offset(world);
        restore_clocks(world->broker, boot.last_ns, boot.wall_offset_ns);
        broker_step_wall(world->broker, model->now_ns, offset_ns);
        timing_set_wall(model, offset_ns);
    }
    timing_fix_ats(model, false);
    EACH(looper, model->loopers)
        observe_slots(looper);
    call_end(world);

    restore_post_wills(world->broker);
    EACH(looper, model->loopers)
        posting_execute_wills(looper, NULL);
    world->tally->sights[crashed ? SAW_CRASH : SAW_CLEAN_STOP]++;
    world->tally->sights[SAW_REBOOT] += carried;
    fault.active = true;
}
