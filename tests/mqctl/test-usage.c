/* The command line, the help, and what is said when there is no daemon. */
#include <grp.h>
#include <sys/stat.h>

#include "mqctl/run.h"

/* There is no daemon, so each of these is also found before connecting. */
START_TEST(usage_errors_say_what_is_wrong)
{
    static const char *const cases[][2] = {
        { "", "a command is missing" },
        { "psot q/t", "did you mean 'post'?" },
        { "subscribe q", "did you mean 'sub'?" },
        { "post q/t --dealy 5s", "did you mean '--delay'?" },
        { "post q/t -delay 5s", "did you mean '--delay'?" },
        { "sub q --delay 5s", "sub has no option '--delay'" },
        { "post q/t --delay", "--delay needs a value" },
        { "post q/t --delay soon", "expected a duration" },
        { "post q/t --ttl 30", "needs a unit" },
        { "post q/t --at noon", "expected a time" },
        { "post q/t --delay 1 --at 18:00", "cannot be used together" },
        { "post q/t --every 1m", "--every needs --key" },
        { "post q/t --what 2147483648", "whole number" },
        { "post q/t --key k --if-pending drop", "replace|keep|update" },
        { "post q/t --async=no", "takes no value" },
        { "post q/t --ttl 0", "must be longer than 0" },
        { "post q/t --priority 128", "from -128 to 127" },
        { "post q/t --after-tag ''", "it is empty" },
        { "post q/t --tz UTC", "--tz needs --cron" },
        { "post q/t --key k --every 1m --wait", "--every and --wait cannot" },
        { "post q/t --key k --unique 1h --if-pending keep", "--unique and --if-pending cannot" },
        { "post q/t --retain --volatile", "--retain and --volatile cannot" },
        { "post q/t --on-close never", "expected post|remove" },
        { "post q --addressed", "--addressed needs --lines" },
        { "post --lines --addressed 'q/*'", "bad PREFIX" },
        { "post --lines --addressed q body", "unexpected argument" },
        { "work q --rate fast -- true", "such as 10/1s" },
        { "work q --rate 1000001/s -- true", "the most is 1000000" },
        { "work q --rate 1/s --per 2s -- true", "takes no --per" },
        { "work q --jitter 20% -- true", "from 0 to 1" },
        { "work q --ordered --max-per-topic 2 -- true", "cannot be used together" },
        { "work q --dead-on 64,,65 -- true", "expected statuses" },
        { "work q --dead-on 0 -- true", "expected statuses" },
        { "reschedule q --delay 1s", "say which messages" },
        { "reschedule q --all", "say when" },
        { "announce q/t", "CMD is missing" },
        { "create q --when-full never", "expected refuse|drop_oldest" },
        { "post q/t --timeout 1s", "needs --wait" },
        { "post q/t --lines x", "takes no BODY" },
        { "post q/t hello world", "quote a body" },
        { "post q/t '{\"a\":}'", "not valid JSON at byte 5" },
        { "post q", "write LOOPER/TOPIC" },
        { "post", "ADDRESS is missing" },
        { "sub '*/t'", "bad PATTERN" },
        { "sub a b --count 1", "single pattern" },
        { "remove q", "say which messages" },
        { "purge q", "say which messages" },
        { "remove q --key \"$unset\"", "it is empty" },
        { "remove q --tag ''", "it is empty" },
        { "remove q --what 1 --what 2", "given twice" },
        { "unbarrier ten", "bad TOKEN" },
        { "ungroup q", "GROUP is missing" },
        { "work q", "CMD is missing" },
        { "work q cat", "put -- before" },
        { "barrier q --", "CMD is missing" },
        { "pause q --timeout 1s", "needs a command" },
        { "watch q/t", "--pid PID or --fd N" },
        { "watch q/t --fd 99", "Bad file descriptor" },
        { "create q --max-bytes lots", "expected a size" },
        { "create q --max-bytes 8388608G", "too large" },
        { "stats --prometheus --json", "cannot be used together" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct process *mqctl = PROCESS_RUN(SHELL(scratch_printf("exec mqctl %s", cases[i][0])));
        ASSERT_CONTAINS(process_errors(mqctl), cases[i][1]);
        ck_assert_str_eq(process_output(ENDS(2, mqctl)), "");
    }
}

/* Returns the part of the manual from the heading that names @command. */
static const char *manual_of(const char *manual, const char *command)
{
    const char *at = strstr(manual, scratch_printf("\n## %s", command));

    at = at ? at : strstr(manual, scratch_printf(", %s ", command));
    ck_assert_msg(at, "the manual lacks %s", command);
    return at;
}

START_TEST(every_command_has_help_and_is_in_the_manual)
{
    const char *manual = scratch_read("docs/man/mqctl.1.scd"), *overview = OUTPUT("--help");
    char *commands = OUTPUT("--complete", ""), *line;
    size_t count = 0;

    for (; (line = strsep(&commands, "\n")) && *line; count++) {
        const char *name = strsep(&line, "\t");
        char *help = OUTPUT(name, "--help");
        manual_of(manual, name);
        ASSERT_CONTAINS(overview, scratch_printf("\n  %s ", name));
        ASSERT_CONTAINS(strstr(help, "Examples:"), name);
        while ((line = strsep(&help, "\n"))) {
            ck_assert_msg(strlen(line) <= 80, "too wide: %s", line);
            if (strncmp(line, "  --", 4) != 0)
                continue;
            line += strncmp(line, "  --[no-]", 9) == 0 ? 9 : 4;
            ASSERT_CONTAINS(manual, scratch_printf("--%s", strsep(&line, " ")));
        }
    }
    ck_assert_uint_ge(count, 32);
}

START_TEST(help_and_version_need_nothing_else)
{
    ASSERT_CONTAINS(OUTPUT("help", "work"), "Usage: mqctl work");
    ASSERT_CONTAINS(OUTPUT("post", "--nonsense", "-h"), "Usage: mqctl post");
    ck_assert_str_eq(OUTPUT("--version"), "mqctl " MQD_VERSION "\n");
}

START_TEST(an_absent_daemon_is_named_with_its_remedy)
{
    const char *path = scratch_path("absent");

    FAILS(3, scratch_printf("%s: No such file or directory; start it with 'mqd --socket", path),
          "ping", "--socket", path);
    FAILS(3, "not a socket", "--socket", scratch_write("file", ""), "ping");
    FAILS(3, "too long; check --socket", "--socket", scratch_repeat("x", 200), "ping");
    FAILS(3, "start it with 'systemctl --user start mqd'", "--user", "ping");
    FAILS(3, path, "--socket", path, "sub", "q");
    FAILS(3, path, "--socket", path, "work", "q", "--", "true");
    FAILS(3, path, "--socket", path, "monitor");
    FAILS(3, path, "--socket", path, "top");
}

START_TEST(a_stale_socket_is_named_with_its_remedy)
{
    daemon_kill(DAEMON_START(.manual_clock = false));
    FAILS(3, "Connection refused; start it with", "ping");
}

START_TEST(the_socket_is_chosen_in_order)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);

    ASSERT_CONTAINS(OUTPUT("ping"), "protocol 1");
    setenv("XDG_RUNTIME_DIR", scratch_path("runtime"), 1);
    FAILS(3, "runtime/mqd.sock", "--user", "ping");
    ASSERT_CONTAINS(OUTPUT("--user", "ping", scratch_printf("--socket=%s", mqd->socket_path)),
                    "mqd");
    unsetenv("XDG_RUNTIME_DIR");
    FAILS(3, "XDG_RUNTIME_DIR", "--user", "ping");
}

START_TEST(a_refused_user_is_told_what_to_do)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);
    uid_t outsider = geteuid() == 0 ? 65534 : 0;

    if (outsider) {
        ck_assert_int_eq(chown(mqd->socket_path, 0, 1), 0);
        ASSERT_CONTAINS(process_errors(ENDS(3, PROCESS_START(MQCTL("ping"), .uid = outsider))),
                        scratch_printf("join the group '%s'", getgrgid(1)->gr_name));
    }
    ck_assert_int_eq(chmod(mqd->socket_path, 0400), 0);
    ASSERT_CONTAINS(process_errors(ENDS(3, PROCESS_START(MQCTL("ping"), .uid = outsider))),
                    "has mode 0400");

    ck_assert_int_eq(mkdir(scratch_path("closed"), 0), 0);
    setenv("MQD_SOCKET", scratch_path("closed/mqd.sock"), 1);
    struct process *ping = PROCESS_RUN(MQCTL("ping"), .uid = outsider);
    ck_assert_int_eq(rmdir(scratch_path("closed")), 0);
    ASSERT_CONTAINS(process_errors(ENDS(3, ping)), "may not enter a directory");
}

START_TEST(a_frozen_daemon_times_out)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);

    process_freeze(mqd->process);
    FAILS(5, "does not answer", "ping", "--timeout", "10ms");
    process_signal(mqd->process, SIGCONT);
}

static char *complete_in_bash(const char *line)
{
    const char *script = ". src/mqctl/completion/mqctl.bash; COMP_LINE=$0 COMP_POINT=${#0}; _mqctl;"
                         "printf '%s\\n' \"${COMPREPLY[@]}\" | LC_ALL=C sort | paste -sd ' '";
    return process_output(ENDS(0, PROCESS_START(ARGV("bash", "-c", script, line))));
}

START_TEST(bash_completes_live_names)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = false));

    OK(peer, "{'op':'subscribe','to':'mail','group':'senders'}");
    OK(peer, "{'op':'create','looper':'host:1'}");
    OK(peer, "{'op':'create','looper':'$(id)'}");
    ck_assert_str_eq(complete_in_bash("mqctl st"), "stats status\n");
    ck_assert_str_eq(complete_in_bash("mqctl --json status ma"), "mail main\n");
    ck_assert_str_eq(complete_in_bash("mqctl post --delay 5 ma"), "mail/ main/\n");
    ck_assert_str_eq(complete_in_bash("mqctl post q/t --de"), "--delay\n");
    ck_assert_str_eq(complete_in_bash("mqctl post q/t --as "), "json text\n");
    ck_assert_str_eq(complete_in_bash("mqctl post q/t --aft"), "--after-tag\n");
    ck_assert_str_eq(complete_in_bash("mqctl post q/t --on-close "), "post remove\n");
    ck_assert_str_eq(complete_in_bash("mqctl ungroup mail "), "senders\n");
    ck_assert_str_eq(complete_in_bash("mqctl dump host:"), "1\n");
    ck_assert_str_eq(complete_in_bash("mqctl dump $"), "\\$\\(id\\)\n");
    ck_assert_str_eq(
        complete_in_bash(scratch_printf("mqctl --socket %s status ", scratch_path("absent"))),
        "\n");
}

TEST_SUITE("usage", usage_errors_say_what_is_wrong, every_command_has_help_and_is_in_the_manual,
           help_and_version_need_nothing_else, an_absent_daemon_is_named_with_its_remedy,
           a_stale_socket_is_named_with_its_remedy, the_socket_is_chosen_in_order,
           a_refused_user_is_told_what_to_do, a_frozen_daemon_times_out, bash_completes_live_names)
