/* What needs a whole terminal, which a private tmux provides: `top`, and zsh's completion. */
#include "mqctl/run.h"

#define TMUX_ARGV(...) ARGV("tmux", "-u", "-S", scratch_path("tmux"), __VA_ARGS__)
#define TMUX(...) process_output(ENDS(0, PROCESS_START(TMUX_ARGV(__VA_ARGS__))))
#define SCREEN() TMUX("capture-pane", "-p")
#define AWAIT_SCREEN(text) WAIT_UNTIL(strstr(SCREEN(), text))

/* The server stays in the foreground, so that it ends with the test. */
static void open_terminal(const char *command)
{
    PROCESS_START(TMUX_ARGV("-f", "/dev/null", "-D"), .env = STRINGS("SHELL=/bin/sh", "TMUX"));
    WAIT_UNTIL(PROCESS_RUN(TMUX_ARGV("-N", "start-server"))->status == 0);
    TMUX("new-session", "-d", "-x", "90", "-y", "12", command);
}

static void open_top(const char *locale)
{
    open_terminal(
        scratch_printf("LC_ALL=%s mqctl top --interval 50ms; echo status $?; cat", locale));
    AWAIT_SCREEN("LOOPER");
}

/* LeakSanitizer can spin for ever if the terminal hangs up while it checks. */
static void close_top(void)
{
    TMUX("send-keys", "q");
    AWAIT_SCREEN("status 0");
}

START_TEST(top_shows_backlogs_and_rates)
{
    struct peer *peer = run_daemon();

    open_top("C.UTF-8");
    OK(peer, "{'op':'barrier','looper':'mail'}");
    for (int i = 0; i < 42; i++)
        OK(peer, "{'op':'post','to':'mail/t'}");
    AWAIT_SCREEN("mail     barrier       0     0      42     0      0     0     1     0");
    AWAIT_SCREEN("██");
    OK(peer, "{'op':'subscribe','to':'web'}");
    WAIT_UNTIL((OK(peer, "{'op':'post','to':'web/t'}"), !strstr(SCREEN(), " and 0 out a second")));
    close_top();
}

START_TEST(top_sorts_and_scrolls)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = false));

    for (int i = 10; i < 30; i++)
        OK(peer, "{'op':'create','looper':'a%d'}", i);
    OK(peer, "{'op':'post','to':'zébu/t'}");
    open_top("C");
    AWAIT_SCREEN("(1-7 of 22)");
    TMUX("send-keys", "s", "s");
    AWAIT_SCREEN("BACKLOG\nz?bu     waiting ");
    TMUX("send-keys", "NPage", "NPage", "NPage", "Up");
    AWAIT_SCREEN("of 22)");
    AWAIT_SCREEN("a29");
    close_top();
}

START_TEST(enter_opens_a_looper)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'post','to':'web/sweep','key':'k','every':60000}");
    OK(peer, "{'op':'subscribe','to':'web/hook','group':'hooks'}");
    for (int i = 0; i < 25; i++) {
        OK(peer, "{'op':'post','to':'web/hook'}");
        OK(peer, "{'op':'nack','lease':%lld,'dead':true,'reason':'error %d\\u001b'}",
           INT_OF(EVENT(peer, "{}"), "lease"), 500 + i);
        ADVANCE(peer, 1000);
    }
    open_top("C.UTF-8");
    TMUX("send-keys", "Down", "Enter");
    AWAIT_SCREEN("hooks  web/hook");
    AWAIT_SCREEN("web/sweep  k    every 1m  in 35s");
    TMUX("send-keys", "NPage");
    AWAIT_SCREEN("error 524\\x1b");
    TMUX("send-keys", "NPage", "NPage", "NPage", "NPage");
    AWAIT_SCREEN("error 505");
    ck_assert_ptr_null(strstr(SCREEN(), "error 504"));

    OUTPUT("quit", "web", "--force");
    AWAIT_SCREEN("no looper");
    TMUX("send-keys", "Escape");
    AWAIT_SCREEN("LOOPER");
    close_top();
}

START_TEST(top_survives_resizes_and_restarts)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);

    open_top("C.UTF-8");
    TMUX("resize-window", "-x", "31", "-y", "8");
    AWAIT_SCREEN("LOOPER   STATE      IN/s OUT/s\n");
    TMUX("resize-window", "-x", "2", "-y", "2");
    daemon_kill(mqd);
    TMUX("resize-window", "-x", "120", "-y", "20");
    AWAIT_SCREEN("The daemon is gone");
    daemon_restart(mqd);
    OUTPUT("create", "reborn");
    AWAIT_SCREEN("reborn");
    ck_assert_ptr_null(strstr(SCREEN(), "gone"));
    close_top();
}

START_TEST(top_needs_a_terminal_or_json)
{
    DAEMON_START(.manual_clock = false);
    FAILS(2, "needs a terminal", "top");
    struct process *top =
        PROCESS_START(SHELL("mqctl top --json --interval 50ms | head -2 | tail -1"));
    ASSERT_MATCH(match_parse(process_output(ENDS(0, top))), "{'loopers':[{'looper':'main'}]}");
}

START_TEST(zsh_completes_live_names)
{
    DAEMON_START(.manual_clock = false);
    OUTPUT("create", "host:1");
    scratch_write(".zshrc",
                  scratch_printf("PS1='ready '; fpath=(%s $fpath)\n"
                                 "autoload compinit; compinit -uD\n",
                                 (char *)scratch_keep(realpath("src/mqctl/completion", NULL))));
    open_terminal(scratch_printf("ZDOTDIR=%s zsh -d", scratch_path(".")));
    AWAIT_SCREEN("ready");
    TMUX("send-keys", "mqctl po", "Tab", "ho", "Tab", "t --if", "Tab", "k", "Tab");
    AWAIT_SCREEN("mqctl post host:1/t --if-pending keep");
}

TEST_SUITE("screen", top_shows_backlogs_and_rates, top_sorts_and_scrolls, enter_opens_a_looper,
           top_survives_resizes_and_restarts, top_needs_a_terminal_or_json,
           zsh_completes_live_names)
