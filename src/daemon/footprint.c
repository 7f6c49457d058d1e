#include "daemon/footprint.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "core/topic.h"
#include "daemon/conn.h"
#include "daemon/server.h"

/* Below this, what counts against no limit would be most of it: the store's cache, for one. */
#define BOUND_MIN (16 * MIB)
#define RETRY_NS (100 * NS_PER_MS)

struct resident {
    uint64_t all, of_files;
};

static struct resident measure(void)
{
    const uint64_t page = (uint64_t)getpagesize();
    char text[128] = "", *next = text;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return (struct resident){ 0 };
    if (read(fd, text, sizeof(text) - 1) > 0)
        strtoull(text, &next, 10);
    close(fd);
    const uint64_t all = strtoull(next, &next, 10) * page;
    return (struct resident){ all, strtoull(next, NULL, 10) * page };
}

uint64_t footprint_resident(void)
{
    return measure().all;
}

/* Leaves out what an idle daemon with as many connections takes. A sanitizer's own memory cannot be
 * told from the rest. */
static uint64_t taken(const struct server *server)
{
    const struct resident resident = SANITIZED ? (struct resident){ 0 } : measure();
    const uint64_t idle = resident.of_files + server->conn_count * sizeof(struct conn);

    return resident.all - MIN(resident.all, idle);
}

/* Stops at @enough, as gigabytes take long. Returns what is taken then. */
static uint64_t give_back(struct server *server, uint64_t enough)
{
    while (pool_trim(&server->broker.pool)) {
        const uint64_t size = taken(server);
        if (size <= enough)
            return size;
    }
    malloc_trim(0);
    return taken(server);
}

int footprint_extend_credit(struct broker *broker, uint64_t bytes)
{
    struct server *server = server_of(broker);
    struct footprint *footprint = &server->footprint;
    /* More than max_memory is in use after a reload has lowered it. */
    const uint64_t memory = MIN(MAX(broker->limits.max_memory, broker->bytes), INT64_MAX / 2);
    const uint64_t bound = MAX(2 * memory, BOUND_MIN);
    /* The last eighth is for what grows in a leap, such as a table or a huge page. */
    const uint64_t most = bound / 8 * 7, roomy = bound / 8 * 6, little = bound / 128;
    uint64_t size = taken(server);

    footprint->max_memory = broker->limits.max_memory;
    footprint->crowded = size + bytes > roomy;
    if (size + bytes > most &&
        (clock_boot_ns() >= footprint->retry_ns || broker->bytes < footprint->retry_bytes)) {
        size = give_back(server, roomy - MIN(roomy, bytes));
        footprint->retry_ns = size + bytes > most ? clock_boot_ns() + RETRY_NS : 0;
        footprint->retry_bytes = broker->bytes - MIN(broker->bytes, little);
    }

    /* A daemon that holds next to nothing has no messages whose end would make room. */
    broker->credit = 0;
    broker->cramped = size > most && broker->bytes > little;
    if (size + bytes > most && broker->bytes + bytes > little)
        return limit_check(broker, "max_memory",
                           "bytes resident, with the gaps between the messages that are left", size,
                           bytes, most);
    broker->credit = (int64_t)MAX((most - MIN(most, size)) / 2, little);
    return 0;
}

void footprint_check(struct server *server)
{
    struct broker *broker = &server->broker;

    if (broker->credit < 0 || broker->cramped ||
        server->footprint.max_memory != broker->limits.max_memory)
        footprint_extend_credit(broker, 0);
    if (server->footprint.crowded)
        topics_free_idle(broker, 0);
    server->footprint.crowded = false;
}
