/* A Handler, as on Android: what it removes while it handles a message is never handled.
 *
 * A plain subscriber is sent messages ahead, so its `remove` can come too late. The only member of
 * a group, with the default window of 1, is sent the next one only after its `ack`. Here an answer
 * cancels its timeout, even though that is already due.
 *
 *     cc handler.c $(pkg-config --cflags --libs mqd) -o handler && ./handler
 */
#include <err.h>
#include <mqd.h>
#include <stdio.h>

enum what {
    ASK = 1,
    ANSWER,
    TIMEOUT,
    FINISH,
};

static struct mqd *mq;

static void check(int64_t result)
{
    if (result < 0)
        errx(1, "%s", mqd_error_detail(mq));
}

/* sendEmptyMessage() with "post", and removeMessages() with "remove". */
static void call(const char *op, enum what what)
{
    mqd_begin(mq, op);
    mqd_add_text(mq, "to", "ui/handler");
    mqd_add_int(mq, "what", what);
    check(mqd_call(mq, NULL));
}

static void handle_message(enum what what)
{
    if (what == ASK) {
        puts("asking");
        call("post", ANSWER);
        call("post", TIMEOUT);
        call("post", FINISH);
    } else if (what == ANSWER) {
        puts("answered");
        call("remove", TIMEOUT);
    } else if (what == TIMEOUT) {
        puts("timed out");
    }
}

int main(void)
{
    /* It may start before the daemon does: the first call waits for that. */
    if (mqd_open(&mq, NULL, MQD_CONNECT_LATER) < 0)
        errx(1, "cannot use %s", mqd_default_socket());
    check(mqd_subscribe(mq, "ui", "handler"));
    call("post", ASK);

    for (enum what what = ASK; what != FINISH;) {
        const struct mqd_event *event;
        check(mqd_next(mq, -1, &event));
        if (mqd_event_kind(event) != MQD_MESSAGE)
            continue;
        what = (enum what)mqd_get_int(event, "what");
        handle_message(what);
        check(mqd_ack(mq, event, NULL));
    }
    mqd_close(mq);
    return 0;
}
