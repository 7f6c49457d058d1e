#include "bridge/stand-in.h"

#include <check.h>
#include <netinet/in.h>
#include <string.h>

#include "bridge/node.h"

static bool starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void put(struct stand_in *server, const char *text)
{
    ck_assert_int_eq(send(fileno(server->connection), text, strlen(text), MSG_NOSIGNAL),
                     (ssize_t)strlen(text));
}

struct stand_in *stand_in_new(void)
{
    struct stand_in *server = scratch_keep(calloc(1, sizeof(*server)));
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    const struct timeval timeout = { .tv_sec = PATIENCE_MS / 1000 };
    socklen_t size = sizeof(address);
    int fd = server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)), 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    ck_assert_int_eq(listen(fd, 1), 0);
    server->url = scratch_printf("nats://127.0.0.1:%d", ntohs(address.sin_port));
    server->stream = "'name':'mqd','subjects':['mqd.out.\\u003e']";
    server->consumer = "'filter_subject':'mqd.out.\\u003e','ack_policy':'explicit',"
                       "'ack_wait':3600000000000,'max_ack_pending':-1";
    return server;
}

/* Before the bridge is stopped, which would otherwise wait for answers. */
static void hang_up(void *thing)
{
    struct stand_in *server = thing;

    shutdown(server->listener, SHUT_RDWR);
    fclose(server->connection);
}

static void greet(struct stand_in *server)
{
    server->connection = fdopen(accept4(server->listener, NULL, NULL, SOCK_CLOEXEC), "r");
    ck_assert_msg(server->connection, "nobody connected");
    scratch_defer(hang_up, server);
    put(server, "INFO {\"server_id\":\"S\",\"version\":\"2.11.17\",\"proto\":1,\"headers\":true,"
                "\"max_payload\":1048576}\r\n");
}

static char *read_text(struct stand_in *server, size_t size)
{
    char *text = scratch_keep(calloc(1, size + 1));

    ck_assert_uint_eq(fread(text, 1, size, server->connection), size);
    return text;
}

/* Reads what follows the @count @words of PUB SUBJECT [REPLY] SIZE, or of HPUB, which has the
 * headers' size before that. */
static struct sent read_publication(struct stand_in *server, char **words, int count)
{
    bool has_headers = *words[0] == 'H';
    size_t header_size = has_headers ? strtoul(words[count - 2], NULL, 10) : 0;
    char *block = read_text(server, header_size);

    if (has_headers)
        block[header_size - strlen("\r\n")] = '\0';
    return (struct sent){
        .subject = words[1],
        .reply = count == 4 + has_headers ? words[2] : NULL,
        .headers = has_headers ? strchr(block, '\n') + 1 : "",
        .payload = read_text(server, strtoul(words[count - 1], NULL, 10) - header_size),
    };
}

static struct sent receive(struct stand_in *server)
{
    for (int64_t start_ms = scratch_now_ms();;) {
        char line[4096], *words[5] = { "" };
        int count = 0;

        ck_assert_msg(scratch_now_ms() - start_ms < PATIENCE_MS &&
                          fgets(line, sizeof(line), server->connection),
                      "nothing was published");
        for (char *rest = scratch_printf("%s", line), *word;
             count < 5 && (word = strtok_r(NULL, " \r\n", &rest));)
            words[count++] = word;
        if (starts(line, "PING")) {
            put(server, "PONG\r\n");
        } else if (count == 3 && starts(line, "SUB ")) {
            words[1][strcspn(words[1], "*")] = '\0';
            server->inboxes[strtoul(words[2], NULL, 10) % ARRAY_LEN(server->inboxes)] = words[1];
        } else if (count >= 3 && (starts(line, "PUB ") || starts(line, "HPUB "))) {
            return read_publication(server, words, count);
        }
    }
}

struct sent stand_in_await(struct stand_in *server, const char *prefix)
{
    if (!server->connection)
        greet(server);
    for (;;) {
        struct sent sent = receive(server);
        const char *config = starts(sent.subject, "$JS.API.STREAM.INFO.")     ? server->stream
                             : starts(sent.subject, "$JS.API.CONSUMER.INFO.") ? server->consumer
                                                                              : NULL;
        if (!config) {
            ck_assert_msg(starts(sent.subject, prefix), "%s was published, not %s: %s",
                          sent.subject, prefix, sent.payload);
            return sent;
        }
        stand_in_answer(server, sent, scratch_printf("{'config':{%s}}", config));
    }
}

static size_t subscription_of(const struct stand_in *server, struct sent request)
{
    for (size_t id = 0; id < ARRAY_LEN(server->inboxes); id++)
        if (server->inboxes[id] && starts(request.reply, server->inboxes[id]))
            return id;
    ck_abort_msg("nobody listens at %s", request.reply);
    return 0;
}

void stand_in_answer(struct stand_in *server, struct sent request, const char *json)
{
    char *text = scratch_printf("MSG %s %zu %zu\r\n%s\r\n", request.reply,
                                subscription_of(server, request), strlen(json), json);

    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    put(server, text);
}

void stand_in_end(struct stand_in *server, struct sent request, const char *status, int unsent)
{
    const char *block =
        scratch_printf("NATS/1.0 %s\r\nNats-Pending-Messages: %d\r\nNats-Pending-Bytes: 99\r\n\r\n",
                       status, unsent);

    put(server,
        scratch_printf("HMSG %s %zu %zu %zu\r\n%s\r\n", request.reply,
                       subscription_of(server, request), strlen(block), strlen(block), block));
}

void stand_in_deliver(struct stand_in *server, struct sent request, int seq)
{
    const char *body = scratch_printf("%d", seq);

    put(server, scratch_printf("MSG mqd.out.a %zu $JS.ACK.mqd.c.1.%d.%d.1.0 %zu\r\n%s\r\n",
                               subscription_of(server, request), seq, seq, strlen(body), body));
}
