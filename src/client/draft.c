#include "client/draft.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/utf8.h"
#include "client/handle.h"
#include "client/reuse.h"
#include "proto/encode.h"

static const struct draft_op ordinary_op = { 0 };

static const struct draft_op *find_op(const char *name)
{
    static const struct draft_op ops[] = {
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
    };

    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        if (strcmp(name, ops[i].name) == 0)
            return &ops[i];
    return &ordinary_op;
}

void draft_clear(struct draft *draft)
{
    if (draft->fd >= 0)
        close(draft->fd);
    draft->fd = -1;
    draft->op = NULL;
    draft->error = 0;
    reuse_buffer(&draft->text);
}

void draft_deinit(struct draft *draft)
{
    draft_clear(draft);
    buffer_deinit(&draft->text);
}

PRINTF(3, 4) static COLD void mistake(struct draft *draft, int error, const char *format, ...)
{
    va_list args;

    if (draft->error)
        return;
    draft->error = error;
    errno = -error;
    va_start(args, format);
    vsnprintf(draft->detail, sizeof(draft->detail), format, args);
    va_end(args);
}

int draft_finish(struct draft *draft)
{
    encode_close(&draft->text, '}');
    if (!draft->op)
        mistake(draft, -EINVAL, "no request was begun");
    else if (draft->text.failed)
        mistake(draft, -ENOMEM, "out of memory");
    /* The daemon would take the descriptor that was meant for the next watch. */
    else if (draft->op->claim == CLAIM_WATCH && !draft->op->ends && draft->fd < 0)
        mistake(draft, -EBADF, "watch needs a descriptor");
    return draft->error;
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
static char *start_field(struct draft *draft, const char *name, size_t size)
{
    struct span key = { name, name ? plain_name_size(name) : 0 };

    if (key.size == 0) {
        mistake(draft, -EINVAL, "a field's name must consist of a-z, 0-9 and _");
        return NULL;
    }
    if (span_equal(key, SPAN("id")) || span_equal(key, SPAN("quiet"))) {
        mistake(draft, -EINVAL, "%s is set by the library", name);
        return NULL;
    }
    char *to = buffer_reserve(&draft->text, key.size + sizeof(",\"\":") + size);
    return to ? span_copy(span_copy(span_copy(to, SPAN(",\"")), key), SPAN("\":")) : NULL;
}

static NOINLINE void put_escaped(struct draft *draft, const char *name, struct span text)
{
    size_t valid = utf8_valid_size(text);

    if (valid < text.size)
        mistake(draft, -EILSEQ, "%s is not valid UTF-8 at byte %zu", name, valid);
    encode_string(&draft->text, text);
}

/* Writes @text as the value of @name at @to, where there is room for it and its quotes. */
static void put_text(struct draft *draft, char *to, const char *name, struct span text)
{
    const char *end = span_end(text);

    if (json_skip_plain(text.data, end) == end) {
        to = span_copy(span_copy(span_copy(to, SPAN("\"")), text), SPAN("\""));
        buffer_commit(&draft->text, to);
    } else {
        buffer_commit(&draft->text, to);
        put_escaped(draft, name, text);
    }
}

static NOINLINE void begin_any(struct draft *draft, struct span op)
{
    char *to = buffer_reserve(&draft->text, sizeof("{\"op\":\"\"") + op.size);

    draft->op = find_op(op.data);
    if (to)
        put_text(draft, span_copy(to, SPAN("{\"op\":")), "op", op);
}

FLATTEN void mqd_begin(struct mqd *mq, const char *op)
{
    struct draft *draft = &mq->draft;
    struct span name = span_of(op ? op : "");

    draft_clear(draft);
    if (span_equal(name, SPAN("post"))) {
        draft->op = &ordinary_op;
        buffer_append(&draft->text, SPAN("{\"op\":\"post\""));
    } else {
        begin_any(draft, name);
    }
}

FLATTEN void mqd_add_int(struct mqd *mq, const char *name, int64_t value)
{
    char *to = start_field(&mq->draft, name, FORMAT_INT_MAX);
    if (to)
        buffer_commit(&mq->draft.text, format_int(to, value));
}

void mqd_add_bool(struct mqd *mq, const char *name, bool value)
{
    char *to = start_field(&mq->draft, name, sizeof("false"));
    if (to)
        buffer_commit(&mq->draft.text, span_copy(to, value ? SPAN("true") : SPAN("false")));
}

void mqd_add_ns(struct mqd *mq, const char *name, int64_t ns)
{
    if (start_field(&mq->draft, name, 0))
        encode_duration(&mq->draft.text, name, ns);
}

FLATTEN void mqd_add_text_n(struct mqd *mq, const char *name, const char *text, size_t size)
{
    char *to = text ? start_field(&mq->draft, name, size + 2) : NULL;
    if (to)
        put_text(&mq->draft, to, name, (struct span){ text, size });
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
    struct draft *draft = &mq->draft;
    char *to = json ? start_field(draft, name, size) : NULL;
    if (!to)
        return;

    struct span text = utf8_skip_bom((struct span){ json, size });
    struct json_reader reader = json_reader(text, JSON_DEPTH_REQUEST - 1);
    struct json_value value;
    if (json_read(&reader, &value) < 0) {
        mistake(draft, -EBADMSG, "%s is not valid JSON at byte %zu: %s", name,
                (size_t)(reader.at - json), reader.cause);
        return;
    }
    char *end = span_copy(to, value.text);
    if (value.type == JSON_OBJECT || value.type == JSON_ARRAY)
        join_lines(to, end);
    buffer_commit(&draft->text, end);
}

void mqd_add_json(struct mqd *mq, const char *name, const char *json)
{
    mqd_add_json_n(mq, name, json, span_of(json).size);
}

void mqd_add_fd(struct mqd *mq, int fd)
{
    struct draft *draft = &mq->draft;

    if (!draft->op || draft->op->claim != CLAIM_WATCH || draft->op->ends || draft->fd >= 0)
        mistake(draft, -EINVAL, "only watch takes a descriptor, and only one");
    else if ((draft->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
        mistake(draft, -errno, "cannot duplicate descriptor %d: %m", fd);
}
