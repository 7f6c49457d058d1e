#include "daemon/wire/reply.h"

#include "proto/encode.h"

/* Returns the size of the line. */
static size_t write_ok(struct buffer *out, struct span id, struct span fields)
{
    char *const start =
        buffer_reserve(out, sizeof("{\"id\":,\"ok\":true,}\n") + id.size + fields.size);
    char *to = start;

    if (!start)
        return 0;
    *to++ = '{';
    if (id.size)
        to = span_copy(span_copy(span_copy(to, SPAN("\"id\":")), id), SPAN(","));
    to = span_copy(to, SPAN("\"ok\":true"));
    if (fields.size)
        to = span_copy(span_copy(to, SPAN(",")), fields);
    to = span_copy(to, SPAN("}\n"));
    buffer_commit(out, to);
    return (size_t)(to - start);
}

static size_t write_error(struct buffer *out, struct span id, enum wire_code code,
                          const char *detail)
{
    const size_t before = buffer_size(out);

    encode_begin(out);
    if (id.size)
        encode_raw(out, "id", id);
    encode_bool(out, "ok", false);
    encode_text(out, "error", span_of(wire_code_name(code)));
    encode_text(out, "detail", span_of(detail));
    encode_end(out);
    return buffer_size(out) - before;
}

void reply_ok(struct output *output, struct span id, struct span fields, bool quiet)
{
    output_end_reply(output, quiet ? 0 : write_ok(output_tail(output), id, fields));
}

NOINLINE void reply_when_stored(struct output *output, struct span id, struct span fields,
                                bool quiet, uint64_t commit)
{
    size_t start;
    struct buffer *out = output_begin_gate(output, id, commit, &start);

    if (!quiet)
        write_ok(out, id, fields);
    output_end_gate(output, start);
}

COLD void reply_error(struct output *output, struct span id, const struct wire_error *error)
{
    output_end_reply(output, write_error(output_tail(output), id, error->code, error->detail));
}

void reply_write_failure(struct buffer *out, struct span id, const char *cause)
{
    write_error(out, id, WIRE_STORE_FAILED, cause);
}
