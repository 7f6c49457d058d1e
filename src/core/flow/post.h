#pragma once
#include "core/routing/position.h"

/* Posts what @will says, whatever the limits, and leaves @will as it is. Returns as post_submit().
 */
int post_will(const struct message *will);
