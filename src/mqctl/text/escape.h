/* Others' text on a terminal. */
#pragma once
#include "base/buffer.h"

/* Appends @text as printable_copy() writes it. */
void escape_append(struct buffer *out, struct span text);

/* Returns the columns that a terminal gives to @text, which has been escaped. */
size_t escape_width(struct span text);
