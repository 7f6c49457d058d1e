/* `mqctl --complete`, which the shells' completion scripts call. */
#pragma once
#include <stddef.h>

/* Prints what could finish the last of @words, which follow the program's name on a command line:
 * a line each, with a tab before any description. */
void complete_print(char **words, size_t count);
