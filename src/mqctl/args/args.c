#include "mqctl/args/args.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/address.h"
#include "base/duration.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "mqctl/print/output.h"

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

static struct given *find(const struct args *args, struct span name)
{
    for (struct given *given = args->given; given < args->given + args->given_count; given++)
        if (span_equal(span_of(given->option->name), name))
            return given;
    return NULL;
}

bool args_has(const struct args *args, const char *name)
{
    return find(args, span_of(name));
}

const char *args_text(const struct args *args, const char *name)
{
    const struct given *given = find(args, span_of(name));
    return given ? given->text : NULL;
}

int64_t args_number(const struct args *args, const char *name, int64_t otherwise)
{
    const struct given *given = find(args, span_of(name));
    return given ? given->number : otherwise;
}

/* A lone dash, a negative number and a phrase such as "- milk" are operands. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' &&
           (isalpha((unsigned char)word[1]) || (word[1] == '-' && isalpha((unsigned char)word[2])));
}

/* The command may be yet to come, so any command's option of that name will do. */
static const struct option *any_option(const struct args *args, struct span name)
{
    const struct option *option = command_find_option(args->command, name);

    for (const struct command_entry *entry = args->commands; !option && entry->command; entry++)
        option = command_find_option(entry->command, name);
    return option;
}

static const struct option *identify(const struct args *args, const char *word, const char **value)
{
    if (word[1] != '-')
        return strcmp(word, "-h") == 0 ? any_option(args, SPAN("help")) : NULL;

    struct span rest = span_of(word + 2), name = span_split(&rest, '=');
    *value = rest.data;
    if (!span_starts_with(name, SPAN("no-")) || *value)
        return any_option(args, name);
    const struct option *option = any_option(args, span_skip(name, 3));
    *value = "no";
    return option && option->kind == VALUE_SWITCH ? option : NULL;
}

static void give(struct args *args, const struct option *option, const char *value)
{
    struct given *given = find(args, span_of(option->name));

    if (!given)
        given = &args->given[args->given_count++];
    else if (option_value_name(option) && !option->may_repeat)
        args->repeated = option;
    *given = (struct given){ option, .text = value };
}

/* Takes the option at @word, and returns the last word that it used. */
static char **take_option(struct args *args, char **word)
{
    const char *value = NULL;
    const struct option *option = identify(args, *word, &value);

    if (!option) {
        args->unknown = args->unknown ? args->unknown : *word;
        return word;
    }
    if (option_value_name(option) && !value) {
        if (word[1])
            value = *++word;
        else
            args->valueless = option;
    }
    give(args, option, value);
    return word;
}

void args_split(struct args *args, const struct command_entry *commands, char **argv)
{
    bool only_operands = false;
    size_t count = 0;

    while (argv[count])
        count++;
    *args = (struct args){ commands, .operands = argv };
    args->given = must(calloc(count + 1, sizeof(*args->given)));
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
            give(args, any_option(args, SPAN("help")), NULL);
        } else {
            args->name = *word;
            while (commands->command && strcmp(commands->command->name, *word) != 0)
                commands++;
            args->command = commands->command;
        }
    }
}

void args_deinit(struct args *args)
{
    free(args->given);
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

    for (const struct command_entry *entry = args->commands; entry->command; entry++)
        suggest_consider(&suggestion, entry->command->name);
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
        if (strcmp(args->name, synonyms[i][0]) == 0)
            suggestion.best = synonyms[i][1];
    if (suggestion.best)
        usage_error(args, "unknown command '%s'; did you mean '%s'?", args->name, suggestion.best);
    usage_error(args, "unknown command '%s'", args->name);
}

static const char *dashes_hint(const struct args *args)
{
    bool wanted = args->command && (args->command->flags & COMMAND_MAY_RUN) && !args->program;
    return wanted ? "; put -- before a command to run" : "";
}

static const char *surplus_hint(const struct args *args)
{
    if (args_operand_kind(args, 1) == OPERAND_BODY)
        return "; quote a body that has spaces";
    if (args->command->flags & COMMAND_SELECTS)
        return "; to select by it, put --msg, --key or --tag before it";
    return dashes_hint(args);
}

/* The option was typed as @dashes followed by @word. */
noreturn static void unknown_option(const struct args *args, const char *dashes, const char *word)
{
    struct span rest = span_of(word + strspn(word, "-"));
    struct suggestion suggestion = { .word = span_split(&rest, '=') };
    const struct command *command = args->command;
    const struct option *option;

    for (size_t i = 0; (option = command_option(command, i)); i++)
        suggest_consider(&suggestion, option->name);
    const char *name = command ? command->name : "mqctl";
    if (suggestion.best)
        usage_error(args, "%s has no option '%s%s'; did you mean '--%s'?", name, dashes, word,
                    suggestion.best);
    usage_error(args, "%s has no option '%s%s'%s", name, dashes, word, dashes_hint(args));
}

static void check_value(const struct args *args, struct given *given)
{
    const struct option *option = given->option;
    const char *problem = option_parse(option, given->text, &given->number);

    if (problem)
        usage_error(args, "--%s '%.200s': %s", option->name, given->text, problem);
    if ((option->kind == VALUE_DURATION || option->kind == VALUE_RATE) &&
        duration_has_capital_m(span_of(given->text)))
        say("warning: --%s '%s': " DURATION_CAPITAL_M, option->name, given->text);
}

/* A switch that is turned off needs and excludes nothing. */
static bool is_in_use(const struct args *args, const struct option *option)
{
    const struct given *given = find(args, span_of(option->name));
    return given && (option->kind != VALUE_SWITCH || given->number);
}

/* Returns the first of @names, a list as in struct option, that is @in_use or is not; or NULL. */
static const struct option *first_that_is(const struct args *args, const char *names, bool in_use)
{
    for (struct span rest = span_of(names ? names : ""); rest.size;) {
        struct span name = span_split(&rest, ' ');
        const struct option *option;

        for (size_t i = 0; (option = command_option(args->command, i)); i++)
            if (option_answers_to(option, name) && is_in_use(args, option) == in_use)
                return option;
    }
    return NULL;
}

static void check_company(const struct args *args, const struct option *option)
{
    const struct option *excluded = first_that_is(args, option->excludes, true);
    const struct option *missing = first_that_is(args, option->needs, false);

    if (excluded)
        usage_error(args, "--%s and --%s cannot be used together", option->name, excluded->name);
    if (missing)
        usage_error(args, "--%s needs --%s", option->name, missing->name);
}

/* Points each given option at the command's own row, and forgets those that count as not given. */
static void bind_options(struct args *args)
{
    size_t kept = 0;

    for (size_t i = 0; i < args->given_count; i++) {
        struct given given = args->given[i];
        given.option = command_find_option(args->command, span_of(given.option->name));
        if (!given.option)
            unknown_option(args, "--", args->given[i].option->name);
        if (!given.option->may_be_empty || !given.text || *given.text)
            args->given[kept++] = given;
    }
    args->given_count = kept;
}

static void check_options(struct args *args)
{
    const struct option *selector = selector_options;

    bind_options(args);
    if (args->valueless)
        usage_error(args, "--%s needs a value: %s", args->valueless->name,
                    option_value_name(args->valueless));
    if (args->repeated)
        usage_error(args, "--%s is given twice", args->repeated->name);
    for (size_t i = 0; i < args->given_count; i++)
        check_value(args, &args->given[i]);
    for (size_t i = 0; i < args->given_count; i++)
        if (is_in_use(args, args->given[i].option))
            check_company(args, args->given[i].option);
    while (selector->name && !args_has(args, selector->name))
        selector++;
    if ((args->command->flags & COMMAND_MUST_SELECT) && !selector->name)
        usage_error(args, "say which messages to %s: --msg, --what, --tag, --key or --all",
                    args->command->name);
}

enum operand_kind args_operand_kind(const struct args *args, size_t index)
{
    const struct command *command = args->command;

    if (command->prefix_option && args_has(args, command->prefix_option))
        return index ? OPERAND_NONE : OPERAND_PREFIX;
    if (command->flags & COMMAND_OPERAND_REPEATS)
        return command->operands[0];
    return index < ARRAY_LEN(command->operands) ? command->operands[index] : OPERAND_NONE;
}

static const char *operand_problem(struct args *args, enum operand_kind kind, const char *operand)
{
    static const struct option token = { .kind = VALUE_INTEGER, .min = 1, .max = ID_MAX };
    struct span text = span_of(operand);

    if (kind == OPERAND_BODY)
        return NULL;
    if (text.size == 0)
        return "it is empty";
    if (kind == OPERAND_FILE)
        return NULL;
    if (utf8_valid_size(text) < text.size)
        return "it is not UTF-8";
    if (kind == OPERAND_GROUP)
        return NULL;
    if (kind == OPERAND_PREFIX) {
        text.size -= text.data[text.size - 1] == '/';
        kind = memchr(text.data, '/', text.size) ? OPERAND_ADDRESS : OPERAND_LOOPER;
    }
    if (kind == OPERAND_TOKEN)
        return option_parse(&token, operand, &args->token)
                   ? "expected the number that 'mqctl barrier' printed"
                   : NULL;
    return address_check(text, kind == OPERAND_LOOPER    ? ADDRESS_LOOPER
                               : kind == OPERAND_ADDRESS ? ADDRESS_TOPIC
                                                         : ADDRESS_PATTERN);
}

static void check_operands(struct args *args)
{
    static const char *const nouns[] = {
        [OPERAND_LOOPER] = "LOOPER", [OPERAND_ADDRESS] = "ADDRESS", [OPERAND_PATTERN] = "PATTERN",
        [OPERAND_TOKEN] = "TOKEN",   [OPERAND_GROUP] = "GROUP",     [OPERAND_FILE] = "FILE",
        [OPERAND_PREFIX] = "PREFIX", [OPERAND_BODY] = NULL,
    };
    const struct command *command = args->command;
    size_t count = args->operand_count;

    for (size_t i = 0; i < count; i++) {
        enum operand_kind kind = args_operand_kind(args, i);
        if (!kind)
            usage_error(args, "unexpected argument '%.200s'%s", args->operands[i],
                        surplus_hint(args));
        const char *problem = operand_problem(args, kind, args->operands[i]);
        if (problem)
            usage_error(args, "bad %s '%.300s': %s", nouns[kind], args->operands[i], problem);
    }
    const bool prefixed = args_operand_kind(args, 0) == OPERAND_PREFIX;
    const char *missing = count < 2 && !prefixed ? nouns[command->operands[count]] : NULL;
    if (!missing && (args->program ? !*args->program : command->flags & COMMAND_MUST_RUN))
        missing = "CMD";
    if (missing && !(command->flags & COMMAND_OPERAND_OPTIONAL))
        usage_error(args, "%s is missing: mqctl %s %s", missing, command->name, command->usage);
}

void args_check(struct args *args)
{
    /* An unknown option comes first, since its value may have been taken for the command. */
    if (args->unknown)
        unknown_option(args, "", args->unknown);
    if (!args->name)
        usage_error(args, "a command is missing");
    if (!args->command)
        unknown_command(args);
    check_options(args);
    check_operands(args);
}
