/* What to tell somebody who can't connect. */
#pragma once
#include <stdbool.h>
#include <stdnoreturn.h>

/* Names the socket, the @cause (an errno from connecting) and the remedy, and exits with 3.
 * @user says that @path is the socket of the user's own service. */
noreturn void die_unreachable(const char *path, int cause, bool user);
