#include "daemon/upgrade/probe.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/printable.h"
#include "config/load.h"
#include "core/handover.h"
#include "daemon/os/log.h"

#define PROOF "mqd takes the handover, with this configuration:\n"
#define PATIENCE_S 5
#define READ_BYTES (64 * KIB)
/* More than any configuration. */
#define PRINTED_MAX (17 * MIB)
#define QUOTED_MAX 1024

static void on_output(struct source *source, UNUSED uint32_t events)
{
    struct probe *probe = CONTAINER_OF(source, struct probe, output);
    char *room = buffer_reserve(&probe->printed, READ_BYTES);
    const ssize_t size = room ? read(source->fd, room, READ_BYTES) : 0;

    if (size > 0)
        buffer_commit(&probe->printed, room + size);
    probe->ended |= size <= 0 || buffer_size(&probe->printed) > PRINTED_MAX;
}

static void on_timer(struct source *source, UNUSED uint32_t events)
{
    CONTAINER_OF(source, struct probe, timer)->timed_out = true;
}

char **strings_with(char *const *strings, size_t at, char *added)
{
    size_t count = at;

    while (strings[count])
        count++;
    char **longer = calloc(count + 2, sizeof(*longer));
    if (longer) {
        memcpy(longer, strings, at * sizeof(*strings));
        longer[at] = added;
        memcpy(longer + at + 1, strings + at, (count - at) * sizeof(*strings));
    }
    return longer;
}

/* Not by fork(), which would have to copy the page tables of a large daemon. */
static int spawn(struct probe *probe, char *const *argv, int output_fd)
{
    char program[32], option[32];
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    snprintf(program, sizeof(program), "/proc/self/fd/%d", probe->program_fd);
    snprintf(option, sizeof(option), "--" PROBE_OPTION "=%d", HANDOVER_VERSION);
    CLEANUP(freep) char **arguments = strings_with(argv, 1, option);
    if (!arguments)
        return -ENOMEM;

    const int moves[][2] = { { output_fd, STDOUT_FILENO },
                             { output_fd, STDERR_FILENO },
                             { probe->program_fd, probe->program_fd } }; /* a script needs it */
    int r = 0;
    posix_spawn_file_actions_init(&actions);
    for (size_t i = 0; i < ARRAY_LEN(moves) && r == 0; i++)
        r = posix_spawn_file_actions_adddup2(&actions, moves[i][0], moves[i][1]);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    if (r == 0)
        r = posix_spawn(&probe->pid, program, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -r;
}

static int start(struct probe *probe, struct loop *loop, char *const *argv)
{
    const struct itimerspec patience = { .it_value.tv_sec = PATIENCE_S };
    int ends[2];

    probe->program_fd = open(probe->path, O_PATH | O_CLOEXEC);
    if (probe->program_fd < 0 || fstat(probe->program_fd, &probe->program) < 0 ||
        pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    int r = loop_adopt(loop, &probe->output, ends[0], EPOLLIN);
    if (r == 0)
        r = loop_adopt(loop, &probe->timer, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), EPOLLIN);
    if (r == 0)
        r = timerfd_settime(probe->timer.fd, 0, &patience, NULL) < 0 ? -errno : 0;
    if (r == 0)
        r = spawn(probe, argv, ends[1]);
    close(ends[1]);
    return r;
}

int probe_start(struct probe *probe, struct loop *loop, const char *path, char *const *argv,
                struct wire_error *error)
{
    *probe = (struct probe){ .path = path, .output = { -1, on_output }, .timer = { -1, on_timer } };
    const int r = start(probe, loop, argv);
    return r < 0 ? FAIL(error, "cannot run %s: %s", path, strerror(-r)) : 0;
}

/* Returns its status. The signal does not change that of one which is already exiting. */
static int end(struct probe *probe)
{
    int status = 0;

    if (probe->pid > 0) {
        kill(-probe->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(probe->pid, &status, 0));
    }
    probe->pid = 0;
    source_close(&probe->output);
    source_close(&probe->timer);
    return status;
}

int probe_judge(struct probe *probe, struct span *config, struct wire_error *error)
{
    const int status = end(probe);
    struct span printed = buffer_span(&probe->printed);
    const char *proof = memmem(printed.data, printed.size, PROOF, strlen(PROOF));
    char quoted[PRINTABLE_SIZE(QUOTED_MAX)];

    if (probe->printed.failed)
        return FAIL(error, "the daemon is out of memory");
    if (printed.size > PRINTED_MAX)
        return FAIL(error, "%s prints without end", probe->path);
    if (!probe->ended)
        return FAIL(error, "%s did not answer within %d s", probe->path, PATIENCE_S);
    if (WIFSIGNALED(status))
        return FAIL(error, "%s was ended by a signal: %s", probe->path,
                    strsignal(WTERMSIG(status)));
    if (proof && status == 0) {
        *config = span_between(proof + strlen(PROOF), span_end(printed));
        return 0;
    }
    printed.size = MIN(printed.size, QUOTED_MAX);
    printable_copy(quoted, span_split(&printed, '\n'));
    return FAIL(error, "%s does not take over, and exits with status %d%s%s", probe->path,
                WEXITSTATUS(status), quoted[0] ? ": " : "", quoted);
}

int probe_check_program(const struct probe *probe, struct wire_error *error)
{
    const struct stat *then = &probe->program;
    struct stat now;

    if (fstat(probe->program_fd, &now) == 0 && now.st_size == then->st_size &&
        now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return 0;
    return FAIL(error, "%s was written to while it was being tried", probe->path);
}

void probe_deinit(struct probe *probe)
{
    end(probe);
    buffer_deinit(&probe->printed);
    if (probe->program_fd >= 0)
        close(probe->program_fd);
}

/* The new program logs them when it has taken over. */
static void ignore_warning(UNUSED const char *text)
{
}

int probe_answer(const char *version, const char *config_path, bool config_optional)
{
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(buffer_deinit) struct buffer text = { 0 };
    char error[CONFIG_ERROR_MAX];

    if (strtoul(version, NULL, 10) > HANDOVER_VERSION) {
        log_line(LOG_ERR, "the handover has version %s, and this older mqd reads up to %d", version,
                 HANDOVER_VERSION);
        return EXIT_FAILURE;
    }
    if (config_read(&text, config_path, config_optional, error) < 0 ||
        config_parse(&config, config_path, buffer_span(&text), ignore_warning, error) < 0) {
        log_line(LOG_ERR, "%s", error);
        return EXIT_FAILURE;
    }
    fputs(PROOF, stdout);
    fwrite(buffer_span(&text).data, 1, buffer_size(&text), stdout);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
