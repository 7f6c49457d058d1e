/* Sizes as people write them: `4096`, `64K`, `512 MiB`, `1.5GB`, `2T`. Units are powers of 1024. */
#pragma once
#include <stdint.h>

#include "base/span.h"

/* The largest integer that every JSON reader takes exactly. */
#define SIZE_PARSE_MAX ((UINT64_C(1) << 53) - 1)

/* Reads @text, in any letter case, rounding down to bytes. Past SIZE_PARSE_MAX, *@bytes is only
 * some larger number, for the caller to refuse. Returns NULL, or what is wrong with @text. */
const char *size_parse(struct span text, uint64_t *bytes);
/* Returns the bytes in the unit called @name, which blanks may precede; or 0 if there is none. */
uint64_t size_unit(struct span name);
