/* Keeps the resident size within twice max_memory. Nothing is ever moved, so a few messages that
 * outlive their neighbours can hold many pages. The size is measured as the core uses up its
 * credit; near the bound free pages are given back, and if that is not enough posts are refused
 * and copies wait. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct broker;
struct server;

struct footprint {
    uint64_t max_memory; /* that the core's credit was reckoned for */
    bool crowded;
    /* After giving back too little: when, or below how many bytes in use, to try again. */
    int64_t retry_ns;
    uint64_t retry_bytes;
};

/* Returns 0 if /proc cannot be read. */
uint64_t footprint_resident(void);
/* The host's extend_credit(). */
int footprint_extend_credit(struct broker *broker, uint64_t bytes);
/* For each pass, outside the core: memory also grows by what is never refused. */
void footprint_check(struct server *server);
