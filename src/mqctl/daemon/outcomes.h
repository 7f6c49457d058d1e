/* The messages that `post --wait` waits for. Results are printed in the order of posting, whatever
 * the order in which they come, since nothing else pairs them with the lines of input. */
#pragma once
#include <mqd.h>

#include "base/list.h"

struct outcomes {
    struct list unprinted;
    void *unfinished; /* a search.h tree, by id */
    uint64_t waiting, succeeded, failed;
};

void outcomes_init(struct outcomes *outcomes);
/* First prints the results that are held back behind unfinished messages. The counts stay. */
void outcomes_deinit(struct outcomes *outcomes);

/* @line is the message's line of input, or 0. A message that is already awaited counts once. */
void outcomes_expect(struct outcomes *outcomes, int64_t msg, uint64_t line);
/* Takes a `done` event: reports a failure at once, and with @print keeps or prints the result. */
void outcomes_finish(struct outcomes *outcomes, const struct mqd_event *done, bool print);
