#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/address.h"
#include "base/buffer.h"

#define FILE_MAX_MIB 16
#define READ_SIZE (16 * KIB)

static int read_all(int fd, struct buffer *text)
{
    while (buffer_size(text) <= FILE_MAX_MIB * MIB) {
        char *room = buffer_reserve(text, READ_SIZE);
        if (!room)
            return -ENOMEM;
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
        if (size <= 0)
            return size < 0 ? -errno : 0;
        buffer_commit(text, room + size);
    }
    return -EFBIG;
}

static int read_file(const char *path, struct buffer *text)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int r = read_all(fd, text);
    close(fd);
    return r;
}

int config_load(struct config **out, const char *path, bool optional, config_warn_fn *warn,
                char error[static CONFIG_ERROR_MAX])
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };

    int r = read_file(path, &text);
    if (r == 0 || (r == -ENOENT && optional))
        return config_parse(out, path, buffer_span(&text), warn, error);
    if (r == -EFBIG)
        snprintf(error, CONFIG_ERROR_MAX, "%s: it is larger than %d MiB", path, FILE_MAX_MIB);
    else
        snprintf(error, CONFIG_ERROR_MAX, "%s: cannot read it: %s", path, strerror(-r));
    return r;
}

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
