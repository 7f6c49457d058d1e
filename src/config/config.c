#include "config/config.h"

#include <stdlib.h>

#include "base/address.h"

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->looper_count; i++) {
        free(config->loopers[i].name);
        free(config->loopers[i].rights.grants);
    }
    for (size_t i = 0; i < config->group_count; i++) {
        free(config->groups[i].pattern);
        free(config->groups[i].name);
    }
    free(config->loopers);
    free(config->groups);
    free(config->default_rights.grants);
    free(config->socket);
    free(config->state_dir);
    free(config);
}

static int compare_name(const void *name, const void *section)
{
    return span_compare(*(const struct span *)name,
                        span_of(((const struct config_looper *)section)->name));
}

static struct span looper_of(const struct config_group *group)
{
    return address_looper(span_of(group->pattern));
}

static int compare_looper(const void *name, const void *section)
{
    return span_compare(*(const struct span *)name, looper_of(section));
}

const struct config_group *config_first_group(const struct config *config, struct span looper)
{
    const struct config_group *group = config->group_count
                                           ? bsearch(&looper, config->groups, config->group_count,
                                                     sizeof(*config->groups), compare_looper)
                                           : NULL;

    while (group && group > config->groups && span_equal(looper_of(group - 1), looper))
        group--;
    return group;
}

const struct config_group *config_next_group(const struct config *config,
                                             const struct config_group *group)
{
    const bool more = group + 1 < config->groups + config->group_count &&
                      span_equal(looper_of(group + 1), looper_of(group));
    return more ? group + 1 : NULL;
}

const struct config_looper *config_find_looper(const struct config *config, struct span name)
{
    if (!config->looper_count || !name.size)
        return NULL;
    return bsearch(&name, config->loopers, config->looper_count, sizeof(*config->loopers),
                   compare_name);
}
