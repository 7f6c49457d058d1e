#include "daemon/upgrade/upgrade.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "config/cgroup.h"
#include "daemon/ops/upgrade.h"
#include "daemon/persist/handover.h"

/* Has the number of the file's descriptor. */
#define HANDOVER_VARIABLE "MQD_HANDOVER"
#define PROCESS_NAME_SIZE 16
#define HISTORY_PATIENCE_NS (5 * NS_PER_SEC)

/* Links in it are left to be followed at the upgrade; but not one that stands for a descriptor,
 * whose number may be that of a client's file by then. */
static void find_program(char path[static PATH_MAX])
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const struct span given = span_of((const char *)getauxval(AT_EXECFN));
    char directory[PATH_MAX / 2];

    if (span_starts_with(given, SPAN("/dev/fd/")) || span_starts_with(given, SPAN("/proc/"))) {
        if (!realpath("/proc/self/exe", path))
            path[0] = '\0';
    } else if (span_starts_with(given, SPAN("/")) || !getcwd(directory, sizeof(directory))) {
        snprintf(path, PATH_MAX, "%.*s", SPAN_ARGS(given));
    } else {
        snprintf(path, PATH_MAX, "%s/%.*s", directory, SPAN_ARGS(given));
    }
}

void upgrade_init(struct upgrade *upgrade, struct wire *wire, char *const *argv,
                  const char *state_dir)
{
    upgrade->wire = wire;
    upgrade->argv = argv;
    find_program(upgrade->path);
    snprintf(upgrade->state_dir, sizeof(upgrade->state_dir), "%s", state_dir ? state_dir : "");
    list_init(&upgrade->waiting);
    wire->upgrading = argv ? &upgrade->waiting : NULL;
}

void upgrade_deinit(struct upgrade *upgrade)
{
    if (upgrade->probing)
        probe_deinit(&upgrade->probe);
    upgrade->probing = false;
}

static struct conn *asker_of(const struct upgrade *upgrade)
{
    return LIST_FIRST(&upgrade->waiting, struct conn, suspended);
}

static void fail(struct upgrade *upgrade, const struct wire_error *error)
{
    const struct conn *asker = asker_of(upgrade);

    log_line(LOG_ERR, "cannot upgrade: %s; the old program goes on", error->detail);
    if (asker)
        memcpy(CONTAINER_OF(asker->task, struct upgrade_task, task)->failure, error->detail,
               sizeof(error->detail));
    conns_resume(&upgrade->waiting);
    upgrade_deinit(upgrade);
}

bool upgrade_advance(struct upgrade *upgrade)
{
    struct service *service = &upgrade->wire->service;
    struct wire_error error;
    int r = 0;

    if (!upgrade->probing && !asker_of(upgrade))
        return false;
    if (broker_is_stopping(service->broker)) {
        r = FAIL(&error, "the daemon is stopping");
    } else if (!upgrade->probing) {
        upgrade->probing = true;
        r = probe_start(&upgrade->probe, &service->loop, upgrade->path, upgrade->argv, &error);
    } else if (probe_is_over(&upgrade->probe)) {
        r = probe_judge(&upgrade->probe, &upgrade->config, &error);
    }
    if (r < 0)
        fail(upgrade, &error);
    return r == 0 && probe_is_over(&upgrade->probe);
}

bool upgrade_is_settled(const struct upgrade *upgrade)
{
    return state_is_settled(&(struct state){ .wire = upgrade->wire, .asker = asker_of(upgrade) });
}

/* A program that is executed by its descriptor knows no path, and may be named by that number. */
static void hand_program(struct handover *h, struct upgrade *upgrade)
{
    char name[PROCESS_NAME_SIZE] = "";

    prctl(PR_GET_NAME, name);
    hand_string(h, "name", name, sizeof(name));
    hand_string(h, "program", upgrade->path, sizeof(upgrade->path));
    hand_string(h, "state_dir", upgrade->state_dir, sizeof(upgrade->state_dir));
    const int fd = hand_descriptor(h, "program_fd", upgrade->probe.program_fd);
    if (h->reading && fd >= 0) {
        close(fd);
        prctl(PR_SET_NAME, name);
    }
}

static int execute(struct upgrade *upgrade, const struct handover_file *file,
                   struct wire_error *error)
{
    char variable[sizeof(HANDOVER_VARIABLE) + 16];

    snprintf(variable, sizeof(variable), HANDOVER_VARIABLE "=%d", file->fd);
    /* setenv() is not safe beside threads. */
    CLEANUP(freep) char **environment = strings_with(environ, 0, variable);
    if (!environment)
        return FAIL(error, "the daemon is out of memory");
    if (probe_check_program(&upgrade->probe, error) < 0)
        return -EINVAL;
    supervisor_notify(file->supervisor, "WATCHDOG=1");
    handover_file_bequeath(file, true);
    fexecve(upgrade->probe.program_fd, upgrade->argv, environment);
    FAIL(error, "cannot execute %s: %s", upgrade->path, strerror(errno));
    handover_file_bequeath(file, false);
    return -EINVAL;
}

static int write_and_execute(struct upgrade *upgrade, struct state *state, struct wire_error *error)
{
    struct handover_file file;
    const int fd = memfd_create("mqd-handover", MFD_CLOEXEC);

    if (fd < 0)
        return FAIL(error, "cannot make a file for the handover: %s", strerror(errno));
    handover_file_create(&file, fd);
    file.supervisor = &upgrade->wire->service.supervisor;
    hand_text(&file.h, "release", SPAN(MQD_VERSION)); /* for people */
    hand_text(&file.h, "configuration", upgrade->config);
    hand_program(&file.h, upgrade);
    hand_state(&file.h, state);

    int r = handover_file_finish(&file);
    r = r < 0 ? FAIL(error, "cannot write the handover: %s", strerror(-r))
              : execute(upgrade, &file, error);
    handover_file_close(&file);
    return r;
}

/* Past these limits no call fails: the kernel kills the daemon. The handover is smaller than what
 * it describes. */
static int check_memory(const struct broker *broker, struct wire_error *error)
{
    const uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    const uint64_t cgroup = cgroup_memory_limit(CGROUP_LIST, CGROUP_ROOT);
    const uint64_t needed = footprint_resident() + broker_bytes(broker);

    if (needed <= MIN(machine, cgroup))
        return 0;
    return FAIL(error, "it may take %" PRIu64 " MiB of memory, and the %s has %" PRIu64,
                needed / MIB + 1, cgroup < machine ? "cgroup" : "machine",
                MIN(machine, cgroup) / MIB);
}

static int prepare(struct upgrade *upgrade, struct wire_error *error)
{
    struct service *service = &upgrade->wire->service;

    if (broker_is_stopping(service->broker))
        return FAIL(error, "the daemon is stopping");
    if (!upgrade_is_settled(upgrade))
        return FAIL(error, "the requests in progress, or the disk, take too long");
    if (check_memory(service->broker, error) < 0)
        return -EINVAL;
    if (broker_finish_chores(service->broker) < 0)
        return FAIL(error, "the daemon is out of memory");
    if (service->history && !history_stop(service->history, HISTORY_PATIENCE_NS))
        return FAIL(error, "writing the history takes too long");
    const int r = service->persist ? persist_rest(service->persist) : 0;
    return r < 0 ? FAIL(error, "cannot hand over the store: %s", strerror(-r)) : 0;
}

void upgrade_execute(struct upgrade *upgrade, int listener_fd)
{
    struct state state = { upgrade->wire, .listener_fd = listener_fd, .asker = asker_of(upgrade) };
    struct service *service = &upgrade->wire->service;
    struct wire_error error;

    if (prepare(upgrade, &error) == 0)
        write_and_execute(upgrade, &state, &error);
    fail(upgrade, &error);
    if (service->persist)
        persist_resume(service->persist);
    if (service->history)
        history_resume(service->history);
    clock_paused(&service->clock);
}

bool upgrade_inherit(struct handover_file *file, struct span *config)
{
    const char *number = getenv(HANDOVER_VARIABLE);

    if (!number)
        return false;
    handover_file_open(file, (int)strtol(number, NULL, 10));
    unsetenv(HANDOVER_VARIABLE);
    *config = hand_text(&file->h, "configuration", SPAN(""));
    return true;
}

int upgrade_take_over(struct upgrade *upgrade, struct handover_file *file, struct state *state)
{
    struct service *service = &upgrade->wire->service;

    file->supervisor = &service->supervisor;
    supervisor_notify(file->supervisor, "WATCHDOG=1");
    hand_program(&file->h, upgrade);
    hand_state(&file->h, state);

    const int r = handover_file_finish(file);
    if (r < 0)
        log_line(LOG_ERR, "cannot read the handover at \"%s\": %s", file->h.culprit, strerror(-r));
    else
        log_line(LOG_INFO, "upgraded to version " MQD_VERSION);
    handover_file_close(file);
    malloc_trim(0);
    clock_paused(&service->clock);
    return r;
}
