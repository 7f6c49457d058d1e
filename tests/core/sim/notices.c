/* Matches what clients were told with what the model owes them. */
#include "core/sim/world.h"
#include "faults/fault.h"

static bool is_same(const struct m_notice *owed, const struct m_notice *given)
{
    /* A reason that there was no memory for is the one thing that may be lost. */
    const bool excused =
        fault.failed && given->kind == NOTICE_DONE && given->outcome == OUTCOME_DEAD;

    return owed->client == given->client && owed->kind == given->kind && owed->id == given->id &&
           owed->count == given->count && owed->looper_id == given->looper_id &&
           owed->outcome == given->outcome && (excused || strcmp(owed->text, given->text) == 0);
}

static bool take_owed(struct world *world, const struct m_notice *notice)
{
    struct model *model = &world->model;

    for (size_t i = 0; i < model->owed_count; i++) {
        if (is_same(&model->owed[i], notice)) {
            model->owed[i] = model->owed[--model->owed_count];
            world->tally->outcomes[notice->outcome] += notice->kind == NOTICE_DONE;
            return true;
        }
    }
    return false;
}

/* The notices that tell of a state, rather than of a change. */
static bool take_report(struct m_looper *looper, const struct m_notice *notice)
{
    const unsigned bit = client_bit(looper->model, notice->client);
    struct m_handle *barrier = ask_handle(looper, HANDLE_BARRIER, notice->id);
    struct m_handle *idler = ask_handle(looper, HANDLE_IDLER, notice->id);

    if (notice->kind == NOTICE_REACHED && barrier) {
        REQUIRE(barrier->client == notice->client && barrier->notify && !barrier->reached);
        REQUIRE(ask_reached(looper, barrier));
        barrier->reached = true;
    } else if (notice->kind == NOTICE_IDLE && idler) {
        REQUIRE(idler->client == notice->client && idler->may_fire);
        idler->may_fire = idler->must_fire = idler->eager = false;
        idler->used = idler->keep;
    } else if (notice->kind == NOTICE_PAUSED && notice->looper_id == looper->id) {
        REQUIRE(looper->unannounced & bit && !ask_leases(looper, NULL));
        looper->unannounced &= ~bit;
    } else {
        return false;
    }
    return true;
}

void observe_notices(struct world *world, bool reports)
{
    for (size_t i = 0; i < world->notice_count; i++) {
        struct m_notice *notice = &world->notices[i];
        if (!notice->client || !notice->client->used)
            continue;
        bool taken = !reports && take_owed(world, notice);
        EACH(looper, world->model.loopers)
            taken = taken || (reports && take_report(looper, notice));
        REQUIRE(taken || reports);
        if (taken)
            notice->client = NULL;
    }
}
