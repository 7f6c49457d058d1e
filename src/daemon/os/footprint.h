/* The daemon's resident size: gives memory back after a burst, and keeps within twice max_memory.
 *
 * Nothing is ever moved, so a few messages that outlive their neighbours can hold many pages. The
 * size is measured as the core uses up its credit; near the bound free pages are given back, and if
 * that is not enough posts are refused and copies wait. */
#pragma once
#include "core/broker.h"

struct footprint {
    struct broker *broker;
    uint64_t overhead_bytes; /* of connections and the history; the caller keeps it current */
    uint64_t peak_bytes;     /* since memory was last given back */
    int64_t next_trim_ns;

    uint64_t max_memory; /* that the core's credit was reckoned for */
    bool crowded;
    /* After giving back too little: when, or below how many bytes in use, to try again. */
    int64_t retry_ns;
    uint64_t retry_bytes;
};

/* Returns 0 if /proc cannot be read. */
uint64_t footprint_resident(void);
/* As the host's extend_credit(). */
bool footprint_extend_credit(struct footprint *footprint, uint64_t bytes, struct refusal *refusal);
/* For each pass, outside the core: memory also grows by what is never refused. */
void footprint_check(struct footprint *footprint, uint64_t max_memory);

/* Notes how much is in use now, with @more that the core does not count. */
void footprint_note(struct footprint *footprint, uint64_t more);
/* Gives back some of what a burst has left, if it is time to. Returns whether there is more. */
bool footprint_trim(struct footprint *footprint);
/* When it will be time to, or NS_NEVER. */
int64_t footprint_deadline(const struct footprint *footprint);
