/* The command line, read and checked against the commands' tables. */
#pragma once
#include <stdnoreturn.h>

#include "base/macros.h"
#include "mqctl/args/command.h"

/* An option on the command line. */
struct given {
    const struct option *option;
    const char *text; /* its value as typed */
    int64_t number;   /* what option_parse() makes of that */
};

struct args {
    const struct command_entry *commands;
    const struct command *command; /* NULL if `name` is missing or unknown */
    const char *name;
    char **operands;
    size_t operand_count;
    int64_t token;  /* the TOKEN operand */
    char **program; /* what follows `--`, up to a NULL, if the command runs one; else NULL */
    struct given *given;
    size_t given_count;

    /* Mistakes that args_split() leaves for args_check() to report. */
    const char *unknown;            /* the first word that looks like an option and is none */
    const struct option *repeated;  /* one that was given two values */
    const struct option *valueless; /* one that lacks its value, as it is the last word */
};

/* Sorts @argv, which has no program name and ends with NULL, and refuses nothing. It is reordered
 * and must outlive @args. */
void args_split(struct args *args, const struct command_entry *commands, char **argv);
/* Checks what was split and fills in the numbers, or ends the program with a usage error. */
void args_check(struct args *args);
void args_deinit(struct args *args);

noreturn void usage_error(const struct args *args, const char *format, ...) PRINTF(2, 3);

/* @name is an option's, without its dashes. */
bool args_has(const struct args *args, const char *name);
/* Returns NULL if it is not given. */
const char *args_text(const struct args *args, const char *name);
int64_t args_number(const struct args *args, const char *name, int64_t otherwise);

/* What the operand at @index is to the command; OPERAND_NONE if it takes no such. */
enum operand_kind args_operand_kind(const struct args *args, size_t index);
