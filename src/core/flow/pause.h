/* Pausing a looper: plainly, or with a hold that belongs to one client. */
#pragma once
#include "core/looper/looper.h"

/* Tells the holders, if no lease is left. */
void pause_report(struct looper *looper);
