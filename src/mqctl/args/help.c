#include "mqctl/args/help.h"

#include <inttypes.h>
#include <stdio.h>

#include "mqctl/print/output.h"
#include "mqctl/text/words.h"

#define HELP_COLUMN 22
#define HELP_WIDTH 80

static void print_heading(const char *heading)
{
    putchar('\n');
    output_sentence(STYLE_BOLD, "%s:", heading);
}

/* Choices that would not fit beside the name go with the meaning. */
static bool has_many_choices(const struct option *option)
{
    return option->kind == VALUE_CHOICE && strlen(option->value) > HELP_WIDTH / 2;
}

/* Prints what @option does in the second column, on a line that is already @width wide. */
static void print_meaning(const struct option *option, int width)
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };

    buffer_printf(&text, "%s", option->help);
    for (int64_t i = 1; has_many_choices(option) && option_choice(option, i).data; i++)
        buffer_printf(&text, "%s %.*s", i == 1 ? ":" : ",", SPAN_ARGS(option_choice(option, i)));
    if (option->initial > 0 && option->kind == VALUE_INTEGER)
        buffer_printf(&text, " (%" PRId64 ")", option->initial);
    if (option->initial > 0 && option->kind == VALUE_DURATION)
        buffer_printf(&text, " (%s)", words_duration(option->initial / NS_PER_MS).text);

    for (struct span rest = must_span(&text); rest.data;) {
        struct span word = span_split(&rest, ' ');

        if (width + 1 + (int)word.size > HELP_WIDTH) {
            putchar('\n');
            width = 0;
        }
        width += printf("%*s%.*s", MAX(HELP_COLUMN - width, 1), "", SPAN_ARGS(word));
    }
    putchar('\n');
}

static void print_options(const struct command *command)
{
    const struct option *option;

    print_heading("Options");
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        const char *value = has_many_choices(option) ? "WORD" : option_value_name(option);
        int width = printf("  --%s%s%s%s", option->kind == VALUE_SWITCH ? "[no-]" : "",
                           option->name, value ? " " : "", value ? value : "");
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        print_meaning(option, width);
    }
}

static void print_examples(const char *examples)
{
    print_heading("Examples");
    for (struct span rest = span_of(examples); rest.data;) {
        struct span line = span_split(&rest, '\n');
        printf("  %.*s\n", SPAN_ARGS(line));
    }
}

static bool takes_kind(const struct command *command, enum value_kind kind)
{
    const struct option *option;

    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (option->kind == kind)
            return true;
    return false;
}

void help_print_command(const struct command *command)
{
    printf("Usage: mqctl %s [OPTION...]%s%s\n\n", command->name, command->usage ? " " : "",
           command->usage ? command->usage : "");
    printf("%c%s.\n%s\n", command->summary[0] - 'a' + 'A', command->summary + 1, command->about);
    print_options(command);
    print_examples(command->examples);
    putchar('\n');
    if (command->operands[0] == OPERAND_ADDRESS)
        puts("ADDRESS is LOOPER/TOPIC.");
    if (command->operands[0] == OPERAND_PATTERN)
        puts("PATTERN is LOOPER or LOOPER/TOPIC; '*' is any one segment and '**' all the rest.");
    if (takes_kind(command, VALUE_DURATION))
        puts("D is a duration: 500ms, 1.5s, 5m, 1h30m, 2d.");
    if (takes_kind(command, VALUE_TIME))
        puts("TIME is 18:00, '2026-12-25 18:00', 2026-12-25T18:00:00Z or @SECONDS.");
    puts("The manual is mqctl(1).");
}

void help_print_overview(const struct command_entry *commands)
{
    puts("Usage: mqctl [--socket PATH | --user] [--json] COMMAND ...\n\n"
         "Post, take and inspect the messages of mqd, the message queue daemon.");
    for (const struct command_entry *entry = commands; entry->command; entry++) {
        if (entry->heading)
            print_heading(entry->heading);
        printf("  %-12s%s\n", entry->command->name, entry->command->summary);
    }
    print_options(NULL);
    print_examples("mqctl post --delay 500ms queue/topic hello\n"
                   "mqctl sub queue\n"
                   "mqctl work site/build -- make");
    puts("\nExit status: 0 done, 1 no, 2 usage, 3 unreachable, 4 refused, 5 timed out.\n"
         "Each command has its own --help. The manual is mqctl(1).");
}
