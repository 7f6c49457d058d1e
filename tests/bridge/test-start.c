/* The command line, credentials and TLS. */
#include "bridge/bridge.h"
#include "support/suite.h"

#define SECRET "s3\\\"cr:et"
#define SECRET_IN_CONFIG "'" SECRET "'"

/* The harness points $MQD_SOCKET at nothing, so no command here gets as far as NATS. */
#define EXITS(status, text, ...) exits(status, text, STRINGS("mqd-bridge", __VA_ARGS__))
#define REFUSES(text, ...) EXITS(2, text, "--nats", "127.0.0.1:1", __VA_ARGS__)
#define ACCEPTS(...) EXITS(3, "cannot connect to mqd at", "--nats", "127.0.0.1:1", __VA_ARGS__)

static void exits(int status, const char *text, const char *const *argv)
{
    struct process *bridge = PROCESS_RUN(.argv = argv);

    ASSERT_CONTAINS(status ? process_errors(bridge) : process_output(bridge), text);
    ck_assert_int_eq(bridge->status, status);
    ck_assert_ptr_null(strstr(process_errors(bridge), "hunter2"));
}

START_TEST(usage_errors_name_their_cause)
{
    EXITS(0, "Examples:", "--help");
    EXITS(0, "mqd-bridge " MQD_VERSION "\n", "--version");
    EXITS(2, "--nats is missing", "--export", "out");
    REFUSES("nothing to do", "--stream", "s");
    REFUSES("did you mean --export?", "--exprot", "out");
    REFUSES("--export needs a value", "--export", "--share", "x");
    REFUSES("--export needs a value", "--export");
    REFUSES("--export needs a value", "--export=");
    REFUSES("--user takes no value", "--user=me");
    REFUSES("--stream is given twice", "--stream", "a", "--stream=b");
    REFUSES("unknown option -export; did you mean --export?", "-export", "out");
    REFUSES("limits, interest or workqueue", "--export", "out", "--retention", "all");
    REFUSES("missing its quotes", "--export", "out/a", "out/b");
    REFUSES("'**' may only be the last", "--export", "out/**/x");
    REFUSES("bad looper after '='", "--import", "out=jobs/x");
    REFUSES("need an --import", "--export", "out", "--share", "x");
    REFUSES("letters, digits", "--import", "out", "--share", "a.b");
    REFUSES("from 1 to", "--import", "out", "--window", "0");
    REFUSES("bad --ack-wait", "--import", "out", "--ack-wait", "30");
    REFUSES("takes a size", "--export", "out", "--max-bytes", "1 gigabyte");
    REFUSES("go together", "--export", "out", "--tls-cert", "c.pem");
    REFUSES("nats:// and tls://", "--export", "out", "--nats", "http://127.0.0.1:1");
}

START_TEST(max_bytes_takes_any_number_with_any_unit)
{
    for (const char *const *size =
             STRINGS("65536", "65536iB", "1000000.0", "1e9", ".5G", "+64 kb", "4194304T");
         *size; size++)
        ACCEPTS("--export", "out", "--max-bytes", *size);
    for (const char *const *size = STRINGS("65535", "4194305T", "G", "inf", "nan", "-1G", "1P");
         *size; size++)
        REFUSES("takes a size", "--export", "out", "--max-bytes", *size);
}
END_TEST

START_TEST(secrets_in_arguments_are_refused_and_not_repeated)
{
    REFUSES("--login-file", "--export", "out", "--nats", "nats://me:hunter2@127.0.0.1:1");
    REFUSES("unknown option --password", "--export", "out", "--password=hunter2");
    REFUSES("did you mean --token-file?", "--export", "out", "--token=hunter2");
    REFUSES("belongs to no option", "--export", "out", "nats://hunter2@127.0.0.1:1");
}

START_TEST(loops_and_overlaps_are_refused)
{
    REFUSES("would loop", "--export", "out/**", "--import", "out/**");
    REFUSES("would loop", "--import", "out/*/x", "--export", "out/a/*");
    REFUSES("would loop", "--export", "a", "--import", "a=b", "--export", "b/x");
    REFUSES("overlap", "--export", "out", "--export", "out/a");
    REFUSES("overlap", "--import", "out/*=in", "--import", "out/a=in");
    ACCEPTS("--export", "out/**", "--import", "out/**=jobs");
    ACCEPTS("--export", "chat/here/*", "--import", "chat/there/*");
    ACCEPTS("--import", "a=in", "--import", "b=in", "--import", "a=other");
}

static void expect_failure(struct process *bridge, const char *text)
{
    ck_assert_int_eq(process_wait(bridge), 1);
    ASSERT_CONTAINS(process_errors(bridge), text);
}

START_TEST(bad_files_are_named_at_once)
{
    struct daemon *mqd = DAEMON_START();
    const char *url = node_new("")->url, *junk = scratch_write("junk", "one\ntwo\n");

    expect_failure(BRIDGE_SPAWN(mqd, url, "--export", "out", "--creds", scratch_path("absent")),
                   "absent: No such file");
    expect_failure(BRIDGE_SPAWN(mqd, url, "--export", "out", "--token-file", junk), "one line");
    const char *utf16 = scratch_path("utf16");
    PROCESS_RUN(ARGV("iconv", "-f", "UTF-8", "-t", "UTF-16LE", "-o", utf16), .input = "token");
    expect_failure(BRIDGE_SPAWN(mqd, url, "--export", "out", "--token-file", utf16), "not UTF-8");
    expect_failure(BRIDGE_SPAWN(mqd, url, "--export", "out", "--tls-ca", junk), "set up TLS");
    expect_failure(
        BRIDGE_SPAWN(mqd, url, "--export", "out", "--login-file", scratch_write("login", "me")),
        "USER:PASSWORD");
}

START_TEST(tokens_and_passwords_come_from_files)
{
    struct daemon *mqd = DAEMON_START();
    struct node *by_token = node_start(node_new("authorization { token: " SECRET_IN_CONFIG " }"));
    struct node *by_user =
        node_start(node_new("authorization { user: me, password: " SECRET_IN_CONFIG " }"));
    const char *token = scratch_write("token", "\xef\xbb\xbf" SECRET "\r\n\r\n");

    BRIDGE_START(mqd, by_token->url, "--export", "a", "--token-file", token);
    BRIDGE_START(mqd, by_user->url, "--export", "b", "--login-file",
                 scratch_write("login", "me:" SECRET));
    struct process *wrong = BRIDGE_SPAWN(mqd, by_user->url, "--export", "c", "--token-file", token);
    ck_assert_ptr_null(strstr(process_await_errors(wrong, "Authorization Violation"), "cr:et"));
}

START_TEST(a_credentials_file_signs_in)
{
    const char *creds = scratch_path("user.creds");
    struct process *maker = PROCESS_RUN(ARGV("node", "tests/bridge/make-operator.mjs", creds));
    ck_assert_msg(maker->status == 0, "%s", process_errors(maker));
    struct node *node = node_start(node_new(process_output(maker)));
    struct daemon *mqd = DAEMON_START();

    BRIDGE_START(mqd, node->url, "--export", "a", "--creds", creds);
    process_await_errors(BRIDGE_SPAWN(mqd, node->url, "--export", "b"), "Authorization Violation");

    const char *crlf = process_output(PROCESS_RUN(ARGV("sed", "s/$/\r/", creds)));
    BRIDGE_START(mqd, node->url, "--export", "c", "--creds", scratch_write("crlf.creds", crlf));
    process_await_errors(
        BRIDGE_SPAWN(mqd, node->url, "--export", "d", "--creds", scratch_write("empty.creds", "")),
        "empty.creds has no user JWT");
}

START_TEST(it_returns_after_being_turned_away)
{
    struct daemon *mqd = DAEMON_START();
    struct node *node = node_start(node_new("authorization { token: right }"));
    char *config = scratch_read(node->config_path), *token = strstr(config, "right");
    struct process *bridge = BRIDGE_START(mqd, node->url, "--export", "out", "--token-file",
                                          scratch_write("token", "right\n"));

    *token = 'l';
    scratch_write(strrchr(node->config_path, '/') + 1, config);
    node_kill(node);
    node_start(node);
    process_await_errors(bridge, "waiting: cannot connect to NATS");

    *token = 'r';
    scratch_write(strrchr(node->config_path, '/') + 1, config);
    node_kill(node);
    node_start(node);
    WAIT_UNTIL(count_in(process_errors(bridge), ": running") == 2);
}

/* Makes NAME.pem, which signs itself, and NAME.key; returns the path without either ending. */
static const char *certify(const char *name, const char *host)
{
    const char *base = scratch_path(name);
    struct process *openssl = PROCESS_RUN(
        ARGV("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
             "-nodes", "-subj", scratch_printf("/CN=%s", name), "-addext",
             scratch_printf("subjectAltName=%s", host), "-keyout", scratch_printf("%s.key", base),
             "-out", scratch_printf("%s.pem", base)));

    ck_assert_msg(openssl->status == 0, "%s", process_errors(openssl));
    return base;
}

static struct node *start_tls(const char *server, const char *client)
{
    return node_start(node_new(scratch_printf(
        "tls { cert_file: '%s.pem', key_file: '%s.key', ca_file: '%s.pem', verify: true, "
        "timeout: 20 }",
        server, server, client)));
}

static struct process *dial_tls(const struct daemon *mqd, const char *host, const struct node *node,
                                const char *ca, const char *client)
{
    return BRIDGE_SPAWN(mqd, scratch_printf("tls://%s:%d", host, node->port), "--export", "out",
                        "--tls-ca", scratch_printf("%s.pem", ca), "--tls-cert",
                        scratch_printf("%s.pem", client), "--tls-key",
                        scratch_printf("%s.key", client));
}

START_TEST(tls_checks_both_ends)
{
    struct daemon *mqd = DAEMON_START();
    const char *server = certify("server", "IP:127.0.0.1"), *client = certify("client", "DNS:me");
    struct node *node = start_tls(server, client), *misnamed = start_tls(client, client);
    const char *refusal = "waiting: cannot connect to NATS";

    process_await_errors(dial_tls(mqd, "127.0.0.1", node, server, client), ": running");
    process_await_errors(dial_tls(mqd, "127.0.0.1", node, client, client), refusal);
    process_await_errors(dial_tls(mqd, "127.0.0.1", node, server, server), refusal);
    process_await_errors(dial_tls(mqd, "127.0.0.1", misnamed, client, client), refusal);
}

START_TEST(a_tls_url_never_falls_back_to_plain_text)
{
    const char *url = scratch_printf("TLS://127.0.0.1:%d", node_start(node_new(""))->port);

    process_await_errors(BRIDGE_SPAWN(DAEMON_START(), url, "--export", "out"),
                         "waiting: cannot connect to NATS");
}

TEST_SUITE("start", usage_errors_name_their_cause, max_bytes_takes_any_number_with_any_unit,
           secrets_in_arguments_are_refused_and_not_repeated, loops_and_overlaps_are_refused,
           bad_files_are_named_at_once, tokens_and_passwords_come_from_files,
           a_credentials_file_signs_in, it_returns_after_being_turned_away, tls_checks_both_ends,
           a_tls_url_never_falls_back_to_plain_text)
