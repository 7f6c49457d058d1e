/* What a command declares about itself. Parsing, --help, suggestions and completion all read it. */
#pragma once
#include "mqctl/args/option.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_LOOPER,
    OPERAND_ADDRESS,
    OPERAND_PREFIX, /* of addresses: a looper or an address, and perhaps a slash */
    OPERAND_PATTERN,
    OPERAND_TOKEN,
    OPERAND_GROUP,
    OPERAND_FILE,
    OPERAND_BODY,
};

enum command_flag {
    COMMAND_OPERAND_OPTIONAL = 1 << 0,
    COMMAND_OPERAND_REPEATS = 1 << 1,
    COMMAND_MAY_RUN = 1 << 2, /* takes `-- CMD...` */
    COMMAND_MUST_RUN = 1 << 3,
    COMMAND_SELECTS = 1 << 4,     /* takes the selectors */
    COMMAND_MUST_SELECT = 1 << 5, /* and needs one */
};

struct args;

struct command {
    const char *name;
    const char *usage, *summary, *about, *examples;
    enum operand_kind operands[2];
    unsigned flags;
    const struct option *options;
    const struct field_set *rows; /* of schema/table.h, each of which is an option too */
    const char *prefix_option;    /* with this option, its only operand is an optional PREFIX */
    int (*run)(const struct args *args); /* returns the exit status */
    const char *prints; /* for one that is a single request: the count in the reply to print */
};

/* A line of the overview. A NULL `command` ends the list of them. */
struct command_entry {
    const struct command *command;
    const char *heading; /* if it is the first of a section */
};

extern const struct option selector_options[];

/* Returns the option at @index among all that @command takes, or NULL after the last. With no
 * command, only the common ones count. */
const struct option *command_option(const struct command *command, size_t index);
/* Returns the one among those that is called @name, or NULL. */
const struct option *command_find_option(const struct command *command, struct span name);
