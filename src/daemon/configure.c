#include "daemon/configure.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "core/group.h"
#include "core/quit.h"
#include "daemon/access.h"
#include "daemon/conn.h"
#include "daemon/server.h"
#include "daemon/spare.h"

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
    struct account *account = account_obtain(broker, geteuid());
    struct group *group;

    int r = account ? ensure_looper(broker, address_looper(pattern)) : -ENOMEM;
    if (r < 0 || group_find(looper_of_group(broker, wanted), name))
        return r;
    return group_new(&group, looper_of_group(broker, wanted), account, name, pattern,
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
        if (group && !span_equal(group_pattern(group), span_of(wanted->pattern)))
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
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        LIST_FOR_EACH_SAFE(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper)
            if (group->handle.id >= first_id)
                group_remove(group, NULL);
    LIST_FOR_EACH_SAFE(looper, &broker->all_loopers, struct looper, by_broker)
        if (looper->id >= first_id)
            looper_exit(looper);
    reroute_groups(broker, old);
}

/* @old is the configuration before @config, if there was one. */
static void settle_looper(struct looper *looper, const struct config *config,
                          const struct config *old)
{
    const struct span name = looper_name(looper);
    const struct config_looper *section = config_find_looper(config, name);
    const struct config_looper *before = old ? config_find_looper(old, name) : NULL;
    const bool is_main = span_equal(name, SPAN("main"));
    struct looper_settings settings = { .quit_allowed = !is_main };

    if (!section && looper->origin != ORIGIN_CONFIGURED &&
        !(is_main && looper->origin == ORIGIN_PASSING))
        return;
    if (section)
        settings = section->settings;
    /* `pause` and `resume` stand, unless the file has changed its mind. */
    bool was_paused = before && looper->origin == ORIGIN_CONFIGURED && before->settings.paused;
    if (settings.paused == was_paused)
        settings.paused = looper->settings.paused;
    looper->idle_turn |= looper->origin == ORIGIN_PASSING && settings.paused;
    looper_configure(looper, section ? ORIGIN_CONFIGURED : ORIGIN_CREATED, &settings);
}

/* The half that cannot fail. A group that is no longer named stays, with its copies. */
static void settle(struct broker *broker, const struct config *config, const struct config *old)
{
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        settle_looper(looper, config, old);
        LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper)
            if (group->configured)
                group_configure(group, &group->settings, false);
        looper_wake(looper);
    }
    for (size_t i = 0; i < config->group_count; i++) {
        const struct config_group *wanted = &config->groups[i];
        group_configure(group_find(looper_of_group(broker, wanted), span_of(wanted->name)),
                        &wanted->settings, true);
    }
}

static void set_limits(struct server *server)
{
    const struct config *config = server->config;

    server->broker.limits = (struct limits){
        .max_messages = config->max_messages,
        .max_bytes = config->max_bytes,
        .max_memory = config->max_memory,
        .max_memory_per_user = config->max_memory_per_user,
        .max_loopers = config->max_loopers,
        .max_handles_per_user = config->max_handles_per_user,
    };
    server->broker.barrier_warning_ns =
        config->barrier_warning_ns ? config->barrier_warning_ns : NS_NEVER;
    log_set_level(server->options.log_level >= 0 ? server->options.log_level : config->log_level);
}

int configure_start(struct server *server)
{
    int r = make_missing(&server->broker, server->config);
    if (r < 0)
        return r;
    settle(&server->broker, server->config, NULL);
    set_limits(server);
    return 0;
}

void configure_note_exit(struct server *server, const struct looper *looper)
{
    const struct span name = looper_name(looper);
    char *room;

    if (looper->quitting &&
        (config_find_looper(server->config, name) || config_first_group(server->config, name)) &&
        (room = buffer_reserve(&server->lost_loopers, name.size + 1)))
        buffer_commit(&server->lost_loopers, span_copy(span_copy(room, name), SPAN("/")));
}

static int restore_looper_named(struct broker *broker, const struct config *config,
                                struct span name)
{
    int r = ensure_looper(broker, name);

    for (const struct config_group *group = config_first_group(config, name); group && r == 0;
         group = config_next_group(config, group))
        r = ensure_group(broker, group);
    if (r == 0 && looper_find(broker, name)->origin != ORIGIN_CONFIGURED)
        settle_looper(looper_find(broker, name), config, NULL);
    return r;
}

/* What there is no memory for is tried again after the next request. */
void configure_restore(struct server *server)
{
    struct broker *broker = &server->broker;
    struct buffer *lost = &server->lost_loopers;

    if (lost->failed) {
        if (make_missing(broker, server->config) < 0)
            return;
        settle(broker, server->config, server->config);
    }
    for (struct span rest; !lost->failed && (rest = buffer_span(lost)).size;) {
        const struct span name = span_split(&rest, '/');
        if (restore_looper_named(broker, server->config, name) < 0)
            return;
        buffer_consume(lost, name.size + 1);
    }
    buffer_deinit(lost);
}

static void warn_if_changed(const char *setting, const char *old, const char *new)
{
    if (!span_equal(span_of(old), span_of(new)))
        log_line(LOG_WARNING, "the new %s takes effect at the next start", setting);
}

static int apply(struct server *server, struct config **config, char error[static CONFIG_ERROR_MAX])
{
    struct broker *broker = &server->broker;
    struct config *old = server->config;
    const uint64_t first_id = broker->next_id;
    const char *step = "give the socket its socket_group and socket_mode";

    int r = socket_set_access(&server->listener.file, *config);
    if (r == 0) {
        step = "make the loopers and groups";
        r = make_missing(broker, *config);
    }
    if (r < 0) {
        snprintf(error, CONFIG_ERROR_MAX, "%s: cannot %s: %s", server->options.config_path, step,
                 strerror(-r));
        socket_set_access(&server->listener.file, old);
        unmake(broker, old, first_id);
        return r;
    }

    warn_if_changed("socket", old->socket, (*config)->socket);
    warn_if_changed("state_dir", old->state_dir, (*config)->state_dir);
    settle(broker, *config, old);
    server->config = *config;
    *config = old;
    set_limits(server);
    access_revoke(server);
    LIST_FOR_EACH(conn, &server->conns, struct conn, by_server)
        conn_touch(conn); /* it may have more room now */
    return 0;
}

int configure_reload(struct server *server, char error[static CONFIG_ERROR_MAX])
{
    const struct options *options = &server->options;
    CLEANUP(config_freep) struct config *config = NULL;

    /* Sockets that wait to be closed may have taken every other descriptor. */
    spare_release(&server->supervisor.spare_fd);
    int r =
        config_load(&config, options->config_path, options->config_optional, configure_warn, error);
    spare_hold(&server->supervisor.spare_fd);
    if (r == 0)
        r = apply(server, &config, error);
    if (r < 0)
        log_line(LOG_ERR, "%s; the old configuration stays", error);
    else
        log_line(LOG_INFO, "reloaded the configuration");
    return r;
}
