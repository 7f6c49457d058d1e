/* Sizes as people write them: `4096`, `64K`, `512 MiB`, `1.5GB`, `1e9`. Units are powers of 1024.
 */
#pragma once
#include <stdint.h>

#include "base/span.h"

/* The largest integer that every JSON reader takes exactly. */
#define SIZE_PARSE_MAX ((UINT64_C(1) << 53) - 1)

/* Reads @text, in any letter case, rounding down to bytes. Past SIZE_PARSE_MAX, *@bytes is
 * inexact, and it stops growing at 2^63. Returns NULL, or what is wrong with @text. */
const char *size_parse(struct span text, uint64_t *bytes);
