#include "mqctl/commands/complete.h"

#include <glob.h>
#include <stdarg.h>
#include <stdio.h>

#include "mqctl/commands/all.h"
#include "mqctl/daemon/query.h"

/* A stuck daemon must not hang the user's shell. */
#define PATIENCE_MS 1000

PRINTF(3, 4) static void offer(const char *typed, const char *help, const char *format, ...)
{
    va_list arguments;
    char word[512];

    va_start(arguments, format);
    vsnprintf(word, sizeof(word), format, arguments);
    va_end(arguments);
    if (span_starts_with(span_of(word), span_of(typed)))
        printf("%s%s%s\n", word, help ? "\t" : "", help ? help : "");
}

static void offer_options(const struct args *args, const char *typed)
{
    const struct option *option;

    for (size_t i = 0; (option = command_option(args->command, i)); i++) {
        if (args_has(args, option->name))
            continue;
        offer(typed, option->help, "--%s", option->name);
        if (option->kind == VALUE_SWITCH)
            offer(typed, NULL, "--no-%s", option->name);
    }
}

static void offer_choices(const struct option *option, const char *typed)
{
    struct span choice;

    for (int64_t position = 1; (choice = option_choice(option, position)).data; position++)
        offer(typed, NULL, "%.*s", SPAN_ARGS(choice));
}

/* Offers the names of the loopers, or of @looper's groups, each followed by @suffix. */
static void offer_live(const struct args *args, const char *typed, const char *looper,
                       const char *suffix)
{
    CLEANUP(freep) char *path = connection_socket(args);
    const struct mqd_event *reply;
    struct mqd *mq;

    if (!path || mqd_open(&mq, path, 0) < 0)
        return;
    mqd_set_timeout(mq, PATIENCE_MS);
    if (looper)
        query_begin_groups(mq, looper);
    else
        mqd_begin(mq, "stats");
    if (mqd_call(mq, &reply) == 0)
        RECORD_FOR_EACH(item, event_list(reply, looper ? "groups" : "loopers"))
            offer(typed, NULL, "%s%s", record_text(item, looper ? "group" : "looper"), suffix);
    mqd_close(mq);
}

static void offer_files(const char *typed)
{
    char pattern[512];
    glob_t found;

    snprintf(pattern, sizeof(pattern), "%s*", typed);
    if (glob(pattern, GLOB_MARK, NULL, &found) != 0)
        return;
    for (char **path = found.gl_pathv; *path; path++)
        offer(typed, NULL, "%s", *path);
    globfree(&found);
}

static void offer_operands(const struct args *args, const char *typed)
{
    enum operand_kind kind = args_operand_kind(args, args->operand_count);

    if (kind == OPERAND_LOOPER || kind == OPERAND_PATTERN || kind == OPERAND_ADDRESS ||
        kind == OPERAND_PREFIX)
        offer_live(args, typed, NULL, kind == OPERAND_ADDRESS ? "/" : "");
    else if (kind == OPERAND_GROUP)
        offer_live(args, typed, args->operands[0], "");
    else if (kind == OPERAND_FILE)
        offer_files(typed);
    else if (kind == OPERAND_NONE)
        offer_options(args, typed);
}

void complete_print(char **words, size_t count)
{
    const char *typed = count ? words[count - 1] : "";
    CLEANUP(args_deinit) struct args args;

    words[count ? count - 1 : 0] = NULL;
    args_split(&args, all_commands, words);
    if (args.program)
        return;
    if (args.valueless) {
        if (args.valueless->kind == VALUE_CHOICE)
            offer_choices(args.valueless, typed);
        else if (strcmp(args.valueless->name, "group") == 0 && args.operand_count)
            offer_live(&args, typed, args.operands[0], "");
    } else if (typed[0] == '-') {
        offer_options(&args, typed);
    } else if (args.command) {
        offer_operands(&args, typed);
    } else if (!args.name) {
        for (const struct command_entry *entry = all_commands; entry->command; entry++)
            offer(typed, entry->command->summary, "%s", entry->command->name);
    }
}
