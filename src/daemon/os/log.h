/* The log: the journal if standard error is connected to it, else standard error. Control
 * characters are shown escaped, so clients' text can go in as it is. Any thread may log. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

#include "base/macros.h"
#include "base/span.h"

/* Becomes fields in the journal. What is zero is left out. */
struct log_subject {
    struct span looper;
    uint64_t message_id;
    int32_t pid;
    uint32_t uid; /* goes with the pid */
};

/* Lets a burst of lines through, and counts the rest. Start it as zeroes. */
struct log_throttle {
    int64_t window_end_ns;
    unsigned lines;
    uint64_t suppressed;
};

#define LOG_JOURNAL_PATH "/run/systemd/journal/socket"

void log_init(const char *journal_path);
void log_set_level(int level);
/* From now on, lines that the log is not ready for are dropped and counted. */
void log_stop_waiting(void);
/* Logs that count, if there is one, as the next line would. Returns false if it still cannot. */
bool log_catch_up(void);

void log_line(int level, const char *format, ...) PRINTF(2, 3);
/* For what clients can cause at will. */
void log_about(struct log_throttle *throttle, int level, const struct log_subject *subject,
               const char *format, ...) PRINTF(4, 5);
