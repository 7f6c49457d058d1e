/* A process loses all its POSIX locks on a file when it closes any descriptor of that file, such as
 * one that a client has sent. Another process, making a backup, would then take itself for the
 * database's last user and delete the log. */
#pragma once
#include <stdbool.h>

/* Has SQLite take open file description locks instead. These exclude other processes' POSIX locks
 * all the same, but last as long as SQLite's own descriptor. It holds for the whole process, which
 * must then have only one connection to a database at a time. Returns whether SQLite allows it. */
bool locks_tie_to_descriptors(void);
