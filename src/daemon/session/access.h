/* Who may do what, by the kernel's word on the peer and the lists in the configuration. */
#pragma once
#include "daemon/session/conn.h"

#define MAY_POST (1U << RIGHT_POST)
#define MAY_SUBSCRIBE (1U << RIGHT_SUBSCRIBE)
#define MAY_ADMIN (1U << RIGHT_ADMIN)
#define MAY_LOOK (MAY_POST | MAY_SUBSCRIBE) /* either will do */

/* Returns the MAY_ bits of @conn on the looper @name, which need not exist. An admin has all. */
unsigned access_rights(const struct conn *conn, struct span name);
/* Keeps the credentials of @conn, for what will outlive it. Returns 0 or -ENOMEM. */
int access_remember(const struct conn *conn);
/* Ends what clients hold and no longer have the right to, and closes their connections. */
void access_revoke(struct service *service);
