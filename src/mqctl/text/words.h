/* Numbers in words. Each result lasts to the end of the expression: words_size(n).text. */
#pragma once
#include <stdint.h>

#include "base/macros.h"

struct words {
    char text[96];
};

/* As printf() would write it, but cut to fit. */
struct words words(const char *format, ...) PRINTF(1, 2);
/* "500ms", "4.2s", "5m 3s", "2d 1h": the two largest units, rounded down. */
struct words words_duration(int64_t ms);
/* "in 4.2s", "now", "3m ago". */
struct words words_relative(int64_t when_ms, int64_t now_ms);
/* Local time, in strftime()'s @format. */
struct words words_time(int64_t unix_ms, const char *format);
/* "512 B", "1.5 MiB". */
struct words words_size(int64_t bytes);
/* "9999", "12.3k", "1.2M": at most five columns. */
struct words words_compact(double number);
/* "1 copy", "2 copies". */
struct words words_count(int64_t count, const char *one, const char *many);
/* The user's name, or else the number. */
struct words words_user(int64_t uid);
/* "pid 812 (backup)"; the name is left out if it can't be read. */
struct words words_process(int64_t pid);
