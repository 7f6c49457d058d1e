#include "client/outgoing.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"
#include "client/connection.h"
#include "client/reuse.h"
#include "proto/encode.h"

static const struct outgoing_op ordinary_op = { 0 };
/* A post starts as post_op. Given an `on_close` it becomes will_op, so that claims.c follows it. */
static const struct outgoing_op post_op = { 0 }, will_op = { "post", .claim = CLAIM_WILL };

static const struct outgoing_op *find_op(const char *name)
{
    static const struct outgoing_op ops[] = {
        { "ack", .bound = true },
        { "nack", .bound = true },
        { "touch", .bound = true },
        { "subscribe", .claim = CLAIM_SUBSCRIPTION },
        { "monitor", .claim = CLAIM_MONITOR },
        { "unsubscribe", CLAIM_SUBSCRIPTION, .ends = true, .bound = true },
        { "ungroup", CLAIM_SUBSCRIPTION, .ends = true },
        { "barrier", .claim = CLAIM_BARRIER },
        { "unbarrier", CLAIM_BARRIER, .ends = true },
        { "idle", .claim = CLAIM_IDLE },
        { "unidle", CLAIM_IDLE, .ends = true, .bound = true },
        { "watch", .claim = CLAIM_WATCH },
        { "rearm", CLAIM_WATCH, .ends = true, .bound = true },
        { "unwatch", CLAIM_WATCH, .ends = true, .bound = true },
        { "pause", .claim = CLAIM_HOLD },
        { "resume", CLAIM_HOLD, .ends = true },
        { "remove", CLAIM_WILL, .ends = true },
    };

    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        if (strcmp(name, ops[i].name) == 0)
            return &ops[i];
    return &ordinary_op;
}

void outgoing_clear(struct outgoing *outgoing)
{
    if (outgoing->fd >= 0)
        close(outgoing->fd);
    outgoing->fd = -1;
    outgoing->op = NULL;
    outgoing->error = 0;
    reuse_buffer(&outgoing->text);
}

void outgoing_deinit(struct outgoing *outgoing)
{
    outgoing_clear(outgoing);
    buffer_deinit(&outgoing->text);
}

PRINTF(3, 4) static COLD void mistake(struct outgoing *outgoing, int error, const char *format, ...)
{
    va_list args;

    if (outgoing->error)
        return;
    outgoing->error = error;
    errno = -error;
    va_start(args, format);
    vsnprintf(outgoing->detail, sizeof(outgoing->detail), format, args);
    va_end(args);
}

int outgoing_finish(struct outgoing *outgoing)
{
    encode_close(&outgoing->text, '}');
    if (!outgoing->op)
        mistake(outgoing, -EINVAL, "no request was begun");
    else if (outgoing->text.failed)
        mistake(outgoing, -ENOMEM, "out of memory");
    /* The daemon would take the descriptor that was meant for the next watch. */
    else if (outgoing->op->claim == CLAIM_WATCH && !outgoing->op->ends && outgoing->fd < 0)
        mistake(outgoing, -EBADF, "watch needs a descriptor");
    return outgoing->error;
}

/* Returns the size of @name if it is written as the protocol's names are, or else 0. */
static size_t plain_name_size(const char *name)
{
    static const bool allowed[256] = { ['a' ... 'z'] = true, ['0' ... '9'] = true, ['_'] = true };
    const char *at = name;

    while (allowed[(unsigned char)*at])
        at++;
    return *at ? 0 : (size_t)(at - name);
}

/* Writes `,"name":` and returns room for @size more bytes, or NULL after noting why not. */
static char *start_field(struct outgoing *outgoing, const char *name, size_t size)
{
    struct span key = { name, name ? plain_name_size(name) : 0 };

    if (key.size == 0) {
        mistake(outgoing, -EINVAL, "a field's name must consist of a-z, 0-9 and _");
        return NULL;
    }
    if (span_equal(key, SPAN("id")) || span_equal(key, SPAN("quiet"))) {
        mistake(outgoing, -EINVAL, "%s is set by the library", name);
        return NULL;
    }
    if (span_equal(key, SPAN("on_close")) && outgoing->op == &post_op)
        outgoing->op = &will_op;
    char *to = buffer_reserve(&outgoing->text, key.size + sizeof(",\"\":") + size);
    return to ? span_copy(span_copy(span_copy(to, SPAN(",\"")), key), SPAN("\":")) : NULL;
}

static NOINLINE void put_escaped(struct outgoing *outgoing, const char *name, struct span text)
{
    size_t valid = utf8_valid_size(text);

    if (valid < text.size)
        mistake(outgoing, -EILSEQ, "%s is not valid UTF-8 at byte %zu", name, valid);
    encode_string(&outgoing->text, text);
}

/* Writes @text as the value of @name at @to, where there is room for it and its quotes. */
static void put_text(struct outgoing *outgoing, char *to, const char *name, struct span text)
{
    const char *end = span_end(text);

    if (json_skip_plain(text.data, end) == end) {
        to = span_copy(span_copy(span_copy(to, SPAN("\"")), text), SPAN("\""));
        buffer_commit(&outgoing->text, to);
    } else {
        buffer_commit(&outgoing->text, to);
        put_escaped(outgoing, name, text);
    }
}

static NOINLINE void begin_any(struct outgoing *outgoing, struct span op)
{
    char *to = buffer_reserve(&outgoing->text, sizeof("{\"op\":\"\"") + op.size);

    outgoing->op = find_op(op.data);
    if (to)
        put_text(outgoing, span_copy(to, SPAN("{\"op\":")), "op", op);
}

FLATTEN void mqd_begin(struct mqd *mq, const char *op)
{
    struct outgoing *outgoing = &mq->outgoing;
    struct span name = span_of(op ? op : "");

    outgoing_clear(outgoing);
    if (span_equal(name, SPAN("post"))) {
        outgoing->op = &post_op;
        buffer_append(&outgoing->text, SPAN("{\"op\":\"post\""));
    } else {
        begin_any(outgoing, name);
    }
}

FLATTEN void mqd_add_int(struct mqd *mq, const char *name, int64_t value)
{
    char *to = start_field(&mq->outgoing, name, FORMAT_INT_MAX);
    if (to)
        buffer_commit(&mq->outgoing.text, format_int(to, value));
}

void mqd_add_bool(struct mqd *mq, const char *name, bool value)
{
    char *to = start_field(&mq->outgoing, name, sizeof("false"));
    if (to)
        buffer_commit(&mq->outgoing.text, span_copy(to, value ? SPAN("true") : SPAN("false")));
}

void mqd_add_ns(struct mqd *mq, const char *name, int64_t ns)
{
    if (start_field(&mq->outgoing, name, 0))
        encode_duration(&mq->outgoing.text, name, ns);
}

FLATTEN void mqd_add_text_n(struct mqd *mq, const char *name, const char *text, size_t size)
{
    char *to = text ? start_field(&mq->outgoing, name, size + 2) : NULL;
    if (to)
        put_text(&mq->outgoing, to, name, (struct span){ text, size });
}

FLATTEN void mqd_add_text(struct mqd *mq, const char *name, const char *text)
{
    mqd_add_text_n(mq, name, text, span_of(text).size);
}

/* In valid JSON a line end can only stand between tokens, where a space means the same. */
static void join_lines(char *at, const char *end)
{
    while ((at = memchr(at, '\n', (size_t)(end - at)))) {
        if (at[-1] == '\r')
            at[-1] = ' ';
        *at = ' ';
    }
}

FLATTEN void mqd_add_json_n(struct mqd *mq, const char *name, const char *json, size_t size)
{
    struct outgoing *outgoing = &mq->outgoing;
    char *to = json ? start_field(outgoing, name, size) : NULL;
    if (!to)
        return;

    struct span text = utf8_skip_bom((struct span){ json, size });
    struct json_reader reader = json_reader(text, JSON_DEPTH_REQUEST - 1);
    struct json_value value;
    if (json_read(&reader, &value) < 0) {
        mistake(outgoing, -EBADMSG, "%s is not valid JSON at byte %zu: %s", name,
                (size_t)(reader.at - json), reader.cause);
        return;
    }
    char *end = span_copy(to, value.text);
    if (value.type == JSON_OBJECT || value.type == JSON_ARRAY)
        join_lines(to, end);
    buffer_commit(&outgoing->text, end);
}

void mqd_add_json(struct mqd *mq, const char *name, const char *json)
{
    mqd_add_json_n(mq, name, json, span_of(json).size);
}

void mqd_add_fd(struct mqd *mq, int fd)
{
    struct outgoing *outgoing = &mq->outgoing;

    if (!outgoing->op || outgoing->op->claim != CLAIM_WATCH || outgoing->op->ends ||
        outgoing->fd >= 0)
        mistake(outgoing, -EINVAL, "only watch takes a descriptor, and only one");
    else if ((outgoing->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
        mistake(outgoing, -errno, "cannot duplicate descriptor %d: %m", fd);
}
