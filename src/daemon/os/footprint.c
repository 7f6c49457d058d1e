#include "daemon/os/footprint.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "daemon/os/clock.h"

/* Giving back less memory than this, or more often, would cost a steady load page faults. */
#define TRIM_BYTES (4 * MIB)
#define TRIM_PERIOD_NS NS_PER_SEC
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

/* Leaves out the program's files and the overhead. A sanitizer's own memory cannot be told from the
 * rest. */
static uint64_t taken(const struct footprint *footprint)
{
    const struct resident resident = SANITIZED ? (struct resident){ 0 } : measure();
    const uint64_t idle = resident.of_files + footprint->overhead_bytes;

    return resident.all - MIN(resident.all, idle);
}

/* Stops at @enough, as gigabytes take long. Returns what is taken then. */
static uint64_t give_back(struct footprint *footprint, uint64_t enough)
{
    while (pool_trim(broker_pool(footprint->broker))) {
        const uint64_t size = taken(footprint);
        if (size <= enough)
            return size;
    }
    malloc_trim(0);
    return taken(footprint);
}

bool footprint_extend_credit(struct footprint *footprint, uint64_t bytes, struct refusal *refusal)
{
    const uint64_t used = broker_bytes(footprint->broker);
    /* More than max_memory is in use after a reload has lowered it. */
    const uint64_t memory = MIN(MAX(footprint->max_memory, used), INT64_MAX / 2);
    const uint64_t bound = MAX(2 * memory, BOUND_MIN);
    /* The last eighth is for what grows in a leap, such as a table or a huge page. */
    const uint64_t most = bound / 8 * 7, roomy = bound / 8 * 6, little = bound / 128;
    uint64_t size = taken(footprint);

    footprint->crowded = size + bytes > roomy;
    if (size + bytes > most &&
        (clock_boot_ns() >= footprint->retry_ns || used < footprint->retry_bytes)) {
        size = give_back(footprint, roomy - MIN(roomy, bytes));
        footprint->retry_ns = size + bytes > most ? clock_boot_ns() + RETRY_NS : 0;
        footprint->retry_bytes = used - MIN(used, little);
    }

    /* A daemon that holds next to nothing has no messages whose end would make room. */
    const bool granted = !bytes || size + bytes <= most || used + bytes <= little;
    const bool cramped = size > most && used > little;
    broker_grant(footprint->broker,
                 granted && !cramped ? (int64_t)MAX((most - MIN(most, size)) / 2, little) : 0,
                 cramped);
    *refusal = (struct refusal){ "max_memory",
                                 "bytes resident, with the gaps between the messages that are left",
                                 size, most, true };
    return granted;
}

void footprint_check(struct footprint *footprint, uint64_t max_memory)
{
    if (broker_needs_credit(footprint->broker) || footprint->max_memory != max_memory) {
        footprint->max_memory = max_memory;
        footprint_extend_credit(footprint, 0, &(struct refusal){ 0 });
    }
    if (footprint->crowded)
        broker_drop_caches(footprint->broker);
    footprint->crowded = false;
}

static uint64_t in_use(const struct footprint *footprint)
{
    return broker_bytes(footprint->broker) + footprint->overhead_bytes;
}

void footprint_note(struct footprint *footprint, uint64_t more)
{
    footprint->peak_bytes = MAX(footprint->peak_bytes, in_use(footprint) + more);
}

int64_t footprint_deadline(const struct footprint *footprint)
{
    const uint64_t bytes = in_use(footprint);
    return footprint->peak_bytes > bytes + MAX(bytes / 2, TRIM_BYTES) ? footprint->next_trim_ns
                                                                      : NS_NEVER;
}

bool footprint_trim(struct footprint *footprint)
{
    if (footprint_deadline(footprint) == NS_NEVER || clock_boot_ns() < footprint->next_trim_ns)
        return false;
    if (pool_trim(broker_pool(footprint->broker)))
        return true;
    malloc_trim(0);
    footprint->peak_bytes = in_use(footprint);
    footprint->next_trim_ns = clock_boot_ns() + TRIM_PERIOD_NS;
    return false;
}
