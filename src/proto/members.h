/* The first half of reading a request: which fields its line has, and where their values are. */
#pragma once
#include "proto/request.h"

/* Sets `present`, `given`, `raw` and `stray`, as far as the line is valid. Returns 0, or an error
 * as json_read_member() does. */
int members_collect(struct request *request, struct json_reader *reader);
/* Returns the field that @name stands for, or -1. */
int members_find_field(const struct request *request, struct json_value name);
