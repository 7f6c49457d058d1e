/* The `topics` addresses that messages go to. Each matches TOPIC_PATTERN, unless `loopers` is set.
 */
#pragma once
#include <stdint.h>

#include "base/span.h"

#define TOPIC_PATTERN "q/*/order"

void topics_init(void);
struct span topic_name(uint32_t index);
/* The index of the topic of message @seq: at random, or with `loopers` in turn. */
uint32_t topic_draw(uint32_t seq);
