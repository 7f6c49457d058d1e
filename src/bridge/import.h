/* An import pulls as many messages from a durable consumer as its window has room for, and posts
 * them. It acknowledges each once mqd has it on disk or, in a share, once the job is done; until
 * then it keeps telling JetStream that it is alive.
 *
 * It makes the pull requests itself: libnats' fetch blocks, and mqd must be heard meanwhile. */
#pragma once
#include "bridge/relay.h"

extern const struct relay_type import_type;
