#pragma once
#include "core/routing/position.h"

/* As post_submit(), for a will whose client has ended: no limit refuses it. */
int post_will(struct looper *looper, struct post *post);
