#include <stdio.h>

#include "mqctl/args/args.h"
#include "mqctl/args/help.h"
#include "mqctl/commands/all.h"
#include "mqctl/commands/complete.h"
#include "mqctl/print/output.h"

static int run(char **words, size_t count)
{
    if (count && strcmp(words[0], "--complete") == 0) {
        complete_print(words + 1, count - 1);
        return STATUS_DONE;
    }
    CLEANUP(args_deinit) struct args args;
    args_split(&args, all_commands, words);
    if (args_has(&args, "version")) {
        puts("mqctl " MQD_VERSION);
        return STATUS_DONE;
    }
    if (args_has(&args, "help") && (args.command || !args.name)) {
        if (args.command)
            help_print_command(args.command);
        else
            help_print_overview(all_commands);
        return STATUS_DONE;
    }
    args_check(&args);
    return args.command->run(&args);
}

int main(int argc, char **argv)
{
    output_init();
    int status = argc > 0 ? run(argv + 1, (size_t)argc - 1) : STATUS_USAGE;
    output_flush();
    return status;
}
