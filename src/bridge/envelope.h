/* One message in the other side's form. The body is the payload; `what`, `tag` and `key` are the
 * headers Mqd-What, Mqd-Tag and Mqd-Key. */
#pragma once
#include <mqd.h>

#include "bridge/problem.h"

/* Makes the NATS form of the event @message, with the deduplication id @id, to be answered at
 * @reply. The caller destroys *@out, whatever is returned. */
natsStatus envelope_pack(natsMsg **out, const struct mqd_event *message, const char *id,
                         const char *reply);

/* Adds all but the address of @msg to the `post` that is begun on @mq. Returns 0, or -EBADMSG if
 * no post could carry it. */
int envelope_unpack(struct mqd *mq, natsMsg *msg, struct problem *problem);
