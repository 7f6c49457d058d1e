/* mqd-bridge: starts a relay for each export and import, and stops them on a signal. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "bridge/export.h"
#include "bridge/import.h"
#include "bridge/log.h"

#define CLOSE_TIMEOUT_MS 5000

struct bridge {
    struct options options;
    char machine[OPTIONS_NAME_MAX + 1];
    struct relay *relays[RULES_MAX];
    size_t started;
};

static int check_daemon(const char *socket)
{
    struct mqd *mq;
    int r = mqd_open(&mq, socket, 0);

    if (r < 0)
        log_line("cannot connect to mqd at %s: %s; %s", socket, strerror(-r),
                 r == -EACCES ? "is this user in the socket's group?"
                              : "start it, or name its socket with --socket");
    mqd_close(mq);
    return r;
}

/* Two daemons must never have one name, or each would get half of the messages. Host names repeat
 * and change, so they serve only where there is no machine id, which is itself kept private. */
static void name_machine(struct bridge *bridge)
{
    char id[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    FILE *file = fopen("/etc/machine-id", "re");

    if (!file || fscanf(file, "%32[0-9a-f]", id) != 1)
        gethostname(id, sizeof(id) - 1);
    if (file)
        fclose(file);
    const char *socket = realpath(bridge->options.socket, path) ? path : bridge->options.socket;
    snprintf(bridge->machine, sizeof(bridge->machine), "%016" PRIx64,
             (uint64_t)XXH64(socket, strlen(socket), XXH64(id, strlen(id), 0)));
}

static int start(struct bridge *bridge, struct problem *problem)
{
    const struct options *options = &bridge->options;
    const char *machine = options->name ? options->name : bridge->machine;
    int r = 0;

    name_machine(bridge);
    for (size_t i = 0; r == 0 && i < options->rule_count; i++)
        r = relay_new(&bridge->relays[i], options->rules[i].import ? &import_type : &export_type,
                      options, &options->rules[i], machine, problem);
    while (r == 0 && bridge->started < options->rule_count) {
        struct relay *relay = bridge->relays[bridge->started];
        r = -pthread_create(&relay->thread, NULL, relay_run, relay);
        if (r < 0)
            return problem_set(problem, r, "cannot start a thread: %s", strerror(-r));
        bridge->started++;
    }
    return r;
}

static void ask_to_stop(struct bridge *bridge)
{
    for (size_t i = 0; i < bridge->started; i++)
        relay_stop(bridge->relays[i]);
}

/* Meanwhile passes on any further signal. */
static void stop(struct bridge *bridge, const sigset_t *signals)
{
    const struct timespec moment = { .tv_nsec = 10 * NS_PER_MS };

    ask_to_stop(bridge);
    for (size_t i = 0; i < bridge->started; i++)
        while (pthread_tryjoin_np(bridge->relays[i]->thread, NULL) == EBUSY)
            if (sigtimedwait(signals, NULL, &moment) > 0)
                ask_to_stop(bridge);

    for (size_t i = 0; i < bridge->options.rule_count && bridge->relays[i]; i++)
        hub_close(&bridge->relays[i]->hub);
    /* If libnats' threads linger they may still call back, so the relays must stay. */
    if (nats_CloseAndWait(CLOSE_TIMEOUT_MS) == NATS_OK)
        for (size_t i = 0; i < bridge->options.rule_count; i++)
            relay_free(bridge->relays[i]);
}

int main(int argc, char **argv)
{
    static struct bridge bridge;
    struct problem problem;
    sigset_t signals;

    options_parse(&bridge.options, argc, argv);
    if (check_daemon(bridge.options.socket) < 0)
        return EXIT_UNREACHABLE;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    int r = start(&bridge, &problem);
    if (r < 0)
        log_line("%s", problem.text);
    else
        sigwait(&signals, &(int){ 0 });
    stop(&bridge, &signals);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
