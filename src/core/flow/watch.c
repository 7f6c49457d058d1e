#include "core/flow/watch.h"

#include <errno.h>

#include "core/life/lifecycle.h"
#include "core/routing/position.h"

#define WATCH_TERMS (TERM_BIT(TERM_WATCH) | TERM_BIT(TERM_WATCH_SEQ) | TERM_BIT(TERM_WATCH_EVENTS))

static void watch_end(struct handle *handle)
{
    handle_broker(handle)->host->watch_ended(handle_broker(handle), handle);
    looper_disarm(handle->looper, &watch_of(handle)->firing);
    handle_free(handle);
}

static const struct handle_type watch_type = { .kind = HANDLE_WATCH, .end = watch_end };

int watch_new(struct handle **out, struct looper *looper, struct client *client,
              const struct watch_options *options)
{
    size_t text_size = options->to.size + options->body.size;
    size_t message_size =
        draft_bytes(&(struct draft){ .body = options->body, .terms.given = WATCH_TERMS });

    if (looper->quitting)
        return -ESHUTDOWN;
    int r = looper_admit(looper, 1, message_size);
    if (r < 0)
        return r;
    struct watch *watch =
        handle_new(&watch_type, client, looper, sizeof(*watch) + text_size, message_size, &r);
    if (!watch)
        return r;

    watch->handle.detached = options->detach;
    watch->fd = -1;
    watch->events = options->events;
    watch->armed = true;
    watch->to_size = options->to.size;
    watch->body_size = options->body.size;
    span_copy(span_copy(watch->text, options->to), options->body);
    *out = &watch->handle;
    return 0;
}

void watch_set_fd(struct handle *handle, int fd)
{
    watch_of(handle)->fd = fd;
}

static void withdraw(const struct watch *watch, enum outcome outcome)
{
    struct message *message = message_find(watch->handle.looper, watch->message_id);

    if (message)
        message_withdraw(message, outcome);
}

static int post(struct watch *watch)
{
    struct looper *looper = watch->handle.looper;
    struct draft draft = {
        .id = looper->broker->next_id++,
        .to = watch_address(watch),
        .body = { watch->text + watch->to_size, watch->body_size },
        .uid = watch->handle.account->uid,
        .flags = MESSAGE_FRONT | (looper->settings.is_volatile ? MESSAGE_VOLATILE : 0) |
                 (looper->settings.durable ? MESSAGE_DURABLE : 0),
        .due_ns = looper->broker->now_ns,
    };
    struct message *message;

    terms_set(&draft.terms, TERM_TTL, looper->settings.ttl_ns);
    terms_set(&draft.terms, TERM_WATCH, (int64_t)watch->handle.id);
    terms_set(&draft.terms, TERM_WATCH_SEQ, (int64_t)watch->seq);
    terms_set(&draft.terms, TERM_WATCH_EVENTS, watch->fired_events);
    int r = message_prepare(&message, looper, NULL, &draft);
    if (r < 0)
        return r;
    /* One that was rearmed before its message went out must not pile them up. */
    withdraw(watch, OUTCOME_REPLACED);
    message_admit(message);
    watch->message_id = draft.id;
    return 0;
}

static int fire(struct timer *timer)
{
    struct watch *watch = CONTAINER_OF(timer, struct watch, firing);

    int r = watch->handle.looper->quitting ? 0 : post(watch);
    if (r < 0)
        return r;
    looper_disarm(watch->handle.looper, timer);
    if (watch->handle.detached)
        watch_end(&watch->handle);
    return 0;
}

/* Through a timer, so that it is tried again if there is no memory. */
void watch_fire(struct handle *handle, unsigned events)
{
    struct watch *watch = watch_of(handle);
    struct looper *looper = watch->handle.looper;

    watch->armed = false;
    watch->fired_events = events;
    looper_arm(looper, &watch->firing, looper->broker->now_ns, fire);
}

void watch_rearm(struct handle *handle, unsigned events)
{
    struct watch *watch = watch_of(handle);

    looper_disarm(watch->handle.looper, &watch->firing);
    watch->events = events;
    watch->armed = true;
    watch->seq++;
}

void watch_cancel(struct handle *handle)
{
    withdraw(watch_of(handle), OUTCOME_REMOVED);
    watch_end(handle);
}
