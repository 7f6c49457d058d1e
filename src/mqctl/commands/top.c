#include <signal.h>
#include <unistd.h>

#include "mqctl/screen.h"
#include "mqctl/session.h"
#include "mqctl/signals.h"

#define INTERVAL_MIN_NS (50 * NS_PER_MS)
#define LATE_NS (2 * NS_PER_SEC)

struct top {
    struct session *session;
    struct board board;
    struct screen screen;
    int64_t interval_ns;
    int64_t next_ns;  /* when to ask again */
    int64_t asked_ns; /* when the unanswered request went out, or 0 */
};

static void on_stats(struct top *top, const struct mqd_event *reply)
{
    struct record stats;

    top->asked_ns = 0;
    if (!mqd_get_bool(reply, "ok") || session_echo(top->session, reply))
        return;
    record_parse(&stats, event_line(reply));
    board_update(&top->board, &stats, now_ns());
    top->screen.trouble = NULL;
}

static void take_events(struct top *top)
{
    for (const struct mqd_event *event; (event = session_take(top->session));) {
        enum mqd_kind kind = mqd_event_kind(event);
        if (kind == MQD_REPLY) {
            on_stats(top, event);
        } else if (kind == MQD_DISCONNECTED) {
            top->screen.trouble = "The daemon is gone; reconnecting";
            top->board.sampled_ns = 0;
        } else if (kind == MQD_RECONNECTED) {
            top->next_ns = 0;
        }
    }
}

static void ask_if_due(struct top *top)
{
    int64_t now = now_ns();

    if (now < top->next_ns)
        return;
    top->next_ns = now + top->interval_ns;
    if (top->asked_ns) {
        if (now - top->asked_ns > LATE_NS)
            top->screen.trouble = "The daemon does not answer";
        return;
    }
    mqd_begin(top->session->mq, "stats");
    top->asked_ns = session_send(top->session) ? now : 0;
}

/* Returns whether to go on. ncurses's own SIGWINCH handler cuts the wait short. */
static bool turn(struct top *top)
{
    bool drawn = !top->session->json;
    struct pollfd fds[] = { [SESSION_FDS] = { drawn ? STDIN_FILENO : -1, POLLIN, 0 } };

    take_events(top);
    ask_if_due(top);
    if (drawn && !screen_read_keys(&top->screen))
        return false;
    if (drawn)
        screen_draw(&top->screen, &top->board);
    session_wait(top->session, fds, ARRAY_LEN(fds), top->next_ns);
    return !signals_take() && !(fds[SESSION_FDS].revents & (POLLHUP | POLLERR));
}

int run_top(const struct args *args)
{
    SESSION session = session_open(args, MQD_RECONNECT);
    struct top top = {
        .session = &session,
        .screen = { .path = session.path },
        .interval_ns = MAX(args_number(args, OPT_INTERVAL, NS_PER_SEC), INTERVAL_MIN_NS),
    };

    if (!session.json && !(output_is_terminal() && isatty(STDIN_FILENO)))
        usage_error(args, "top needs a terminal; use 'mqctl list', or --json");
    session_begin(&session, "stats");
    on_stats(&top, session_call(&session));
    top.next_ns = now_ns() + top.interval_ns;
    if (!session.json) {
        session.silent = true;
        signals_catch((const int[]){ SIGINT, SIGTERM, SIGHUP, 0 });
        screen_open();
    }
    while (turn(&top))
        continue;
    board_deinit(&top.board);
    return STATUS_DONE;
}
