/* An export is a member of a local group. It publishes each message that it is lent, and
 * acknowledges the lease once JetStream has stored it.
 *
 * It keeps no bodies and never publishes twice by itself. After any failure it leaves the group
 * and releases every lease, which costs no attempt; so messages wait in mqd, in order, and can
 * still be removed there. It comes back with a window of one until a message has passed. */
#pragma once
#include "bridge/relay.h"

extern const struct relay_type export_type;
