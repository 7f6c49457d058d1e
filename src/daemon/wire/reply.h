/* The line that answers a request. @id may be absent; @fields are the members that follow `ok`. A
 * @quiet reply is written only if it turns into an error. */
#pragma once
#include "daemon/session/output.h"
#include "proto/error.h"

void reply_ok(struct output *output, struct span id, struct span fields, bool quiet);
/* The same, to be sent once @commit is on disk. */
void reply_when_stored(struct output *output, struct span id, struct span fields, bool quiet,
                       uint64_t commit);
void reply_error(struct output *output, struct span id, const struct wire_error *error);
output_failure_fn reply_write_failure;
