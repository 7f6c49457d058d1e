/* One message in the other side's form. The body is the payload, and the fields that mean the same
 * on another machine are headers. */
#pragma once
#include <mqd.h>

#include "bridge/problem.h"

/* Makes the NATS form of the event @message, with the deduplication id @id, to be answered at
 * @reply. The caller destroys *@out, whatever is returned. */
natsStatus envelope_pack(natsMsg **out, const struct mqd_event *message, const char *id,
                         const char *reply);

/* Adds all but the address of @msg to the `post` that is begun on @mq, and leaves out `retain` if
 * it is @shared. Returns 0, or -EBADMSG if no post could carry it. */
int envelope_unpack(struct mqd *mq, natsMsg *msg, bool shared, struct problem *problem);
