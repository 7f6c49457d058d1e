/* Any bytes as a handover: they are refused, or give a daemon that runs and stops with nothing
 * left. It gets no path from them, and a socket of its own for each descriptor. */
#include <cjson/cJSON.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/pool.h"
#include "config/load.h"
#include "daemon/os/closer.h"
#include "daemon/persist/state.h"
#include "daemon/server.h"
#include "fuzz.h"

#define DESCRIPTORS_MAX 32
#define PASSES 4

static struct ends {
    int near, far;
    ino_t inode;
} sockets[DESCRIPTORS_MAX];
static size_t socket_count;

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static int adopt(UNUSED int number)
{
    int pair[2];

    if (socket_count == DESCRIPTORS_MAX)
        return -EMFILE;
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    sockets[socket_count++] = (struct ends){ pair[0], pair[1], inode_of(pair[0]) };
    return pair[0];
}

/* A daemon that cannot read its handover exits, and so does not close all that it was given. */
static void close_sockets(void)
{
    while (closer_backlog())
        sched_yield();
    for (const struct ends *ends = sockets; ends < sockets + socket_count; ends++) {
        if (inode_of(ends->near) == ends->inode)
            close(ends->near);
        close(ends->far);
    }
    socket_count = 0;
}

static void remove_paths(cJSON *document)
{
    static const char *const names[] = { "store", "socket", "program_fd" };

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        while (cJSON_GetObjectItemCaseSensitive(document, names[i]))
            cJSON_DeleteItemFromObjectCaseSensitive(document, names[i]);
}

/* They are the store's, and there is none. */
static void drop_stubs(struct service *service)
{
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service) {
        const struct stub *stubs = (const void *)conn->stubs.data;
        for (size_t i = 0; i < buffer_size(&conn->stubs) / sizeof(*stubs); i++)
            if (stubs[i].remnant && --stubs[i].remnant->copies == 0)
                pool_free(broker_pool(service->broker), stubs[i].remnant, stubs[i].remnant->size);
        buffer_deinit(&conn->stubs);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct server server;
    struct service *service = &server.wire.service;
    struct handover_file file;
    const struct options options = {
        .config_path = "/dev/null", .manual_clock = true, .log_level = LOG_EMERG, .handover = &file
    };
    const int fd = memfd_create("handover", 0);
    char error[CONFIG_ERROR_MAX];
    struct config *config;
    sigset_t signals;

    assert(write(fd, data, size) == (ssize_t)size);
    assert(config_parse(&config, "config", SPAN(""), NULL, error) == 0);
    log_set_level(LOG_EMERG);
    handover_file_open(&file, fd);
    file.adopt = adopt;
    remove_paths(file.levels[0].item);
    pthread_sigmask(SIG_SETMASK, NULL, &signals);
    const int r = server_init(&server, config, &options);
    pthread_sigmask(SIG_SETMASK, &signals, NULL); /* they are for the fuzzer, not the daemon */

    drop_stubs(service);
    for (int pass = 0; r == 0 && pass < PASSES; pass++) {
        broker_set_time(service->broker, ns_add(broker_now(service->broker), pass * NS_PER_SEC));
        server_pass(&server, false);
    }
    assert(server_deinit(&server) == 0);
    close_sockets();
    return 0;
}
