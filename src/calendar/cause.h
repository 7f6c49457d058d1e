/* How this folder says what is wrong: one line of valid UTF-8 that is safe to show. */
#pragma once
#include "base/macros.h"
#include "base/printable.h"

#define CAUSE_MAX 640
#define EXCERPT_MAX 64

/* The start of a user's @text, for a "%s". It lasts until the end of the block. */
#define EXCERPT(text) cause_excerpt((char[PRINTABLE_SIZE(EXCERPT_MAX) + 3]){ 0 }, text)

const char *cause_excerpt(char *to, struct span text);
/* Fills @cause and returns @error. */
int cause_set(char cause[static CAUSE_MAX], int error, const char *format, ...) PRINTF(3, 4);
