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
#include "base/scan.h"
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
    return config_fail(place, "bad value '%.*s' for %s: %s", SPAN_ARGS(value), key->field.name,
                       problem);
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

static const char *parse_flag(struct span text, int64_t *on)
{
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (scan_is_name(text, words[i])) {
            *on = i % 2 != 0;
            return NULL;
        }
    }
    return "expected yes or no";
}

static int read_choice(const struct config_place *place, const struct config_key *key,
                       struct span value, int64_t *number)
{
    char word[64], problem[128];
    struct span rest = span_of(key->field.choices);

    for (*number = 0; rest.data; ++*number) {
        const struct span choice = span_split(&rest, '|');
        snprintf(word, sizeof(word), "%.*s", SPAN_ARGS(choice));
        if (scan_is_name(value, word))
            return 0;
    }
    snprintf(problem, sizeof(problem), "expected one of %s", key->field.choices);
    return refuse(place, key, value, problem);
}

/* Returns NULL, or what is wrong with @text. */
static const char *parse_number(const struct field *field, struct span text, int64_t *number)
{
    const char *problem;
    uint64_t count = 0;

    if (field->kind == KIND_FLAG)
        return parse_flag(text, number);
    if (field->kind == KIND_DURATION)
        return duration_parse(text, 0, number);
    if (field->kind == KIND_RATE)
        return rate_parse(text, number, number + 1);
    if (field->kind == KIND_SHARE)
        return share_parse(text, number);
    if (field->kind == KIND_SIZE)
        problem = size_parse(text, &count);
    else
        problem = parse_count(text, &count)
                      ? NULL
                      : "expected a whole number in plain digits, such as 10000";
    *number = (int64_t)MIN(count, NUMBER_MAX + 1);
    return problem;
}

/* Into an int64_t, or a uint64_t. */
static int read_number(const struct config_place *place, const struct config_key *key,
                       struct span value, void *target)
{
    const struct field *field = &key->field;
    const bool is_duration = field->kind == KIND_DURATION;
    const int64_t min = field->has_auto ? 1 : field->min;
    const int64_t max = is_duration ? field_max(field) : MIN(field_max(field), (int64_t)NUMBER_MAX);
    int64_t *number = target;
    char range[64];

    if (field->kind == KIND_CHOICE)
        return read_choice(place, key, value, number);
    const char *problem = parse_number(field, value, number);
    if (problem)
        return refuse(place, key, value, problem);
    if ((is_duration || field->kind == KIND_RATE) && duration_has_capital_m(value))
        config_warn(place, "%s = %.*s: " DURATION_CAPITAL_M, field->name,
                    SPAN_ARGS(config_excerpt(value)));
    if (*number >= min && *number <= max)
        return 0;
    snprintf(range, sizeof(range), "it must be at %s %" PRId64 "%s",
             *number > max ? "most" : "least", *number > max ? max : min, is_duration ? "ns" : "");
    return refuse(place, key, value, range);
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
    if (key->field.max && value.size > (size_t)key->field.max)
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
            if (scan_is_name(name, names[level][i]))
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
    for (struct span rest = value; scan_field(&rest, separators).size;)
        room++;
    struct grant *grants = reallocarray(rights->grants, room, sizeof(*grants));
    if (!grants)
        return config_no_memory(place);
    rights->grants = grants;

    for (struct span name; (name = scan_field(&value, separators)).size;) {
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

#define KEY(type, member, read_, name_, ...)           \
    { .field = { .name = name_, .kind = __VA_ARGS__ }, \
      .read = read_,                                   \
      .offset = offsetof(type, member) },
#define DAEMON(member, read, ...) KEY(struct config, member, read, __VA_ARGS__)
#define LOOPER(member, ...) KEY(struct config_looper, settings.member, read_number, __VA_ARGS__)
#define GROUP(member, ...) KEY(struct config_group, settings.member, read_number, __VA_ARGS__)
#define RIGHT(name_, right_)                            \
    { .field.name = (name_),                            \
      .read = read_grants,                              \
      .offset = offsetof(struct config_looper, rights), \
      .right = (right_) },

/* clang-format off */
const struct config_key config_daemon_keys[] = {
    DAEMON(socket, read_path, "socket", KIND_TEXT,
           .max = sizeof((struct sockaddr_un){ 0 }.sun_path) - 1)
    DAEMON(socket_mode, read_mode, "socket_mode", KIND_TEXT)
    DAEMON(socket_group, read_group, "socket_group", KIND_TEXT)
    DAEMON(state_dir, read_path, "state_dir", KIND_TEXT)
    DAEMON(log_level, read_log_level, "log_level", KIND_TEXT)
    DAEMON(barrier_warning_ns, read_number, "barrier_warning", KIND_DURATION)
    DAEMON(stop_grace_ns, read_number, "stop_grace", KIND_DURATION)
    DAEMON(commit_delay_ns, read_number, "commit_delay", KIND_DURATION)
    DAEMON(on_store_error, read_number, "on_store_error", KIND_CHOICE, .choices = "refuse|set_aside")
    DAEMON(max_history, read_number, "max_history", KIND_SIZE, .min = 1)
    DAEMON(max_line, read_number, "max_line", KIND_SIZE, .min = KIB, .max = 1024 * MIB)
    DAEMON(max_messages, read_number, "max_messages", KIND_INTEGER, .min = 1)
    DAEMON(max_bytes, read_number, "max_bytes", KIND_SIZE, .min = 1)
    DAEMON(max_backlog, read_number, "max_backlog", KIND_SIZE, .has_auto = true)
    DAEMON(max_memory, read_number, "max_memory", KIND_SIZE, .has_auto = true)
    DAEMON(max_memory_per_user, read_number, "max_memory_per_user", KIND_SIZE, .has_auto = true)
    DAEMON(max_clients, read_number, "max_clients", KIND_INTEGER, .min = 1)
    DAEMON(max_clients_per_user, read_number, "max_clients_per_user", KIND_INTEGER, .min = 1)
    DAEMON(max_loopers, read_number, "max_loopers", KIND_INTEGER, .min = 1)
    DAEMON(max_handles_per_user, read_number, "max_handles_per_user", KIND_INTEGER, .min = 1)
    { .read = NULL },
};

const struct config_key config_looper_keys[] = {
    LOOPER_ROWS(LOOPER)
    RIGHT("post", RIGHT_POST)
    RIGHT("subscribe", RIGHT_SUBSCRIBE)
    RIGHT("admin", RIGHT_ADMIN)
    { .read = NULL },
};

const struct config_key config_group_keys[] = {
    GROUP_ROWS(GROUP)
    { .read = NULL },
};
/* clang-format on */

_Static_assert(ARRAY_LEN(config_daemon_keys) <= CONFIG_KEYS_MAX, "raise CONFIG_KEYS_MAX");

const struct config_key *config_key_find(const struct config_key *keys, struct span name)
{
    for (; keys->field.name; keys++)
        if (scan_is_name(name, keys->field.name))
            return keys;
    return NULL;
}
