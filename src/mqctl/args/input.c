#include "mqctl/args/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "mqctl/print/output.h"

#define CHUNK (64 * KIB)

ssize_t input_read(int fd, struct buffer *buffer)
{
    char *room = must(buffer_reserve(buffer, CHUNK));
    ssize_t size = read(fd, room, CHUNK);

    if (size < 0)
        return -errno;
    buffer_commit(buffer, room + size);
    return size;
}

bool input_read_stdin(struct buffer *buffer)
{
    ssize_t size = input_read(STDIN_FILENO, buffer);

    if (size < 0 && size != -EAGAIN && size != -EINTR)
        die(STATUS_NO, "cannot read standard input: %s", strerror((int)-size));
    return size != 0;
}

int input_read_all(int fd, struct buffer *buffer, size_t max)
{
    for (ssize_t size; (size = input_read(fd, buffer));) {
        if (buffer_size(buffer) > max)
            return -EFBIG;
        if (size == -EAGAIN) /* whoever shares the descriptor has made it non-blocking */
            poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
        else if (size < 0 && size != -EINTR)
            return (int)size;
    }
    return 0;
}

static struct span read_body(struct buffer *input)
{
    const int r = input_read_all(STDIN_FILENO, input, BODY_MAX);

    if (r == -EFBIG)
        die(STATUS_USAGE, "the body is larger than %zu MiB", BODY_MAX / MIB);
    if (r < 0)
        die(STATUS_NO, "cannot read standard input: %s", strerror(-r));
    return body_trim(buffer_span(input));
}

void input_body(const struct args *args, struct buffer *json)
{
    struct buffer input = { 0 };
    struct body_problem problem;

    if (args->operand_count < 2)
        return;
    const char *operand = args->operands[1];
    struct span text = strcmp(operand, "-") == 0 ? read_body(&input) : span_of(operand);
    bool valid = body_encode(json, text, (enum body_form)args_number(args, "as", 0), &problem);
    buffer_deinit(&input);
    if (!valid)
        die(STATUS_USAGE, "the body is %s", problem.text);
}
