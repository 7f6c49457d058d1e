/* A sentence about what went wrong, for whoever decides how to report it. */
#pragma once
#include <nats/nats.h>

#include "base/macros.h"

struct problem {
    char text[512];
};

/* Returns @error, a negative errno. */
int problem_set(struct problem *problem, int error, const char *format, ...) PRINTF(3, 4);
/* Returns 0 for NATS_OK, or else -EIO, with "@doing: libnats' last error" in @problem. */
int problem_of_nats(struct problem *problem, natsStatus status, const char *doing);
