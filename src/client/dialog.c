#include "client/dialog.h"

#include <stdio.h>

#include "client/reuse.h"

/* The least `max_line`. The daemon need not echo the id of a line that is too long, so a quiet
 * request that might be is sent as an ordinary one, and its good reply is dropped here. */
#define QUIET_LINE_MAX KIB
#define QUIET_START "{\"quiet\":true,\"id\":"
#define RENEWAL 0

struct pending {
    int64_t request;     /* or RENEWAL */
    struct claim *claim; /* or NULL */
    bool quiet;
};

void dialog_init(struct dialog *dialog, bool renews)
{
    *dialog = (struct dialog){ .renews = renews };
    claims_init(&dialog->claims);
}

void dialog_deinit(struct dialog *dialog)
{
    buffer_deinit(&dialog->pending);
    claims_deinit(&dialog->claims);
}

/* Queues the object @text, with @head in place of its opening brace. */
static int queue_pending(struct dialog *dialog, struct channel *channel, struct pending pending,
                         struct span head, struct span text, int fd)
{
    struct pending *slot = (void *)reuse_reserve(&dialog->pending, sizeof(*slot));
    int r = slot ? channel_queue(channel, head, span_skip(text, 1), fd) : -ENOMEM;
    if (r < 0)
        return r;
    *slot = pending;
    buffer_commit(&dialog->pending, (const char *)(slot + 1));
    return 0;
}

static COLD int queue_claim(struct dialog *dialog, struct channel *channel, struct pending pending,
                            int fd)
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };
    struct span head = pending.request == RENEWAL ? SPAN("{\"id\":0,") : SPAN("{");

    claim_write(pending.claim, &text);
    int r = text.failed ? -ENOMEM
                        : queue_pending(dialog, channel, pending, head, buffer_span(&text), fd);
    if (r == 0)
        claims_sent(&dialog->claims, pending.claim);
    return r;
}

static int queue_plain(struct dialog *dialog, struct channel *channel, struct pending pending,
                       const struct outgoing *outgoing)
{
    const struct span text = buffer_span(&outgoing->text);
    char head[sizeof(QUIET_START ",") + FORMAT_INT_MAX];

    if (!pending.quiet || text.size + sizeof(head) > QUIET_LINE_MAX)
        return queue_pending(dialog, channel, pending, SPAN("{"), text, outgoing->fd);
    char *end = span_copy(head, SPAN(QUIET_START));
    end = format_id(end, (uint64_t)pending.request, &dialog->last_id);
    *end++ = ',';
    return channel_queue(channel, span_between(head, end), span_skip(text, 1), outgoing->fd);
}

int64_t dialog_submit(struct dialog *dialog, struct channel *channel,
                      const struct outgoing *outgoing, bool quiet)
{
    struct pending pending = { .request = dialog->last_request + 1, .quiet = quiet };
    int r = 0;

    if (outgoing->op->claim != CLAIM_NONE)
        r = claims_add(&dialog->claims, outgoing, pending.request, &pending.claim);
    if (r == 0)
        r = pending.claim ? queue_claim(dialog, channel, pending, outgoing->fd)
                          : queue_plain(dialog, channel, pending, outgoing);
    if (r < 0) {
        claims_remove(&dialog->claims, pending.claim);
        return r;
    }
    return ++dialog->last_request;
}

COLD int dialog_renew(struct dialog *dialog, struct channel *channel)
{
    LIST_FOR_EACH_SAFE(claim, &dialog->claims.dormant, struct claim, link) {
        struct pending pending = { .request = RENEWAL, .claim = claim };
        int r = queue_claim(dialog, channel, pending, -1);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Keeps the first cause: what follows it, such as the end of the input, says less. */
static COLD void note_cause(struct dialog *dialog, const char *cause)
{
    if (!*dialog->cause && cause)
        snprintf(dialog->cause, sizeof(dialog->cause), "%s", cause);
}

static struct buffer *begin_event(struct mqd_event *event, const char *name)
{
    struct buffer *out = incoming_begin(event);
    encode_text(out, "event", span_of(name));
    return out;
}

static void encode_error(struct buffer *out, const char *error, const char *detail)
{
    encode_text(out, "error", span_of(error));
    encode_text(out, "detail", span_of(detail));
}

/* Replaces the reply in @event with MQD_RENEWED or MQD_ENDED. */
static COLD int take_renewal(struct dialog *dialog, struct claim *claim, struct mqd_event *event)
{
    CLEANUP(incoming_deinit) struct mqd_event reply = *event;
    bool ok = incoming_is_ok(&reply);

    *event = (struct mqd_event){ 0 };
    if (ok)
        claim->id = mqd_get_int(&reply, "sub");
    struct buffer *out = begin_event(event, ok ? "renewed" : "ended");
    claim_describe(claim, out);
    if (!ok)
        encode_error(out, mqd_get_text(&reply, "error", NULL),
                     mqd_get_text(&reply, "detail", NULL));
    int r = incoming_end(event, ok ? MQD_RENEWED : MQD_ENDED);
    if (r == 0 && ok)
        r = claims_grant(&dialog->claims, claim, &reply);
    if (r < 0)
        return r;

    event->facts.request = claim->request;
    if (!ok)
        claims_remove(&dialog->claims, claim);
    reuse_consume(&dialog->pending, sizeof(struct pending));
    return 1;
}

static int take_answer(struct dialog *dialog, struct pending pending, struct mqd_event *reply)
{
    bool ok = incoming_is_ok(reply);

    if (pending.claim) {
        int r = ok ? claims_grant(&dialog->claims, pending.claim, reply) : 0;
        if (r < 0)
            return r;
        if (!ok)
            claims_refuse(&dialog->claims, pending.claim);
    }
    reuse_consume(&dialog->pending, sizeof(pending));
    reply->facts.request = dialog->confirmed = pending.request;
    reply->facts.awaited = !pending.quiet;
    return !(pending.quiet && ok);
}

/* Takes the refusal of a quiet request, which must be older than @first. */
static COLD int take_refusal(struct dialog *dialog, const struct pending *first,
                             struct mqd_event *reply)
{
    int64_t id = mqd_get_int(reply, "id");

    if (id <= dialog->confirmed || id > dialog->last_request ||
        (first && first->request != RENEWAL && id >= first->request))
        return -EBADMSG;
    reply->facts.request = dialog->confirmed = id;
    return 1;
}

/* Returns 1 to pass @reply on, 0 to drop it, -ENOMEM, or -EBADMSG if it answers nothing. */
static NOINLINE int take_reply(struct dialog *dialog, struct mqd_event *reply)
{
    const struct pending *first = QUEUE_FIRST(&dialog->pending, struct pending);

    if (!incoming_is_ok(reply) && mqd_get_int(reply, "id") != RENEWAL)
        return take_refusal(dialog, first, reply);
    if (first && first->request != RENEWAL)
        return take_answer(dialog, *first, reply);

    /* A connection over the limit is told so, unasked, and closed. */
    if (!incoming_has(reply, SPAN("id")) &&
        span_equal(span_of(mqd_get_text(reply, "error", NULL)), SPAN("full"))) {
        note_cause(dialog, mqd_get_text(reply, "detail", NULL));
        return 0;
    }
    return first ? take_renewal(dialog, first->claim, reply) : -EBADMSG;
}

static int take_line(struct dialog *dialog, struct span line, struct mqd_event *event)
{
    int r = incoming_parse(event, line);
    if (r < 0)
        return r;
    if (event->facts.kind == MQD_REPLY)
        return take_reply(dialog, event);
    if (event->facts.kind == MQD_SHUTDOWN)
        note_cause(dialog, "the daemon has stopped");
    return claims_observe(&dialog->claims, event);
}

static COLD int lose(struct dialog *dialog, int error)
{
    char text[128];

    errno = -error;
    snprintf(text, sizeof(text), "%m"); /* strerror_r() differs between C libraries */
    if (error == -EBADMSG)
        note_cause(dialog, "the daemon sent a line that breaks the protocol");
    else if (error == -ECONNRESET || error == -EPIPE)
        note_cause(dialog, "the daemon closed the connection");
    else
        note_cause(dialog, text);
    dialog->state = DIALOG_FAILING;
    return 0;
}

static int step_online(struct dialog *dialog, struct channel *channel, struct mqd_event *event)
{
    for (;;) {
        struct span line = channel_line(channel);
        if (!line.data)
            return channel->ended ? lose(dialog, channel->error) : 0;
        int r = take_line(dialog, line, event);
        if (r < 0)
            return r == -ENOMEM ? r : lose(dialog, r);
        channel_drop_line(channel);
        if (r > 0)
            return r;
    }
}

static int report_lost_reply(struct dialog *dialog, struct pending pending, struct mqd_event *event)
{
    struct buffer *out = incoming_begin(event);

    encode_bool(out, "ok", false);
    encode_error(out, "disconnected", dialog->cause);
    int r = incoming_end(event, MQD_REPLY);
    if (r < 0)
        return r;
    event->facts.request = pending.request;
    event->facts.awaited = event->facts.lost = true;
    claims_remove(&dialog->claims, pending.claim);
    reuse_consume(&dialog->pending, sizeof(pending));
    return 1;
}

static COLD int step_failing(struct dialog *dialog, struct mqd_event *event)
{
    const struct pending *first;

    while ((first = QUEUE_FIRST(&dialog->pending, struct pending))) {
        if (first->request == RENEWAL)
            claims_suspend(&dialog->claims, first->claim);
        else if (first->quiet)
            claims_remove(&dialog->claims, first->claim);
        else
            return report_lost_reply(dialog, *first, event);
        reuse_consume(&dialog->pending, sizeof(*first));
    }

    struct buffer *out = begin_event(event, "disconnected");
    encode_text(out, "detail", span_of(dialog->cause));
    encode_int(out, "unconfirmed", dialog->last_request - dialog->confirmed);
    int r = incoming_end(event, MQD_DISCONNECTED);
    if (r < 0)
        return r;
    dialog->confirmed = dialog->last_request;
    dialog->generation++;
    dialog->state = DIALOG_ENDING;
    return 1;
}

static int report_ended(struct dialog *dialog, struct claim *claim, struct mqd_event *event)
{
    struct buffer *out = begin_event(event, "ended");

    claim_describe(claim, out);
    encode_error(out, "disconnected", dialog->cause);
    int r = incoming_end(event, MQD_ENDED);
    if (r < 0)
        return r;
    event->facts.request = claim->request;
    claims_remove(&dialog->claims, claim);
    return 1;
}

static COLD int step_ending(struct dialog *dialog, struct mqd_event *event)
{
    LIST_FOR_EACH_SAFE(claim, &dialog->claims.live, struct claim, link) {
        if (claim->cancelled)
            claims_remove(&dialog->claims, claim);
        else if (dialog->renews && claim_is_renewable(claim))
            claims_suspend(&dialog->claims, claim);
        else
            return report_ended(dialog, claim, event);
    }
    dialog->state = DIALOG_OFFLINE;
    return 0;
}

static COLD int step_resuming(struct dialog *dialog, struct mqd_event *event)
{
    begin_event(event, "reconnected");
    int r = incoming_end(event, MQD_RECONNECTED);
    if (r < 0)
        return r;
    *dialog->cause = '\0';
    dialog->state = DIALOG_ONLINE;
    return 1;
}

int dialog_step(struct dialog *dialog, struct channel *channel, struct mqd_event *event)
{
    int r = 0;

    if (dialog->state == DIALOG_ONLINE)
        r = step_online(dialog, channel, event);
    if (dialog->state == DIALOG_FAILING)
        r = step_failing(dialog, event);
    else if (dialog->state == DIALOG_ENDING)
        r = step_ending(dialog, event);
    else if (dialog->state == DIALOG_RESUMING)
        r = step_resuming(dialog, event);
    event->facts.generation = dialog->generation;
    return r;
}
