/* Reads a configuration from its text, or from its file. */
#pragma once
#include "base/buffer.h"
#include "config/key.h"

/* Reads @text, called @name in messages. The caller owns *@out. Returns 0, or -EINVAL or -ENOMEM
 * with "FILE:LINE: cause" in @error. An empty text gives the defaults. */
int config_parse(struct config **out, const char *name, struct span text, config_warn_fn *warn,
                 char error[static CONFIG_ERROR_MAX]);
/* The same for the file at @path; if it is @optional, a missing one counts as empty. Also
 * returns the errors of reading it. */
int config_load(struct config **out, const char *path, bool optional, config_warn_fn *warn,
                char error[static CONFIG_ERROR_MAX]);
/* Its first half: appends the file to @text. */
int config_read(struct buffer *text, const char *path, bool optional,
                char error[static CONFIG_ERROR_MAX]);
