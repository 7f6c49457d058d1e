#include "core/sim/model/model.h"

void model_retire(struct m_handle *member)
{
    member->retired = true;
    member->used = member->leased > 0;
}

/* The message of its oldest lease, or NULL. */
static struct m_message *first_leased(struct m_looper *looper, const struct m_handle *member)
{
    const ptrdiff_t slot = member->group - looper->groups;
    struct m_message *first = NULL;

    EACH_MESSAGE(message, looper) {
        const struct m_copy *copy = &message->copies[slot];
        if (copy->used && copy->leased && copy->member == member &&
            (!first || copy->lease_id < first->copies[slot].lease_id))
            first = message;
    }
    return first;
}

void model_dismiss(struct m_looper *looper, struct m_handle *member, bool fail)
{
    const enum nack_kind kind = looper->model->stopping ? NACK_RELEASE : NACK_DELAY;

    if (looper->model->defers && !looper->model->stopping) {
        member->departed = true;
        member->client = NULL;
        model_retire(member);
        return;
    }
    for (struct m_message *message; (message = first_leased(looper, member));) {
        struct m_copy *copy = &message->copies[member->group - looper->groups];
        if (fail)
            model_fail(looper, message, copy, kind, 0, "the worker's connection closed");
        else
            model_drop_copy(looper, message, copy, OUTCOME_DROPPED, NULL);
    }
    member->used = false;
}

void model_lift(struct m_looper *looper, struct m_handle *barrier, const char *reason)
{
    if (reason && barrier->notify && barrier->client)
        model_owe(looper->model,
                  (struct m_notice){
                      .client = barrier->client, .kind = NOTICE_LIFTED, .id = barrier->id },
                  reason);
    looper->model->traces[TRACE_UNBARRIER] += looper->used;
    barrier->used = false;
}

void model_end(struct m_handle *handle)
{
    REQUIRE(handle->missed == 0);
    REQUIRE(handle->released == (handle->kind == HANDLE_WATCH));
    handle->used = false;
}

void model_configure(struct m_looper *looper)
{
    struct looper_settings *own = &looper->own_settings;

    own->paused = looper->settings.paused;
    own->quit_allowed = true;
    for (size_t row = 0; row < ARRAY_LEN(own->by_row); row++)
        looper->settings.by_row[row] =
            own->by_row[row] ? own->by_row[row] : looper->model->defaults.by_row[row];
}

void model_exit(struct m_looper *looper)
{
    struct model *model = looper->model;
    unsigned told = looper->holds | looper->witnesses | looper->testators | looper->tied;

    looper->used = false;
    looper->quit_dropped += ask_messages(looper);
    EACH_MESSAGE(message, looper)
        model_finish(looper, message);
    EACH(handle, looper->handles) {
        told |= handle->client ? client_bit(model, handle->client) : 0;
        if (handle->kind == HANDLE_BARRIER)
            model_lift(looper, handle, "quit");
        else
            model_end(handle);
    }
    EACH(client, model->clients)
        if (told & client_bit(model, client))
            model_owe(model,
                      (struct m_notice){ .client = client,
                                         .kind = NOTICE_QUIT,
                                         .count = looper->quit_dropped,
                                         .looper_id = looper->id },
                      NULL);
    model->traces[TRACE_QUIT]++;
}

static struct m_handle *first_member(struct m_looper *looper, const struct m_client *client)
{
    struct m_handle *first = NULL;

    EACH(handle, looper->handles)
        if (handle->client == client && handle->kind == HANDLE_MEMBER &&
            (!first || handle->id < first->id))
            first = handle;
    return first;
}

void model_end_input(struct model *model, struct m_client *client)
{
    client->input_ended = true;
    EACH(looper, model->loopers) {
        posting_execute_wills(looper, client);
        for (struct m_handle *member; (member = first_member(looper, client));)
            model_dismiss(looper, member, true);
    }
}

static void leave_looper(struct m_looper *looper, const struct m_client *client)
{
    const unsigned others = ~client_bit(looper->model, client);

    looper->holds &= others;
    looper->unannounced &= others;
    looper->witnesses &= others;
    EACH_MESSAGE(message, looper)
        message->waiters &= others;
    posting_cut_ties(looper, client);
    EACH(handle, looper->handles) {
        if (handle->client != client)
            continue;
        if (handle->detached)
            handle->client = NULL;
        else if (handle->kind == HANDLE_BARRIER)
            model_lift(looper, handle, NULL);
        else
            model_end(handle);
    }
}

void model_close(struct model *model, struct m_client *client)
{
    size_t kept = 0;

    model_end_input(model, client);
    EACH(looper, model->loopers)
        leave_looper(looper, client);
    for (size_t i = 0; i < model->owed_count; i++)
        if (model->owed[i].client != client)
            model->owed[kept++] = model->owed[i];
    model->owed_count = kept;
    client->used = false;
}
