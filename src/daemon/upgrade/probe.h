/* Before an upgrade the new program is run in a process of its own, with the daemon's arguments and
 * PROBE_OPTION. It proves that it is fit by printing a certain line, and then the configuration
 * that it has accepted. Every later release must answer so. */
#pragma once
#include <sys/stat.h>

#include "base/buffer.h"
#include "daemon/os/loop.h"
#include "proto/error.h"

#define PROBE_OPTION "probe-handover"
#define FAIL(error, ...) wire_refuse(error, WIRE_UPGRADE_FAILED, __VA_ARGS__)

/* All that return an int give 0, or -EINVAL with the cause in @error. */
struct probe {
    const char *path;
    int program_fd; /* the file that is tried, whatever becomes of its path */
    struct stat program;
    pid_t pid; /* 0 once it has been waited for */
    struct source output, timer;
    struct buffer printed;
    bool ended, timed_out;
};

/* @path must outlast it. probe_deinit() follows either way. */
int probe_start(struct probe *probe, struct loop *loop, const char *path, char *const *argv,
                struct wire_error *error);
/* Once it is over, ends the process and judges it. *@config lasts as long as @probe. */
int probe_judge(struct probe *probe, struct span *config, struct wire_error *error);
/* Checks that the program has not been written to since the start. */
int probe_check_program(const struct probe *probe, struct wire_error *error);
void probe_deinit(struct probe *probe);

/* The other side: answers for a handover of @version. Returns the status to exit with. */
int probe_answer(const char *version, const char *config_path, bool config_optional);

/* Copies the NULL-terminated array @strings with one more at the index @at. Returns an array to
 * free, or NULL. */
char **strings_with(char *const *strings, size_t at, char *added);

static inline bool probe_is_over(const struct probe *probe)
{
    return probe->ended || probe->timed_out;
}
