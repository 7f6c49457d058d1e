/* From a line to its op. */
#pragma once
#include "daemon/wire/wire.h"

void dispatch_init(struct request *request);
/* Carries out a line and answers it. Returns false if it has to be offered again later. */
bool dispatch_line(struct conn *conn, struct span line);
/* Follows the scan of a line that is refused before its op runs. If it got as far as an op that
 * takes a descriptor, that is used up, or the next such request would get the wrong one. */
void dispatch_discard(struct conn *conn);
