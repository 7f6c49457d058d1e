/* The scanner's short cuts for processors with AVX2, which take 64 bytes at a time. */
#pragma once
#include "proto/json.h"

/* The others may be called only if this is true. */
static inline bool json_wide_is_supported(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("pclmul");
#else
    return false;
#endif
}

/* Skips the blocks of 64 bytes that end by @limit and have none that json_skip_plain() stops at. */
const char *json_wide_skip_plain(const char *at, const char *limit);

/* Returns the end of the array or object at @at in @text, or NULL if it cannot vouch for it:
 * the caller then has to scan it byte by byte. It vouches for nothing invalid, and for all else
 * but a text under 64 bytes, nesting past 63 levels, space other than ' ', and space in an empty
 * container. */
const char *json_wide_skip_container(const struct json_reader *text, const char *at,
                                     unsigned max_depth);
