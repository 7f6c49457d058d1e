/* Zones from the system's database: $TZDIR, or else /usr/share/zoneinfo. Loading waits for the
 * disk, but never for a FIFO or a device. Any thread may do it, while none changes the environment.
 */
#pragma once
#include "calendar/zone.h"

#define ZONE_NAME_MAX 255

/* Returns 0 if @name has the form of a zone's name, or -EINVAL with @cause. It reads no file. */
int zone_check_name(struct span name, char cause[static CAUSE_MAX]);

/* The caller frees *@out. Returns 0; or with @cause, -EINVAL if @name or its file is no zone's,
 * -ENOENT if there is no such file, or another error of reading. `UTC` needs no database. */
int zone_load(struct zone **out, struct span name, char cause[static CAUSE_MAX]);
/* The same for $TZ: a name, an absolute path or POSIX's notation, each perhaps after a colon, or
 * nothing for UTC. Without $TZ it is /etc/localtime, and without that UTC. A value that names no
 * zone is an error, where glibc would take UTC. */
int zone_load_default(struct zone **out, char cause[static CAUSE_MAX]);
