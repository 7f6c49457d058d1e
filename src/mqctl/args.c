#include "mqctl/args.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/address.h"
#include "base/duration.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "mqctl/output.h"
#include "mqctl/value.h"

void usage_error(const struct args *args, const char *format, ...)
{
    va_list arguments;
    char text[1024];

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    say("%s", text);
    fprintf(stderr, "Try 'mqctl %s%s--help'.\n", args->command ? args->command->name : "",
            args->command ? " " : "");
    exit(STATUS_USAGE);
}

/* A lone dash, a negative number and a phrase such as "- milk" are operands. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' &&
           (isalpha((unsigned char)word[1]) || (word[1] == '-' && isalpha((unsigned char)word[2])));
}

static enum option_id identify(const char *word, const char **value)
{
    if (strcmp(word, "-h") == 0)
        return OPT_HELP;
    if (word[1] != '-')
        return OPT_NONE;

    struct span rest = span_of(word + 2), name = span_split(&rest, '=');
    *value = rest.data;
    if (!span_starts_with(name, SPAN("no-")) || *value)
        return option_find(name);
    enum option_id id = option_find(span_skip(name, 3));
    *value = "no";
    return options[id].kind == VALUE_SWITCH ? id : OPT_NONE;
}

/* Takes the option at @word, and returns the last word that it used. */
static char **take_option(struct args *args, char **word)
{
    const char *value = NULL;
    enum option_id id = identify(*word, &value);

    if (!id) {
        args->stray = args->stray ? args->stray : *word;
        return word;
    }
    if (options[id].value && !value) {
        if (word[1])
            value = *++word;
        else
            args->hungry = id;
    }
    /* A later --socket may override the one in an alias. */
    if (args_has(args, id) && options[id].value && id != OPT_SOCKET)
        args->twice = id;
    args->given |= OPTION_BIT(id);
    args->texts[id] = value;
    return word;
}

void args_split(struct args *args, char **argv)
{
    bool only_operands = false;

    *args = (struct args){ .operands = argv };
    for (char **word = argv; *word; word++) {
        if (!only_operands && strcmp(*word, "--") == 0) {
            if (args->command && (args->command->flags & COMMAND_MAY_RUN)) {
                args->program = word + 1;
                return;
            }
            only_operands = true;
        } else if (!only_operands && looks_like_option(*word)) {
            word = take_option(args, word);
        } else if (args->name) {
            args->operands[args->operand_count++] = *word;
        } else if (strcmp(*word, "help") == 0) {
            args->given |= OPTION_BIT(OPT_HELP);
        } else {
            args->name = *word;
            args->command = command_find(*word);
        }
    }
}

noreturn static void unknown_command(const struct args *args)
{
    /* What the protocol and other tools call them. */
    static const char *const synonyms[][2] = {
        { "subscribe", "sub" },  { "receive", "sub" }, { "listen", "sub" },
        { "publish", "post" },   { "pub", "post" },    { "send", "post" },
        { "cancel", "remove" },  { "rm", "remove" },   { "ls", "list" },
        { "unpause", "resume" },
    };
    struct suggestion suggestion = { .word = span_of(args->name) };

    for (const struct command *command = commands; command->name; command++)
        suggest_consider(&suggestion, command->name);
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
        if (strcmp(args->name, synonyms[i][0]) == 0)
            suggestion.best = synonyms[i][1];
    if (suggestion.best)
        usage_error(args, "unknown command '%s'; did you mean '%s'?", args->name, suggestion.best);
    usage_error(args, "unknown command '%s'", args->name);
}

/* The option was typed as @dashes followed by @word. */
noreturn static void unknown_option(const struct args *args, const char *dashes, const char *word)
{
    struct span rest = span_of(word + strspn(word, "-"));
    struct suggestion suggestion = { .word = span_split(&rest, '=') };
    const struct command *command = args->command;
    const struct option_use *use;

    for (size_t i = 0; (use = command_option(command, i)); i++)
        suggest_consider(&suggestion, options[use->id].name);
    const char *name = command ? command->name : "mqctl";
    if (suggestion.best)
        usage_error(args, "%s has no option '%s%s'; did you mean '--%s'?", name, dashes, word,
                    suggestion.best);
    usage_error(args, "%s has no option '%s%s'%s", name, dashes, word,
                command && (command->flags & COMMAND_MAY_RUN) && !args->program
                    ? "; put -- before a command to run"
                    : "");
}

static const char *first_of(uint64_t set)
{
    return options[__builtin_ctzll(set)].name;
}

static uint64_t set_of(const struct option_use *uses)
{
    uint64_t set = 0;

    for (; uses && uses->id; uses++)
        set |= OPTION_BIT(uses->id);
    return set;
}

static void check_option(struct args *args, enum option_id id)
{
    const struct option *option = &options[id];
    const char *text = args->texts[id];
    struct value_problem problem;

    /* As an attribute an empty text is harmless, and lets a job pass "$MQD_TAG" on. */
    if ((id == OPT_TAG || id == OPT_LABEL) && !*text && !(args->command->flags & COMMAND_SELECTS)) {
        args->given &= ~OPTION_BIT(id);
        return;
    }
    if (!value_parse(id, text, &args->numbers[id], &problem))
        usage_error(args, "--%s '%.200s': %s", option->name, text, problem.text);
    if (option->kind == VALUE_DURATION && duration_has_capital_m(span_of(text)))
        say("warning: --%s '%s': " DURATION_CAPITAL_M, option->name, text);
    if (args->given & option->excludes)
        usage_error(args, "--%s and --%s cannot be used together", option->name,
                    first_of(args->given & option->excludes));
    if (option->needs & ~args->given)
        usage_error(args, "--%s needs --%s", option->name, first_of(option->needs));
}

static void check_options(struct args *args)
{
    const struct command *command = args->command;
    uint64_t selectors = command->flags & COMMAND_SELECTS ? set_of(selector_options) : 0;
    uint64_t foreign =
        args->given & ~(set_of(common_options) | set_of(command->options) | selectors);

    if (foreign)
        unknown_option(args, "--", first_of(foreign));
    if (args->hungry)
        usage_error(args, "--%s needs a value: %s", options[args->hungry].name,
                    options[args->hungry].value);
    if (args->twice)
        usage_error(args, "--%s is given twice", options[args->twice].name);
    for (enum option_id id = OPT_NONE + 1; id < OPT_END; id++)
        if (args_has(args, id))
            check_option(args, id);
    if ((command->flags & COMMAND_MUST_SELECT) && !(args->given & selectors))
        usage_error(args, "say which messages to %s: --msg, --what, --tag, --key or --all",
                    command->name);
}

enum operand_kind args_operand_kind(const struct args *args, size_t index)
{
    const struct command *command = args->command;

    if (command->flags & COMMAND_OPERAND_REPEATS)
        return command->operands[0];
    return index < ARRAY_LEN(command->operands) ? command->operands[index] : OPERAND_NONE;
}

static const char *operand_problem(struct args *args, enum operand_kind kind, const char *operand)
{
    struct span text = span_of(operand);
    struct value_problem unused;

    if (kind == OPERAND_BODY)
        return NULL;
    if (text.size == 0)
        return "it is empty";
    if (utf8_valid_size(text) < text.size)
        return "it is not UTF-8";
    if (kind == OPERAND_GROUP)
        return NULL;
    if (kind == OPERAND_TOKEN) /* tokens have the range of message ids */
        return value_parse(OPT_MSG, operand, &args->token, &unused)
                   ? NULL
                   : "expected the number that 'mqctl barrier' printed";
    return address_check(text, kind == OPERAND_LOOPER    ? ADDRESS_LOOPER
                               : kind == OPERAND_ADDRESS ? ADDRESS_TOPIC
                                                         : ADDRESS_PATTERN);
}

noreturn static void extra_operand(const struct args *args, const char *operand)
{
    const struct command *command = args->command;
    const char *hint = (command->flags & COMMAND_MAY_RUN) && !args->program
                           ? "; put -- before a command to run"
                       : command->operands[1] == OPERAND_BODY ? "; quote a body that has spaces"
                                                              : "";

    usage_error(args, "unexpected argument '%.200s'%s", operand, hint);
}

static void check_operands(struct args *args)
{
    static const char *const nouns[] = {
        [OPERAND_LOOPER] = "LOOPER", [OPERAND_ADDRESS] = "ADDRESS", [OPERAND_PATTERN] = "PATTERN",
        [OPERAND_TOKEN] = "TOKEN",   [OPERAND_GROUP] = "GROUP",     [OPERAND_BODY] = NULL,
    };
    const struct command *command = args->command;
    size_t count = args->operand_count;

    for (size_t i = 0; i < count; i++) {
        enum operand_kind kind = args_operand_kind(args, i);
        if (!kind)
            extra_operand(args, args->operands[i]);
        const char *problem = operand_problem(args, kind, args->operands[i]);
        if (problem)
            usage_error(args, "bad %s '%.300s': %s", nouns[kind], args->operands[i], problem);
    }
    const char *missing = count < 2 ? nouns[command->operands[count]] : NULL;
    if (!missing && (args->program ? !*args->program : command->flags & COMMAND_MUST_RUN))
        missing = "CMD";
    if (missing && !(command->flags & COMMAND_OPERAND_OPTIONAL))
        usage_error(args, "%s is missing: mqctl %s %s", missing, command->name, command->usage);
}

void args_check(struct args *args)
{
    /* A stray option comes first, since its value may have been taken for the command. */
    if (args->stray)
        unknown_option(args, "", args->stray);
    if (!args->name)
        usage_error(args, "a command is missing");
    if (!args->command)
        unknown_command(args);
    check_options(args);
    check_operands(args);
}
