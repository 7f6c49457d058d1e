/* Changing the daemon's program. While the old one serves on, a probe tries the new one. Then the
 * requests in progress are finished, the state is written to a file in memory, and the new program
 * is executed in the same process, with that file and every descriptor that it names. */
#pragma once
#include <limits.h>

#include "daemon/upgrade/file.h"
#include "daemon/upgrade/probe.h"
#include "daemon/upgrade/state.h"

struct upgrade {
    struct wire *wire;
    char *const *argv;
    char path[PATH_MAX];      /* that the daemon was first started from */
    char state_dir[PATH_MAX]; /* as it was then, whatever the configuration says now; or empty */
    struct list waiting;      /* the connection that has asked for one, if any has */
    bool probing;
    struct probe probe;
    struct span config; /* that the probe has accepted */
};

/* The old program's side. Without @argv, the daemon cannot be upgraded. */
void upgrade_init(struct upgrade *upgrade, struct wire *wire, char *const *argv,
                  const char *state_dir);
void upgrade_deinit(struct upgrade *upgrade);
/* For each pass of the loop. Returns true once the new program has proved itself; the caller then
 * lets the requests in progress end, takes no new ones, and calls upgrade_execute(). */
bool upgrade_advance(struct upgrade *upgrade);
bool upgrade_is_settled(const struct upgrade *upgrade);
/* Returns only if it has failed, which changes nothing and is answered. */
void upgrade_execute(struct upgrade *upgrade, int listener_fd);

/* The new program's side. Opens the handover if this program was given one, and returns whether it
 * was. *@config is the text that its probe accepted, and lasts until upgrade_take_over(). */
bool upgrade_inherit(struct handover_file *file, struct span *config);
/* Reads it into @state and closes it. Logs why if it fails. Returns 0 or a negative errno. */
int upgrade_take_over(struct upgrade *upgrade, struct handover_file *file, struct state *state);
