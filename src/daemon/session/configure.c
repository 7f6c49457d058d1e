#include "daemon/session/configure.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/request.h"
#include "core/restore.h"
#include "core/view.h"
#include "daemon/os/spare.h"
#include "daemon/session/access.h"

void configure_warn(const char *text)
{
    log_line(LOG_WARNING, "%s", text);
}

static struct looper *looper_of_group(struct broker *broker, const struct config_group *group)
{
    return looper_find(broker, address_looper(span_of(group->pattern)));
}

static int ensure_looper(struct broker *broker, struct span name)
{
    struct looper *looper;
    return looper_find(broker, name) ? 0 : looper_new(&looper, broker, name, NULL);
}

static int ensure_group(struct broker *broker, const struct config_group *wanted)
{
    struct span name = span_of(wanted->name), pattern = span_of(wanted->pattern);
    struct group *group;

    int r = ensure_looper(broker, address_looper(pattern));
    if (r < 0 || group_find(looper_of_group(broker, wanted), name))
        return r;
    return group_new(&group, looper_of_group(broker, wanted), geteuid(), name, pattern,
                     &wanted->settings, true);
}

/* Gives the groups of @config that exist the patterns that it names. */
static int reroute_groups(struct broker *broker, const struct config *config)
{
    int r = 0;

    for (size_t i = 0; i < config->group_count && r == 0; i++) {
        const struct config_group *wanted = &config->groups[i];
        struct looper *looper = looper_of_group(broker, wanted);
        struct group *group = looper ? group_find(looper, span_of(wanted->name)) : NULL;
        if (group && !span_equal(group_view(group).pattern, span_of(wanted->pattern)))
            r = group_reroute(group, span_of(wanted->pattern));
    }
    return r;
}

/* The half that can fail: makes whatever @config names and is missing. */
static int make_missing(struct broker *broker, const struct config *config)
{
    int r = ensure_looper(broker, SPAN("main"));

    for (size_t i = 0; i < config->looper_count && r == 0; i++)
        r = ensure_looper(broker, span_of(config->loopers[i].name));
    for (size_t i = 0; i < config->group_count && r == 0; i++)
        r = ensure_group(broker, &config->groups[i]);
    return r < 0 ? r : reroute_groups(broker, config);
}

/* Undoes make_missing(), which made all that has an id from @first_id on. */
static void unmake(struct broker *broker, const struct config *old, uint64_t first_id)
{
    for (struct looper *looper = looper_next(broker, NULL), *next; looper; looper = next) {
        next = looper_next(broker, looper);
        for (struct group *group = group_next(looper, NULL), *after; group; group = after) {
            after = group_next(looper, group);
            if (group_view(group).id >= first_id)
                group_remove(group, NULL);
        }
        if (looper_id(looper) >= first_id)
            looper_exit(looper);
    }
    reroute_groups(broker, old);
}

/* @old is the configuration before @config, if there was one. */
static void apply_to_looper(struct looper *looper, const struct config *config,
                            const struct config *old)
{
    const struct looper_view view = looper_view(looper);
    const struct config_looper *section = config_find_looper(config, view.name);
    const struct config_looper *before = old ? config_find_looper(old, view.name) : NULL;
    const bool is_main = span_equal(view.name, SPAN("main"));
    struct looper_settings settings = section ? section->settings : looper_settings_initial();

    if (!section && view.origin != ORIGIN_CONFIGURED && !(is_main && view.origin == ORIGIN_PASSING))
        return;
    settings.quit_allowed &= !is_main;
    /* `pause` and `resume` stand, unless the file has changed its mind. */
    if (settings.paused == (before && view.origin == ORIGIN_CONFIGURED && before->settings.paused))
        settings.paused = view.settings.paused;
    if (view.origin == ORIGIN_PASSING && settings.paused)
        looper_owe_idle_turn(looper);
    looper_configure(looper, section ? ORIGIN_CONFIGURED : ORIGIN_CREATED, &settings);
}

/* The half that cannot fail. A group that is no longer named stays, with its copies. */
static void apply_settings(struct broker *broker, const struct config *config,
                           const struct config *old)
{
    broker_set_defaults(broker, &config->default_settings);
    for (struct looper *looper = NULL; (looper = looper_next(broker, looper));) {
        apply_to_looper(looper, config, old);
        for (struct group *group = NULL; (group = group_next(looper, group));) {
            const struct group_view view = group_view(group);
            if (view.configured)
                group_configure(group, &view.settings, false);
        }
    }
    for (size_t i = 0; i < config->group_count; i++) {
        const struct config_group *wanted = &config->groups[i];
        group_configure(group_find(looper_of_group(broker, wanted), span_of(wanted->name)),
                        &wanted->settings, true);
    }
}

static void apply_limits(const struct configurer *configurer)
{
    const struct config *config = configurer->service->config;
    const struct limits limits = {
        .max_messages = config->max_messages,
        .max_bytes = config->max_bytes,
        .max_memory = config->max_memory,
        .max_memory_per_user = config->max_memory_per_user,
        .max_loopers = config->max_loopers,
        .max_handles_per_user = config->max_handles_per_user,
    };

    broker_set_limits(configurer->service->broker, &limits,
                      config->barrier_warning_ns ? config->barrier_warning_ns : NS_NEVER);
    service_update_history(configurer->service);
    log_set_level(configurer->log_level >= 0 ? configurer->log_level : config->log_level);
}

static int apply_first(struct configurer *configurer, const struct config *old)
{
    struct service *service = configurer->service;

    int r = make_missing(service->broker, service->config);
    if (r < 0)
        return r;
    apply_settings(service->broker, service->config, old);
    apply_limits(configurer);
    broker_follow_zones(service->broker); /* they may have changed since the last run */
    return 0;
}

int configure_start(struct configurer *configurer)
{
    int r = apply_first(configurer, NULL);

    if (r == 0) /* only now, as the settings may ask for their history */
        restore_post_wills(configurer->service->broker);
    return r;
}

static void warn_of_postponed(const struct config *old, const struct config *new)
{
    if (!span_equal(span_of(old->socket), span_of(new->socket)))
        log_line(LOG_WARNING, "the new socket takes effect at the next start");
    if (!span_equal(span_of(old->state_dir), span_of(new->state_dir)))
        log_line(LOG_WARNING, "the new state_dir takes effect at the next start");
}

int configure_continue(struct configurer *configurer, const struct config *old)
{
    struct service *service = configurer->service;

    int r = socket_set_access(&service->socket, service->config);
    if (r < 0)
        log_line(LOG_ERR, "cannot give the socket its socket_group and socket_mode: %s",
                 strerror(-r));
    warn_of_postponed(old, service->config);
    r = apply_first(configurer, old);
    access_revoke(service);
    return r;
}

void configure_note_exit(struct configurer *configurer, const struct looper *looper)
{
    const struct config *config = configurer->service->config;
    const struct span name = looper_name(looper);
    char *room;

    if (looper_view(looper).quitting &&
        (config_find_looper(config, name) || config_first_group(config, name)) &&
        (room = buffer_reserve(&configurer->lost, name.size + 1)))
        buffer_commit(&configurer->lost, span_copy(span_copy(room, name), SPAN("/")));
}

static int make_again(struct broker *broker, const struct config *config, struct span name)
{
    int r = ensure_looper(broker, name);

    for (const struct config_group *group = config_first_group(config, name); group && r == 0;
         group = config_next_group(config, group))
        r = ensure_group(broker, group);
    if (r == 0 && looper_view(looper_find(broker, name)).origin != ORIGIN_CONFIGURED)
        apply_to_looper(looper_find(broker, name), config, NULL);
    return r;
}

/* What there is no memory for is tried again after the next request. */
static NOINLINE void make_lost_again(struct broker *broker, const struct config *config,
                                     struct buffer *lost)
{
    if (lost->failed) {
        if (make_missing(broker, config) < 0)
            return;
        apply_settings(broker, config, config);
    }
    for (struct span rest; !lost->failed && (rest = buffer_span(lost)).size;) {
        const struct span name = span_split(&rest, '/');
        if (make_again(broker, config, name) < 0)
            return;
        buffer_consume(lost, name.size + 1);
    }
    buffer_deinit(lost);
}

void configure_restore(struct configurer *configurer)
{
    if (configurer->lost.data || configurer->lost.failed)
        make_lost_again(configurer->service->broker, configurer->service->config,
                        &configurer->lost);
}

static int apply(struct configurer *configurer, struct config **config,
                 char error[static CONFIG_ERROR_MAX])
{
    struct service *service = configurer->service;
    struct broker *broker = service->broker;
    struct config *old = service->config;
    const uint64_t first_id = broker_view(broker).next_id;
    const char *step = "give the socket its socket_group and socket_mode";

    int r = socket_set_access(&service->socket, *config);
    if (r == 0) {
        step = "make the loopers and groups";
        r = make_missing(broker, *config);
    }
    if (r < 0) {
        snprintf(error, CONFIG_ERROR_MAX, "%s: cannot %s: %s", configurer->path, step,
                 strerror(-r));
        socket_set_access(&service->socket, old);
        unmake(broker, old, first_id);
        return r;
    }

    warn_of_postponed(old, *config);
    apply_settings(broker, *config, old);
    service->config = *config;
    *config = old;
    apply_limits(configurer);
    zones_reload(&service->zones);
    access_revoke(service);
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service)
        conn_touch(conn); /* it may have more room now */
    return 0;
}

int configure_reload(struct configurer *configurer, char error[static CONFIG_ERROR_MAX])
{
    struct service *service = configurer->service;
    CLEANUP(config_freep) struct config *config = NULL;

    /* Sockets that wait to be closed may have taken every other descriptor. */
    spare_release(&service->supervisor.spare_fd);
    int r = config_load(&config, configurer->path, configurer->optional, configure_warn, error);
    spare_hold(&service->supervisor.spare_fd);
    if (r == 0)
        r = apply(configurer, &config, error);
    if (r < 0)
        log_line(LOG_ERR, "%s; the old configuration stays", error);
    else
        log_line(LOG_INFO, "reloaded the configuration");
    return r;
}
