/* What mqctl says to someone who looks in the wrong place, or has an older daemon. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "mqctl/run.h"

static void give_up(struct peer *peer, const char *looper, const char *key)
{
    OK(peer, "{'op':'subscribe','to':'%s','group':'g','count':1}", looper);
    OUTPUT("post", scratch_printf("%s/t", looper), "--key", key);
    OK(peer, "{'op':'nack','lease':%lld,'dead':true,'reason':'%s failed'}",
       INT_OF(EVENT(peer, "{'event':'message'}"), "lease"), key);
}

START_TEST(dump_shows_current_values)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/a", "--retain", "--key", "k", "one");
    OUTPUT("post", "q/b", "--retain", "two");

    const char *dump = OUTPUT("dump", "q/a", "--bodies");
    ASSERT_CONTAINS(dump, "CURRENT VALUE OF");
    ASSERT_CONTAINS(dump, "one\n");
    ck_assert(!strstr(dump, "q/b") && !strstr(dump, "No matching"));
    ck_assert_ptr_null(strstr(OUTPUT("dump", "q"), "one"));
    ASSERT_CONTAINS(OUTPUT("dump", "q", "--limit", "1"), "There is more");
    ASSERT_CONTAINS(OUTPUT("dump", "q", "--key", "k"), "it is a current value");
    OK(peer, "{'op':'post','to':'q/will','on_close':'post'}");
    ASSERT_CONTAINS(OUTPUT("dump", "q/will"), "or a will");
    ASSERT_CONTAINS(OUTPUT("dump", "q", "--key", "other"), "No matching");
    ASSERT_CONTAINS(OUTPUT("list"), "VALUES\n");
}

START_TEST(dump_says_whether_the_selected_message_is_dead)
{
    give_up(run_daemon(), "q", "ann");

    const char *dump = OUTPUT("dump", "q", "--key", "ann", "--bodies", "--limit", "5");
    ASSERT_CONTAINS(dump, "ann failed");
    ck_assert_ptr_null(strstr(dump, "No matching"));
    dump = OUTPUT("dump", "q", "--key", "bob");
    ASSERT_CONTAINS(dump, "No matching");
    ck_assert(!strstr(dump, "gave up") && !strstr(dump, "ann failed"));
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "is dead, or has gone out");
}

START_TEST(dead_covers_every_looper_without_a_pattern)
{
    struct peer *peer = run_daemon();

    ck_assert_str_eq(OUTPUT("dead"), "");
    give_up(peer, "b", "bob");
    give_up(peer, "a", "ann");
    ASSERT_CONTAINS(strstr(OUTPUT("dead"), "ann failed"), "bob failed");
    ck_assert_ptr_null(strstr(OUTPUT("dead", "--key", "bob"), "ann"));
    ASSERT_CONTAINS(OUTPUT("dead", "--key", "bob"), "bob failed");
}

START_TEST(history_names_the_loopers_that_it_cannot_tell_of)
{
    struct peer *peer = peer_connect(DAEMON_START(.state = true));

    OUTPUT("create", "kept", "--history", "1d");
    give_up(peer, "kept", "ann");
    ck_assert_str_eq(process_errors(ENDS(0, PROCESS_START(MQCTL("history")))), "");
    give_up(peer, "unkept", "bob");
    FAILS(0, "no history is kept of unkept;", "history", "--kind", "dead");
}

START_TEST(a_person_is_told_of_a_mistyped_looper)
{
    static const char *const commands[] = { "dead", "retry", "purge", "remove", "history" };

    run_daemon();
    OUTPUT("post", "mail/t");
    for (size_t i = 0; i < ARRAY_LEN(commands); i++) {
        struct terminal *terminal = terminal_new();

        ENDS(0, PROCESS_START(MQCTL(commands[i], "mial/t", "--key", "k"), ON_TERMINAL(terminal)));
        AWAIT_SHOWN(terminal, "there is no looper 'mial'");
    }
    ck_assert_str_eq(process_errors(ENDS(0, PROCESS_START(MQCTL("retry", "mial")))), "");

    struct terminal *terminal = terminal_new();
    ENDS(1, PROCESS_START(MQCTL("get", "mail/t"), ON_TERMINAL(terminal)));
    AWAIT_SHOWN(terminal, "only a post with --retain");
    FAILS(2, "put --msg, --key or --tag before it", "retry", "mail", "42");
}

/* What release 0.1 replies. */
static const char *old_reply(const char *request)
{
    if (strstr(request, "\"ping\""))
        return "\"ok\":true,\"version\":\"0.1.0\",\"protocol\":1";
    if (!strstr(request, "\"stats\""))
        return "\"ok\":false,\"error\":\"unknown_op\",\"detail\":\"unknown op\"";
    if (strstr(request, "\"groups\""))
        return "\"ok\":false,\"error\":\"bad_request\",\"detail\":\"unknown field\"";
    return "\"ok\":true,\"version\":\"0.1.0\",\"loopers\":[{\"looper\":\"aged\",\"pending\":7}]";
}

static struct process *ask_old_daemon(const char *command, const char *option)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char request[256];

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", scratch_path(command));
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    struct process *process = PROCESS_START(MQCTL(command, "--socket", address.sun_path, option));
    FILE *client = fdopen(accept(listener, NULL, NULL), "r");
    ck_assert_ptr_nonnull(client);
    while (fgets(request, sizeof(request), client))
        dprintf(fileno(client), "{%s}\n", old_reply(request));
    fclose(client);
    close(listener);
    return process;
}

START_TEST(an_older_daemon_is_listed_or_named_as_the_cause)
{
    ASSERT_CONTAINS(process_output(ENDS(0, ask_old_daemon("list", NULL))), "aged");
    ASSERT_CONTAINS(process_errors(ENDS(4, ask_old_daemon("upgrade", NULL))),
                    "the daemon is mqd 0.1.0");

    const char *metrics = process_output(ENDS(0, ask_old_daemon("stats", "--prometheus")));
    ASSERT_CONTAINS(metrics, "\nmqd_looper_pending_messages{looper=\"aged\"} 7\n");
    ck_assert_ptr_null(strstr(metrics, "\nmqd_max_clients "));
}

TEST_SUITE("misses", dump_shows_current_values, dump_says_whether_the_selected_message_is_dead,
           dead_covers_every_looper_without_a_pattern,
           history_names_the_loopers_that_it_cannot_tell_of, a_person_is_told_of_a_mistyped_looper,
           an_older_daemon_is_listed_or_named_as_the_cause)
