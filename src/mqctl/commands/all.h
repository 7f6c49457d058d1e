/* Every command. Each is declared, with its options, beside the code that runs it. */
#pragma once
#include "mqctl/args/command.h"

/* In the order of the overview. */
extern const struct command_entry all_commands[];
