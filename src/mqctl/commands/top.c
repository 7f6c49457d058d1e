/* `mqctl top`: asks for `stats` at each interval, and shows them. */
#include <signal.h>
#include <unistd.h>

#include "mqctl/daemon/query.h"
#include "mqctl/print/screen.h"
#include "mqctl/run/signals.h"

#define INTERVAL_MIN_NS (50 * NS_PER_MS)
#define LATE_NS (2 * NS_PER_SEC)
/* How many of each of an opened looper's lists are looked at. */
#define CLOSEUP_ENTRIES 1000

struct top {
    struct connection *conn;
    struct board board;
    struct closeup closeup;
    struct screen screen;
    int64_t stats, dump, dead; /* the latest requests of these ops */
    int64_t interval_ns;
    int64_t next_ns;  /* when to ask again */
    int64_t asked_ns; /* when the unanswered request went out, or 0 */
};

static void on_stats(struct top *top, const struct mqd_event *reply)
{
    struct record stats;

    top->asked_ns = 0;
    if (!mqd_get_bool(reply, "ok") || connection_echo(top->conn, reply))
        return;
    record_parse(&stats, event_line(reply));
    board_update(&top->board, &stats, now_ns());
    top->screen.trouble = NULL;
}

static void on_reply(struct top *top, const struct mqd_event *reply)
{
    const int64_t request = mqd_event_request(reply);

    if (request == top->stats) {
        on_stats(top, reply);
    } else if (request == top->dump || request == top->dead) {
        struct buffer *latest = request == top->dump ? &top->closeup.dump : &top->closeup.dead;

        buffer_truncate(latest, 0);
        buffer_append(latest, event_line(reply));
    }
}

static void take_events(struct top *top)
{
    for (const struct mqd_event *event; (event = connection_take(top->conn));) {
        enum mqd_kind kind = mqd_event_kind(event);
        if (kind == MQD_REPLY) {
            on_reply(top, event);
        } else if (kind == MQD_DISCONNECTED) {
            top->screen.trouble = "The daemon is gone; reconnecting";
            top->board.sampled_ns = 0;
        } else if (kind == MQD_RECONNECTED) {
            top->next_ns = 0;
        }
    }
}

static int64_t ask_of_looper(struct top *top, const char *op)
{
    if (!top->screen.opened)
        return 0;
    mqd_begin(top->conn->mq, op);
    mqd_add_text(top->conn->mq, "to", top->screen.looper);
    mqd_add_int(top->conn->mq, "limit", CLOSEUP_ENTRIES);
    return connection_send(top->conn);
}

static void ask_for_closeup(struct top *top)
{
    top->dump = ask_of_looper(top, "dump");
    top->dead = ask_of_looper(top, "dead");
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
    ask_for_closeup(top);
    query_begin_figures(top->conn);
    top->stats = connection_send(top->conn);
    top->asked_ns = top->stats ? now : 0;
}

/* Returns false if the user quits. */
static bool draw_and_take_keys(struct top *top)
{
    enum key_effect effect;

    do {
        screen_draw(&top->screen, &top->board, &top->closeup);
        effect = screen_read_key(&top->screen);
        if (effect == KEY_EFFECT_NEW_VIEW) {
            closeup_deinit(&top->closeup);
            ask_for_closeup(top);
        }
    } while (effect != KEY_EFFECT_NONE && effect != KEY_EFFECT_QUIT);
    return effect != KEY_EFFECT_QUIT;
}

/* Returns whether to go on. ncurses's own SIGWINCH handler cuts the wait short. */
static bool turn(struct top *top)
{
    bool drawn = !top->conn->json;
    struct pollfd fds[] = { [CONNECTION_FDS] = { drawn ? STDIN_FILENO : -1, POLLIN, 0 } };

    take_events(top);
    ask_if_due(top);
    if (drawn && !draw_and_take_keys(top))
        return false;
    connection_wait(top->conn, fds, ARRAY_LEN(fds), top->next_ns);
    return !signals_take() && !(fds[CONNECTION_FDS].revents & (POLLHUP | POLLERR));
}

static int run_top(const struct args *args)
{
    CONNECTION conn = connection_open(args, MQD_RECONNECT);
    struct top top = {
        .conn = &conn,
        .screen = { .path = conn.path },
        .interval_ns = MAX(args_number(args, "interval", NS_PER_SEC), INTERVAL_MIN_NS),
    };

    if (!conn.json && !(output_is_terminal() && isatty(STDIN_FILENO)))
        usage_error(args, "top needs a terminal; use 'mqctl list', or --json");
    on_stats(&top, query_figures(&conn));
    top.next_ns = now_ns() + top.interval_ns;
    if (!conn.json) {
        conn.silent = true;
        signals_catch((const int[]){ SIGINT, SIGTERM, SIGHUP, 0 });
        screen_open();
    }
    while (turn(&top))
        continue;
    board_deinit(&top.board);
    closeup_deinit(&top.closeup);
    return STATUS_DONE;
}

static const struct option top_options[] = {
    { "interval", VALUE_DURATION, .help = "the time between updates (1s)", .min = NS_PER_MS,
      .local = true },
    { 0 },
};

const struct command command_top = {
    .name = "top",
    .summary = "a live screen of rates and backlogs",
    .about = "Keys: q quits, s changes the order, the arrows move, Enter shows a looper's\n"
             "groups, schedules and latest failures, and Esc goes back.",
    .examples = "mqctl top --interval 250ms",
    .options = top_options,
    .run = run_top,
};
