#include "config/key.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/un.h>
#include <syslog.h>

#include "base/duration.h"
#include "base/size.h"
#include "base/utf8.h"
#include "config/line.h"

#define NUMBER_MAX ((UINT64_C(1) << 53) - 1)
#define NO_ID ((id_t)-1)

PRINTF(3, 0)
static void describe(char text[static CONFIG_ERROR_MAX], const struct config_place *place,
                     const char *format, va_list args)
{
    int used = snprintf(text, CONFIG_ERROR_MAX, "%.400s:%u: ", place->name, place->line);

    vsnprintf(text + used, CONFIG_ERROR_MAX - (size_t)used, format, args);
}

int config_fail(const struct config_place *place, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    describe(place->error, place, format, args);
    va_end(args);
    return -EINVAL;
}

void config_warn(const struct config_place *place, const char *format, ...)
{
    char text[CONFIG_ERROR_MAX];
    va_list args;

    va_start(args, format);
    describe(text, place, format, args);
    va_end(args);
    if (place->warn)
        place->warn(text);
}

int config_no_memory(const struct config_place *place)
{
    config_fail(place, "out of memory");
    return -ENOMEM;
}

struct span config_excerpt(struct span text)
{
    text.size = utf8_valid_size((struct span){ text.data, MIN(text.size, 200) });
    return text;
}

static int refuse(const struct config_place *place, const struct config_key *key, struct span value,
                  const char *problem)
{
    value = config_excerpt(value);
    return config_fail(place, "bad value '%.*s' for %s: %s", SPAN_ARGS(value), key->name, problem);
}

/* Takes digits off @text, and returns whether there were any. *@number stops past NUMBER_MAX. */
static bool take_number(struct span *text, unsigned base, uint64_t *number)
{
    size_t size = 0;

    *number = 0;
    for (; size < text->size && (unsigned)(text->data[size] - '0') < base; size++)
        *number = MIN(*number * base + (unsigned)(text->data[size] - '0'), NUMBER_MAX + 1);
    *text = span_skip(*text, size);
    return size > 0;
}

static bool parse_count(struct span text, uint64_t *count)
{
    return take_number(&text, 10, count) && !text.size;
}

static int store_number(const struct config_place *place, const struct config_key *key,
                        struct span value, uint64_t number, uint64_t *field)
{
    uint64_t max = key->max ? key->max : NUMBER_MAX;
    char problem[64];

    if (number >= key->min && number <= max) {
        *field = number;
        return 0;
    }
    snprintf(problem, sizeof(problem), "it must be at %s %" PRIu64, number > max ? "most" : "least",
             number > max ? max : key->min);
    return refuse(place, key, value, problem);
}

static int read_count(const struct config_place *place, const struct config_key *key,
                      struct span value, void *field)
{
    uint64_t count;
    if (!parse_count(value, &count))
        return refuse(place, key, value, "expected a whole number in plain digits, such as 10000");
    return store_number(place, key, value, count, field);
}

static int read_count32(const struct config_place *place, const struct config_key *key,
                        struct span value, void *field)
{
    uint64_t count = 0;
    int r = read_count(place, key, value, &count);
    *(uint32_t *)field = (uint32_t)count;
    return r;
}

static int read_size(const struct config_place *place, const struct config_key *key,
                     struct span value, void *field)
{
    uint64_t bytes;
    const char *problem = size_parse(value, &bytes);

    return problem ? refuse(place, key, value, problem)
                   : store_number(place, key, value, bytes, field);
}

static int read_duration(const struct config_place *place, const struct config_key *key,
                         struct span value, void *field)
{
    const char *problem = duration_parse(value, 0, field);

    if (!problem && duration_has_capital_m(value))
        config_warn(place, "%s = %.*s: " DURATION_CAPITAL_M, key->name,
                    SPAN_ARGS(config_excerpt(value)));
    return problem ? refuse(place, key, value, problem) : 0;
}

static int read_flag(const struct config_place *place, const struct config_key *key,
                     struct span value, void *field)
{
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (config_word_is(value, words[i])) {
            *(bool *)field = i % 2;
            return 0;
        }
    }
    return refuse(place, key, value, "expected yes or no");
}

static int read_mode(const struct config_place *place, const struct config_key *key,
                     struct span value, void *field)
{
    struct span rest = value;
    uint64_t mode;

    if (value.size < 3 || !take_number(&rest, 8, &mode) || rest.size || mode > 0777)
        return refuse(place, key, value, "expected an octal mode such as 0660");
    *(mode_t *)field = (mode_t)mode;
    return 0;
}

static int read_path(const struct config_place *place, const struct config_key *key,
                     struct span value, void *field)
{
    if (!value.size)
        return 0;
    if (value.data[0] != '/')
        return refuse(place, key, value, "expected an absolute path; ~ and $NAME are not expanded");
    if (key->max && value.size > key->max)
        return refuse(place, key, value, "a socket's path is at most 107 bytes");
    free(*(char **)field);
    char *path = *(char **)field = strndup(value.data, value.size);
    return path ? 0 : config_no_memory(place);
}

int config_parse_log_level(struct span name)
{
    static const char *const names[][2] = {
        [LOG_EMERG] = { "emerg" },
        [LOG_ALERT] = { "alert" },
        [LOG_CRIT] = { "crit" },
        [LOG_ERR] = { "error", "err" },
        [LOG_WARNING] = { "warning", "warn" },
        [LOG_NOTICE] = { "notice" },
        [LOG_INFO] = { "info" },
        [LOG_DEBUG] = { "debug" },
    };
    for (int level = 0; level <= LOG_DEBUG; level++)
        for (size_t i = 0; i < ARRAY_LEN(names[level]) && names[level][i]; i++)
            if (config_word_is(name, names[level][i]))
                return level;
    return -EINVAL;
}

static int read_log_level(const struct config_place *place, const struct config_key *key,
                          struct span value, void *field)
{
    int level = *(int *)field = config_parse_log_level(value);
    if (level < 0)
        return refuse(place, key, value, "expected error, warning, notice, info or debug");
    return 0;
}

static id_t id_named(const char *name, bool is_group)
{
    if (is_group) {
        const struct group *group = getgrnam(name);
        return group ? group->gr_gid : NO_ID;
    }
    const struct passwd *user = getpwnam(name);
    return user ? user->pw_uid : NO_ID;
}

/* Sets *@id from a name or a number, or to NO_ID with a warning. A look-up that could not be made
 * is an error: it must not take a right from someone who is connected. */
static int find_id(const struct config_place *place, struct span name, bool is_group, id_t *id)
{
    const char *kind = is_group ? "group" : "user";
    char text[CONFIG_ERROR_MAX];
    uint64_t number;

    if (parse_count(name, &number) && number < NO_ID) {
        *id = (id_t)number;
        return 0;
    }
    snprintf(text, sizeof(text), "%.*s", SPAN_ARGS(name));
    errno = 0;
    *id = id_named(text, is_group);
    if (*id != NO_ID)
        return 0;

    name = config_excerpt(name);
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO || errno == EINTR)
        return config_fail(place, "cannot look up the %s '%.*s': %s", kind, SPAN_ARGS(name),
                           strerror(errno));
    config_warn(place, "unknown %s '%.*s'; it is granted nothing", kind, SPAN_ARGS(name));
    return 0;
}

static int read_group(const struct config_place *place, UNUSED const struct config_key *key,
                      struct span value, void *field)
{
    if (span_starts_with(value, SPAN("@")))
        value = span_skip(value, 1);
    return value.size ? find_id(place, value, true, field) : 0;
}

static int read_grants(const struct config_place *place, const struct config_key *key,
                       struct span value, void *field)
{
    static const char separators[] = ", \t";
    struct rights *rights = field;
    size_t room = rights->count + 1;

    rights->listed = true;
    for (struct span rest = value; config_word_take(&rest, separators).size;)
        room++;
    struct grant *grants = reallocarray(rights->grants, room, sizeof(*grants));
    if (!grants)
        return config_no_memory(place);
    rights->grants = grants;

    for (struct span name; (name = config_word_take(&value, separators)).size;) {
        struct grant grant = { .right = key->right, .is_group = name.data[0] == '@' };
        if (span_equal(name, SPAN("@")))
            return refuse(place, key, name, "write the group's name right after the '@'");
        int r = find_id(place, span_skip(name, grant.is_group), grant.is_group, &grant.id);
        if (r < 0)
            return r;
        if (grant.id != NO_ID)
            grants[rights->count++] = grant;
    }
    return 0;
}

#define DAEMON(field) .offset = offsetof(struct config, field)
const struct config_key config_daemon_keys[] = {
    { "socket", read_path, DAEMON(socket), .max = sizeof((struct sockaddr_un){ 0 }.sun_path) - 1 },
    { "socket_mode", read_mode, DAEMON(socket_mode) },
    { "socket_group", read_group, DAEMON(socket_group) },
    { "state_dir", read_path, DAEMON(state_dir) },
    { "log_level", read_log_level, DAEMON(log_level) },
    { "barrier_warning", read_duration, DAEMON(barrier_warning_ns) },
    { "stop_grace", read_duration, DAEMON(stop_grace_ns) },
    { "max_line", read_size, DAEMON(max_line), .min = KIB, .max = 1024 * MIB },
    { "max_messages", read_count, DAEMON(max_messages), .min = 1 },
    { "max_bytes", read_size, DAEMON(max_bytes), .min = 1 },
    { "max_backlog", read_size, DAEMON(max_backlog), .min = 1, .has_auto = true },
    { "max_memory", read_size, DAEMON(max_memory), .min = 1, .has_auto = true },
    { "max_memory_per_user", read_size, DAEMON(max_memory_per_user), .min = 1, .has_auto = true },
    { "max_clients", read_count, DAEMON(max_clients), .min = 1 },
    { "max_clients_per_user", read_count, DAEMON(max_clients_per_user), .min = 1 },
    { "max_loopers", read_count, DAEMON(max_loopers), .min = 1 },
    { "max_handles_per_user", read_count, DAEMON(max_handles_per_user), .min = 1 },
    { 0 },
};

#define LOOPER(field) .offset = offsetof(struct config_looper, field)
const struct config_key config_looper_keys[] = {
    { "paused", read_flag, LOOPER(settings.paused) },
    { "quit_allowed", read_flag, LOOPER(settings.quit_allowed) },
    { "max_messages", read_count, LOOPER(settings.max_messages), .min = 1, .has_auto = true },
    { "max_bytes", read_size, LOOPER(settings.max_bytes), .min = 1, .has_auto = true },
    { "max_in_flight", read_count, LOOPER(settings.max_in_flight) },
    { "ttl", read_duration, LOOPER(settings.ttl_ns) },
    { "volatile", read_flag, LOOPER(settings.is_volatile) },
    { "durable", read_flag, LOOPER(settings.durable) },
    { "post", read_grants, LOOPER(rights), .right = RIGHT_POST },
    { "subscribe", read_grants, LOOPER(rights), .right = RIGHT_SUBSCRIBE },
    { "admin", read_grants, LOOPER(rights), .right = RIGHT_ADMIN },
    { 0 },
};

#define GROUP(field) .offset = offsetof(struct config_group, settings.field)
const struct config_key config_group_keys[] = {
    { "max_attempts", read_count32, GROUP(max_attempts), .min = 1, .max = INT32_MAX },
    { "backoff", read_duration, GROUP(backoff_ns) },
    { "max_backoff", read_duration, GROUP(max_backoff_ns) },
    { 0 },
};

_Static_assert(MAX(ARRAY_LEN(config_daemon_keys), ARRAY_LEN(config_looper_keys)) <= CONFIG_KEYS_MAX,
               "raise CONFIG_KEYS_MAX");

const struct config_key *config_key_find(const struct config_key *keys, struct span name)
{
    for (; keys->name; keys++)
        if (config_word_is(name, keys->name))
            return keys;
    return NULL;
}
