#include "topic.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "load.h"
#include "meter.h"
#include "support/random.h"

static struct span *names;

void topics_init(void)
{
    names = allocate((size_t)options.topics, sizeof(*names));
    for (int64_t i = 0; i < options.topics; i++) {
        char *name;
        if ((options.loopers ? asprintf(&name, "%" PRId64 "/%" PRId64, i % options.loopers, i)
                             : asprintf(&name, "q/shop%" PRId64 "/order", i)) < 0)
            err(1, "asprintf");
        names[i] = span_of(name);
    }
}

struct span topic_name(uint32_t index)
{
    return names[index];
}

uint32_t topic_draw(uint32_t seq)
{
    if (options.loopers)
        return seq % (uint32_t)options.topics;
    return random_below(&(uint64_t){ seq }, (unsigned)options.topics);
}
