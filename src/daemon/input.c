#include "daemon/input.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/utf8.h"
#include "daemon/ops/call.h"
#include "daemon/ops/dispatch.h"
#include "daemon/wire/reply.h"

/* The work that one turn may cause, and what each request gets of it to send out what it made
 * possible. Looking after that at once keeps the message in the cache. */
#define TURN_BUDGET 4096
#define REQUEST_BUDGET 16
/* This much output is sent as its connection's turn ends, for the client to work on meanwhile. */
#define EARLY_FLUSH_BYTES (8 * KIB)

/* A client that sends a few lines at a time is likely to be waiting on each. While there is one,
 * those that send in bulk get shorter turns, at the price of more system calls. */
#define LIGHT_READ_BYTES KIB
#define SHORT_READ_BYTES (16 * KIB)
#define SHORT_READS 64

static size_t read_size(const struct conn *conn, const struct buffer *in)
{
    const struct wire *wire = wire_of(conn);

    if (conn_is_starved(conn))
        return INPUT_SMALL_BYTES;
    /* One that is leaving goes before what others send afterwards, and a long line is no burden. */
    return wire->short_reads && conn->in_bulk && !conn->shut && in == &wire->input
               ? SHORT_READ_BYTES
               : INPUT_READ_BYTES;
}

static void note_read(struct conn *conn, size_t size)
{
    struct wire *wire = wire_of(conn);

    if (size <= LIGHT_READ_BYTES && !conn->in_bulk)
        wire->short_reads = SHORT_READS;
    else if (wire->short_reads)
        wire->short_reads--;
    conn->in_bulk = size >= SHORT_READ_BYTES;
}

static void receive(struct conn *conn, struct buffer *in)
{
    const size_t size = read_size(conn, in);
    union {
        struct cmsghdr align;
        char bytes[CMSG_SPACE(DESCRIPTORS_PER_CONN * sizeof(int))];
    } control;
    struct iovec room = { buffer_reserve(in, size), size };
    struct msghdr message = { .msg_iov = &room,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof(control) };

    if (!room.iov_base)
        return;
    ssize_t count = recvmsg(conn->source.fd, &message, MSG_CMSG_CLOEXEC);
    /* epoll will say if there is more, unless the end is all that there is left to find. */
    conn->readable = conn->shut && count > 0;
    conn->at_eof = count == 0 || (count < 0 && (errno != EAGAIN || conn->gone));
    if (count <= 0)
        return;
    buffer_commit(in, (char *)room.iov_base + count);
    note_read(conn, (size_t)count);
    if (message.msg_controllen || message.msg_flags & MSG_CTRUNC)
        descriptors_receive(conn->service, conn->user, &conn->descriptors, &message);
    /* After the read, so that no delay counts from before its request was sent. */
    service_update_clock(conn->service);
}

static bool is_blank(struct span line)
{
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t' && line.data[i] != '\r')
            return false;
    return true;
}

static bool is_too_long(const struct conn *conn, struct span line)
{
    const uint64_t max = conn->service->config->max_line;
    return line.size > max && line.size - (line.data[line.size - 1] == '\r') > max;
}

static void refuse_line(struct conn *conn, struct span line)
{
    struct request *request = &wire_of(conn)->request;

    request_scan_id(request, utf8_skip_bom(line));
    dispatch_discard(conn);
    if (is_too_long(conn, line))
        wire_refuse(&request->error, WIRE_TOO_LARGE,
                    "the line is longer than max_line, %" PRIu64 " bytes",
                    conn->service->config->max_line);
    else
        wire_refuse(&request->error, WIRE_FULL,
                    "max_memory_per_user is used up, in part by this user's unfinished lines "
                    "and unread output");
    reply_error(&conn->output, request->id, &request->error);
}

/* Returns false if the line has to be offered again later. */
static bool carry_out(struct conn *conn, struct span line)
{
    if (conn->skipping) {
        conn->skipping = false;
    } else if (is_too_long(conn, line)) {
        refuse_line(conn, line);
    } else if (line = utf8_skip_bom(line), !is_blank(line)) {
        if (!dispatch_line(conn, line))
            return false;
        wire_run_core(wire_of(conn), REQUEST_BUDGET);
    }
    return true;
}

/* All of @in is one unfinished line. */
static void keep_unfinished(struct conn *conn, struct buffer *in)
{
    struct span line = buffer_span(in);

    if (!conn->skipping &&
        (is_too_long(conn, line) || (line.size > INPUT_SMALL_BYTES && conn_is_starved(conn)))) {
        refuse_line(conn, line);
        conn->skipping = true;
    }
    if (conn->skipping)
        buffer_consume(in, line.size);
    conn->scanned = buffer_size(in);
}

/* Returns whether it has run out of lines, rather than having been stopped. */
static bool carry_out_lines(struct conn *conn, struct buffer *in, uint64_t work_end)
{
    struct broker *broker = conn->service->broker;

    for (; !conn->task && conn_may_proceed(conn) && broker_work(broker, 0) < work_end;
         broker_work(broker, 1)) {
        struct span rest = buffer_span(in);
        const char *newline = memchr(rest.data + conn->scanned, '\n', rest.size - conn->scanned);
        if (!newline && (!conn->at_eof || rest.size == 0)) {
            keep_unfinished(conn, in);
            return true;
        }
        struct span line = newline ? span_between(rest.data, newline) : rest;
        conn->scanned = 0;
        if (carry_out(conn, line))
            buffer_consume(in, line.size + (newline != NULL));
    }
    return false;
}

static void end_input(struct conn *conn)
{
    client_end_input(conn->client);
    descriptors_drop_unused(conn->service, conn->user, &conn->descriptors);
    conn->draining = true;
    if (conn->gone)
        conn_free(conn);
    else /* what its last requests cause is among what it is owed */
        conn_suspend(conn, &conn->service->to_sync);
}

static void move_all(struct buffer *to, struct buffer *from)
{
    if (buffer_size(from))
        buffer_append(to, buffer_span(from));
    buffer_consume(from, buffer_size(from));
}

/* Most reads end between lines, so they share one buffer, and an idle connection has none. */
static bool read_and_carry_out(struct conn *conn, uint64_t work_end)
{
    struct buffer *shared = &wire_of(conn)->input;
    struct buffer *in = buffer_size(&conn->in) <= INPUT_SMALL_BYTES ? shared : &conn->in;

    if (in == shared) {
        move_all(shared, &conn->in);
        buffer_deinit(&conn->in);
    }
    receive(conn, in);
    bool ran_out = carry_out_lines(conn, in, work_end);
    move_all(&conn->in, shared);
    return ran_out;
}

void input_take_turn(struct conn *conn)
{
    const uint64_t work_end = broker_work(conn->service->broker, 0) + TURN_BUDGET;

    if (conn->task && conn_may_proceed(conn))
        task_resume(conn);

    bool ran_out = carry_out_lines(conn, &conn->in, work_end);
    /* Once it has stopped sending, a second read finds the end without waiting for another pass. */
    for (int reads = 0; reads < 2 && ran_out && conn->readable && !conn->in.failed; reads++)
        ran_out = read_and_carry_out(conn, work_end);

    if (conn->in.failed) {
        conn_hang_up(conn, "out of memory");
        conn->must_close = true;
        conn->scanned = 0;
    }
    buffer_trim(&conn->in);
    conn_touch(conn);
    if (ran_out && conn->at_eof)
        end_input(conn);
    else if (buffer_size(&conn->output.open) >= EARLY_FLUSH_BYTES)
        conn_flush(conn);
}

bool input_is_waiting(const struct conn *conn)
{
    int count = 0;
    return ioctl(conn->source.fd, FIONREAD, &count) == 0 && count > 0;
}
