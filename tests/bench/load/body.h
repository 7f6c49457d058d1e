/* Message bodies: the same JSON text for every server, stamped with a sequence number. They are
 * the main case's order, or with `size` one string, or with `mixed` objects of many shapes. */
#pragma once
#include <stdint.h>

#include "base/span.h"

#define BODY_SIZE_MIN 20
/* Bodies whose numbers differ by a multiple of this differ only in their stamps. */
#define BODY_CYCLE 2048

void body_init(void);
/* Returns the body numbered @seq, valid until the next call. */
struct span body_make(uint32_t seq);
/* Renumbers a copy of a body. */
void body_stamp(char *body, uint32_t seq);
/* Returns the part of @body that no other of a hundred million shares. */
struct span body_key(struct span body);
/* Checks every byte of a received @body, and returns its number. */
uint32_t body_read(struct span body);
/* The same, for a body that must be number @seq. */
void body_expect(struct span body, int64_t seq);
