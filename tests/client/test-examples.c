/* Runs each of docs/examples, and looks at the libraries as a user's linker does. */
#include <signal.h>

#include "client/helpers.h"

static const char *built(const char *name)
{
    return scratch_printf("%s/%s", getenv("MQD_BUILD"), name);
}

static char *output_of(struct process *process)
{
    ck_assert_msg(process_wait(process) == 0, "%s: %s", process->name, process_errors(process));
    return process_output(process);
}

START_TEST(the_poster_posts_linked_either_way)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = true));

    OK(peer, "{'op':'subscribe','to':'mail/send'}");
    output_of(PROCESS_RUN(ARGV(built("examples/post"), "[1]")));
    output_of(PROCESS_RUN(ARGV(built("examples/post-static"), "[2]")));
    ADVANCE(peer, 499);
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    EVENT(peer, "{'body':[1]}");
    EVENT(peer, "{'body':[2]}");

    struct process *wrong = PROCESS_RUN(ARGV(built("examples/post"), "hello"));
    ck_assert_int_eq(wrong->status, 1);
    ASSERT_CONTAINS(process_errors(wrong), "body is not valid JSON at byte 0");
}
END_TEST

START_TEST(the_worker_works_across_a_restart)
{
    struct daemon *daemon = DAEMON_START(0);
    struct process *worker = PROCESS_START(ARGV(built("examples/worker")));

    for (int i = 1; i <= 2; i++) {
        if (i == 2)
            daemon_restart(daemon);
        struct peer *peer = peer_connect(daemon);
        OK(peer, "{'op':'post','to':'mail/send','body':%d,'notify':true}", i);
        EVENT(peer, "{'event':'done','outcome':'acked','result':'sent'}");
    }
    OK(peer_connect(daemon), "{'op':'quit','looper':'mail'}");
    ck_assert_str_eq(output_of(worker), "sending 1\nsending 2\n");
}
END_TEST

START_TEST(the_handler_never_handles_what_it_has_removed)
{
    DAEMON_START(0);
    ck_assert_str_eq(output_of(PROCESS_RUN(ARGV(built("examples/handler")))), "asking\nanswered\n");
}
END_TEST

START_TEST(the_event_loop_listens_across_a_restart)
{
    struct daemon *daemon = DAEMON_START(0);
    struct process *loop = PROCESS_START(ARGV(built("examples/sd-event")));

    OK(peer_connect(daemon), "{'op':'post','to':'sensors/door','body':1}");
    process_await_output(loop, "door 1\n");
    daemon_restart(daemon);
    OK(peer_connect(daemon), "{'op':'post','to':'sensors/door','body':2}");
    process_await_output(loop, "door 2\n");
    process_signal(loop, SIGTERM);
    ck_assert_str_eq(output_of(loop), "listening\nsensors/door 1\n"
                                      "waiting: the daemon has stopped\n"
                                      "listening\nsensors/door 2\n");
}
END_TEST

START_TEST(the_shell_client_gets_its_message)
{
    DAEMON_START(0);
    const char *output = output_of(PROCESS_RUN(ARGV("sh", "docs/examples/client.sh")));
    ASSERT_CONTAINS(output, "\"ok\":true");
    ASSERT_MATCH(match_parse(strchr(output, '\n')), "{'to':'demo/shell','body':'hello'}");
}
END_TEST

static char *shell(const char *script)
{
    return output_of(PROCESS_RUN(SHELL(script), .env = STRINGS("LC_ALL=C")));
}

/* The header's functions, sorted, one on each line. */
static char *declared_names(void)
{
    return shell("sed -n 's/^[a-z].*[ *]\\(mqd_[a-z_]*\\)(.*/\\1/p' include/mqd.h | sort");
}

START_TEST(the_libraries_export_the_header_and_nothing_else)
{
    const char *declared = declared_names();

    ASSERT_CONTAINS(declared, "mqd_open\n");
    ck_assert_str_eq(shell("nm -gj --defined-only \"$MQD_BUILD/libmqd.a\" | sort"), declared);
    ck_assert_str_eq(shell("nm -Dj --defined-only \"$MQD_BUILD/libmqd.so\" | "
                           "sed '/^MQD_0/d; s/@@MQD_0$//' | sort"),
                     declared);
    ASSERT_CONTAINS(shell("readelf -d \"$MQD_BUILD/libmqd.so\""), "soname: [libmqd.so.0]");
}
END_TEST

START_TEST(every_function_has_a_manual_page)
{
    const char *manual = scratch_read(built("man/libmqd.3"));
    char *names = declared_names();

    ASSERT_CONTAINS(manual, "int mqd_flush(struct mqd *mq);");
    for (const char *name; *(name = strsep(&names, "\n"));) {
        ck_assert_str_eq(scratch_read(built(scratch_printf("man/%s.3", name))),
                         ".so man3/libmqd.3\n");
        ASSERT_CONTAINS(manual, scratch_printf("%s(", name));
    }
}
END_TEST

TEST_SUITE("client examples", the_poster_posts_linked_either_way, the_worker_works_across_a_restart,
           the_handler_never_handles_what_it_has_removed, the_event_loop_listens_across_a_restart,
           the_shell_client_gets_its_message, the_libraries_export_the_header_and_nothing_else,
           every_function_has_a_manual_page)
