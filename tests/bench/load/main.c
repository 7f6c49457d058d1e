#include <err.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "body.h"
#include "load.h"
#include "meter.h"
#include "protocol.h"
#include "topic.h"

struct options options = {
    .count = UINT32_MAX,
    .backlog = 4096,
    .window = 256,
    .clients = 1,
    .subscribers = 1,
    .topics = 100,
};

static const struct protocol *const protocols[] = {
    &protocol_mqd,   &protocol_floor, &protocol_nats,
    &protocol_redis, &protocol_mqtt,  &protocol_beanstalk,
};

static const struct scenario {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    { "stream", scenario_stream },   { "due", scenario_due },
    { "work", scenario_work },       { "latency", scenario_latency },
    { "timer", scenario_timer },     { "schedule", scenario_schedule },
    { "replace", scenario_replace }, { "cancel", scenario_cancel },
    { "clear", scenario_clear },     { "count", scenario_count },
    { "idle", scenario_idle },       { "library", scenario_library },
    { "retain", scenario_retain },   { "recall", scenario_recall },
};

static const struct setting {
    const char *name;
    int64_t *value;
    int64_t min;
} settings[] = {
    { "pid", &options.pid, 1 },
    { "count", &options.count, 1 },
    { "ms", &options.ms, 1 },
    { "size", &options.size, BODY_SIZE_MIN },
    { "mixed", &options.mixed, 0 },
    { "backlog", &options.backlog, 1 },
    { "window", &options.window, 1 },
    { "clients", &options.clients, 0 },
    { "subscribers", &options.subscribers, 1 },
    { "topics", &options.topics, 1 },
    { "loopers", &options.loopers, 1 },
    { "keyed", &options.keyed, 0 },
    { "durable", &options.durable, 0 },
    { "priorities", &options.priorities, 1 },
    { "unique", &options.unique, 1 },
    { "max_per_topic", &options.max_per_topic, 1 },
    { "rate", &options.rate, 1 },
    { "pace", &options.pace, 1 },
    { "stuck", &options.stuck, 1 },
    { "monitored", &options.monitored, 0 },
    { "probed", &options.probed, 0 },
};

static void apply_setting(const char *argument)
{
    struct span value = span_of(argument);
    struct span name = span_split(&value, '=');

    for (const struct setting *s = settings; s < settings + ARRAY_LEN(settings); s++) {
        if (!value.size || !span_equal(name, span_of(s->name)))
            continue;
        char *end;
        *s->value = strtoll(value.data, &end, 10);
        if (*end || *s->value < s->min || *s->value > UINT32_MAX)
            errx(2, "%s: bad value", argument);
        return;
    }
    errx(2, "%s: unknown setting", argument);
}

static const struct protocol *find_protocol(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(protocols); i++)
        if (strcmp(protocols[i]->name, name) == 0)
            return protocols[i];
    errx(2, "%s: unknown protocol", name);
}

static const struct scenario *find_scenario(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(scenarios); i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    errx(2, "%s: unknown scenario", name);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: load SCENARIO PROTOCOL ADDRESS [NAME=VALUE]...");
    const struct scenario *scenario = find_scenario(argv[1]);
    options.protocol = find_protocol(argv[2]);
    options.address = argv[3];
    for (int i = 4; i < argc; i++)
        apply_setting(argv[i]);

    prctl(PR_SET_TIMERSLACK, 1UL); /* the probe's latency counts from when it meant to send */
    body_init();
    topics_init();
    scenario->run();
    meter_print();
    return 0;
}
