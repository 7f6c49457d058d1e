/* What --help prints. */
#pragma once
#include "mqctl/args/command.h"

void help_print_command(const struct command *command);
void help_print_overview(const struct command_entry *commands);
