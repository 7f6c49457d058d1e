#include "mqctl/args/command.h"

#include "base/macros.h"

static const struct option common_options[] = {
    { "socket", VALUE_PATH, .help = "the daemon's socket; else $MQD_SOCKET, else /run/mqd.sock",
      .local = true, .may_repeat = true },
    { "user", VALUE_FLAG, .help = "use your own daemon, at $XDG_RUNTIME_DIR/mqd.sock",
      .local = true },
    { "json", VALUE_FLAG, .help = "print the daemon's reply or event lines as they are",
      .local = true },
    { "help", VALUE_FLAG, .help = "show the help", .local = true },
    { "version", VALUE_FLAG, .help = "show the version", .local = true },
    { 0 },
};

const struct option selector_options[] = {
    { "msg", VALUE_INTEGER, .help = "only the message with this id", .value = "ID", .min = 1,
      .max = ID_MAX },
    { "what", VALUE_INTEGER, .help = "only messages posted with this --what", .min = INT32_MIN,
      .max = INT32_MAX },
    { "tag", VALUE_TEXT, .help = "only messages posted with this --tag", .value = "TAG" },
    { "key", VALUE_TEXT, .help = "only messages posted with this --key", .value = "KEY" },
    { "all", VALUE_FLAG, .help = "every message that the pattern matches" },
    { 0 },
};

/* Makes a table of the options that @set stands for, once. */
static const struct option *options_of(const struct field_set *set)
{
    static struct made {
        const struct field_set *set;
        struct option options[FIELD_SET_MAX + 1];
        char names[FIELD_SET_MAX][OPTION_NAME_MAX + 1];
    } tables[3]; /* terms, and the settings of loopers and of groups */
    struct made *made = tables;

    for (; made->set; made++)
        if (made->set == set)
            return made->options;
    made->set = set;
    for (unsigned row = 0, count = 0; row < set->count; row++)
        if (!set->rows[row].internal)
            made->options[count++] = option_from_row(&set->rows[row], made->names[row]);
    return made->options;
}

const struct option *command_option(const struct command *command, size_t index)
{
    const struct option *tables[] = {
        command && (command->flags & COMMAND_SELECTS) ? selector_options : NULL,
        command ? command->options : NULL,
        command && command->rows ? options_of(command->rows) : NULL,
        common_options,
    };

    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct option *option = tables[i]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

const struct option *command_find_option(const struct command *command, struct span name)
{
    const struct option *option;

    for (size_t i = 0; (option = command_option(command, i)); i++)
        if (span_equal(span_of(option->name), name))
            break;
    return option;
}
