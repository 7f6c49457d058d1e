/* The syntax of the configuration file: one line at a time, with no idea of what the words mean. */
#pragma once
#include "base/span.h"

enum config_line_kind {
    CONFIG_LINE_BLANK,   /* or a comment */
    CONFIG_LINE_SECTION, /* [word rest] */
    CONFIG_LINE_SETTING, /* word = rest */
};

/* Both spans are trimmed, valid UTF-8 and free of control characters other than tabs. */
struct config_line {
    enum config_line_kind kind;
    struct span word, rest;
};

/* Takes the first line off @text. Returns NULL, or what is wrong with that line. */
const char *config_line_take(struct span *text, struct config_line *line);
