/* Reads the text into a list of sections, checks them against each other, and only then moves
 * them into the configuration. */
#include "config/load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

#include "base/address.h"
#include "base/buffer.h"
#include "base/scan.h"
#include "base/suggest.h"
#include "config/cgroup.h"
#include "config/key.h"
#include "config/line.h"

#define FILE_MAX_MIB 16
#define READ_SIZE (16 * KIB)

enum section_kind {
    SECTION_DAEMON,
    SECTION_LOOPER,
    SECTION_GROUP,
    SECTION_KINDS,
};

struct section {
    enum section_kind kind;
    unsigned line;
    unsigned key_lines[CONFIG_KEYS_MAX]; /* where each key was set, or 0 */
    struct config_looper looper;
    struct config_group group;
};

struct parser {
    struct config_place place;
    struct config *config;
    struct section *sections;
    size_t count, capacity;
};

static void parser_deinit(struct parser *parser)
{
    for (size_t i = 0; i < parser->count; i++) {
        free(parser->sections[i].looper.name);
        free(parser->sections[i].looper.rights.grants);
        free(parser->sections[i].group.pattern);
        free(parser->sections[i].group.name);
    }
    free(parser->sections);
    config_free(parser->config);
}

static int open_daemon(struct parser *parser, UNUSED struct section *section, struct span rest)
{
    return rest.size ? config_fail(&parser->place, "[daemon] takes no name") : 0;
}

/* Such a name is valid, but if it is a habit from git the section misses what it was meant for. */
static void warn_if_quoted(const struct parser *parser, struct span name)
{
    if (name.size > 1 && strchr("\"'", name.data[0]) && name.data[name.size - 1] == name.data[0])
        config_warn(&parser->place, "the quotes in %.*s count as part of the name",
                    SPAN_ARGS(name));
}

static int open_looper(struct parser *parser, struct section *section, struct span name)
{
    if (!name.size)
        return config_fail(&parser->place, "the looper has no name; write [looper NAME]");
    const char *problem = span_equal(name, SPAN("*")) ? NULL : address_check(name, ADDRESS_LOOPER);
    if (problem)
        return config_fail(&parser->place, "bad looper name '%.*s': %s",
                           SPAN_ARGS(config_excerpt(name)), problem);
    warn_if_quoted(parser, name);
    section->looper.settings = looper_settings_initial();
    section->looper.settings.quit_allowed = false;
    section->looper.name = strndup(name.data, name.size);
    return section->looper.name ? 0 : config_no_memory(&parser->place);
}

static int open_group(struct parser *parser, struct section *section, struct span rest)
{
    struct span pattern = scan_field(&rest, " \t");
    char scratch[PATTERN_MAX];

    if (!pattern.size)
        return config_fail(&parser->place, "the group has no pattern; write [group PATTERN]");
    const char *problem = address_check(pattern, ADDRESS_PATTERN);
    if (problem)
        return config_fail(&parser->place, "bad pattern '%.*s': %s",
                           SPAN_ARGS(config_excerpt(pattern)), problem);
    warn_if_quoted(parser, pattern);
    pattern = pattern_expand(pattern, scratch);
    struct span name = rest.size ? rest : pattern;
    if (name.size > GROUP_NAME_MAX)
        return config_fail(&parser->place, "a group's name is at most %d bytes", GROUP_NAME_MAX);
    warn_if_quoted(parser, rest);

    section->group = (struct config_group){ .pattern = strndup(pattern.data, pattern.size),
                                            .name = strndup(name.data, name.size),
                                            .settings = group_settings_initial() };
    return section->group.pattern && section->group.name ? 0 : config_no_memory(&parser->place);
}

static const struct {
    const char *name, *form;
    const struct config_key *keys;
    int (*open)(struct parser *parser, struct section *section, struct span rest);
} kinds[SECTION_KINDS] = {
    [SECTION_DAEMON] = { "daemon", "[daemon]", config_daemon_keys, open_daemon },
    [SECTION_LOOPER] = { "looper", "[looper NAME]", config_looper_keys, open_looper },
    [SECTION_GROUP] = { "group", "[group PATTERN]", config_group_keys, open_group },
};

static struct section *add_section(struct parser *parser, enum section_kind kind)
{
    if (parser->count == parser->capacity) {
        size_t capacity = MAX(2 * parser->capacity, 8);
        struct section *grown = reallocarray(parser->sections, capacity, sizeof(*grown));
        if (!grown)
            return NULL;
        parser->sections = grown;
        parser->capacity = capacity;
    }
    parser->sections[parser->count] = (struct section){ .kind = kind, .line = parser->place.line };
    return &parser->sections[parser->count++];
}

static int read_section(struct parser *parser, const struct config_line *line)
{
    for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++) {
        if (!scan_is_name(line->word, kinds[kind].name))
            continue;
        struct section *section = add_section(parser, kind);
        if (!section)
            return config_no_memory(&parser->place);
        return kinds[kind].open(parser, section, line->rest);
    }
    return config_fail(&parser->place,
                       "unknown section '%.*s'; there are [daemon], [looper NAME] and "
                       "[group PATTERN]",
                       SPAN_ARGS(config_excerpt(line->word)));
}

static int refuse_key(const struct parser *parser, struct span name)
{
    struct suggestion suggestion = { .word = name };

    for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++) {
        if (config_key_find(kinds[kind].keys, name))
            return config_fail(&parser->place, "the key '%.*s' belongs under %s", SPAN_ARGS(name),
                               kinds[kind].form);
        for (const struct config_key *key = kinds[kind].keys; key->field.name; key++)
            suggest_consider(&suggestion, key->field.name);
    }
    name = config_excerpt(name);
    if (!suggestion.best)
        return config_fail(&parser->place, "unknown key '%.*s'; see mqd.conf(5)", SPAN_ARGS(name));
    return config_fail(&parser->place, "unknown key '%.*s'; did you mean '%s'?", SPAN_ARGS(name),
                       suggestion.best);
}

static bool is_looper(const struct section *section, const char *name)
{
    return section->kind == SECTION_LOOPER && strcmp(section->looper.name, name) == 0;
}

static void *field_of(struct parser *parser, struct section *section, const struct config_key *key)
{
    char *structs[SECTION_KINDS] = {
        [SECTION_DAEMON] = (char *)parser->config,
        [SECTION_LOOPER] = (char *)&section->looper,
        [SECTION_GROUP] = (char *)&section->group,
    };
    return structs[section->kind] + key->offset;
}

static int read_setting(struct parser *parser, const struct config_line *line)
{
    if (!parser->count)
        return refuse_key(parser, line->word);
    struct section *section = &parser->sections[parser->count - 1];
    const struct config_key *keys = kinds[section->kind].keys;
    const struct config_key *key = config_key_find(keys, line->word);
    if (!key)
        return refuse_key(parser, line->word);

    unsigned *key_line = &section->key_lines[key - keys];
    if (*key_line)
        return config_fail(&parser->place, "%s is already set on line %u", key->field.name,
                           *key_line);
    *key_line = parser->place.line;
    if (key->field.kind == KIND_RATE && memchr(line->rest.data, '/', line->rest.size)) {
        if (key_line[1]) /* the next key is the rate's time */
            return config_fail(&parser->place, "%s has its time, but %s is already set on line %u",
                               key->field.name, key[1].field.name, key_line[1]);
        key_line[1] = *key_line;
    }

    void *field = field_of(parser, section, key);
    struct looper_settings *settings = &section->looper.settings;
    if (is_looper(section, "*") && (field == &settings->paused || field == &settings->quit_allowed))
        return config_fail(&parser->place,
                           "[looper *] does not take %s; set it for a looper by name",
                           key->field.name);
    if (section->kind == SECTION_LOOPER && key - keys < (ptrdiff_t)looper_fields.count)
        settings->pinned |= UINT64_C(1) << (key - keys);
    if (key->field.has_auto && scan_is_name(line->rest, "auto"))
        return 0;
    int r = key->read(&parser->place, key, line->rest, field);
    if (r == 0 && is_looper(section, "main") && section->looper.settings.quit_allowed)
        return config_fail(&parser->place, "quit_allowed cannot be set: 'main' never quits");
    return r;
}

static int read_lines(struct parser *parser, struct span text)
{
    struct config_line line;
    int r = 0;

    while (text.size && r == 0) {
        parser->place.line++;
        const char *problem = config_line_take(&text, &line);
        if (problem)
            r = config_fail(&parser->place, "%s", problem);
        else if (line.kind == CONFIG_LINE_SECTION)
            r = read_section(parser, &line);
        else if (line.kind == CONFIG_LINE_SETTING)
            r = read_setting(parser, &line);
    }
    return r;
}

/* Returns 0 for two sections that describe the same thing. */
static int compare_subjects(const struct section *a, const struct section *b)
{
    if (a->kind != b->kind || a->kind == SECTION_DAEMON)
        return (int)a->kind - (int)b->kind;
    if (a->kind == SECTION_LOOPER)
        return strcmp(a->looper.name, b->looper.name);
    int order = span_compare(address_looper(span_of(a->group.pattern)),
                             address_looper(span_of(b->group.pattern)));
    return order ? order : strcmp(a->group.name, b->group.name);
}

static int compare_sections(const void *left, const void *right)
{
    const struct section *a = left, *b = right;
    int order = compare_subjects(a, b);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int check_limit(struct parser *parser, const struct section *section, const char *name,
                       int64_t limit, uint64_t daemons)
{
    if ((uint64_t)limit <= daemons)
        return 0;
    const struct config_key *key = config_key_find(config_looper_keys, span_of(name));
    parser->place.line = section->key_lines[key - config_looper_keys];
    return config_fail(&parser->place,
                       "%s is above the daemon's own, %llu; raise it under [daemon]", name,
                       (unsigned long long)daemons);
}

/* Only a looper's own limits drop messages, so it should meet those first. */
static void warn_if_never_full(struct parser *parser, const struct looper_settings *settings)
{
    const struct config *config = parser->config;
    const uint64_t max_bytes =
        settings->max_bytes ? (uint64_t)settings->max_bytes : config->max_bytes;

    if (settings->when_full == WHEN_FULL_DROP_OLDEST && !settings->max_messages &&
        max_bytes >= config->max_memory_per_user)
        config_warn(
            &parser->place,
            "posts will be refused at max_memory_per_user, %llu, before this looper is full "
            "and drops any; give it a max_bytes well below that",
            (unsigned long long)config->max_memory_per_user);
}

/* The sections must be sorted. */
static int check_section(struct parser *parser, const struct section *section)
{
    const struct looper_settings *settings = &section->looper.settings;
    const struct config *config = parser->config;

    parser->place.line = section->line;
    if (section > parser->sections && compare_subjects(section - 1, section) == 0)
        return config_fail(&parser->place, "this %s already has a section, on line %u",
                           kinds[section->kind].name, section[-1].line);
    warn_if_never_full(parser, settings);
    int r =
        check_limit(parser, section, "max_messages", settings->max_messages, config->max_messages);
    if (r < 0)
        return r;
    return check_limit(parser, section, "max_bytes", settings->max_bytes, config->max_bytes);
}

static void move_section(struct config *config, struct section *section)
{
    if (is_looper(section, "*")) {
        config->default_rights = section->looper.rights;
        config->default_settings = section->looper.settings;
        config->default_settings.quit_allowed = true;
        free(section->looper.name);
    } else if (section->kind == SECTION_LOOPER) {
        config->loopers[config->looper_count++] = section->looper;
    } else if (section->kind == SECTION_GROUP) {
        config->groups[config->group_count++] = section->group;
    }
}

static int take_sections(struct parser *parser)
{
    struct config *config = parser->config;

    if (!parser->count)
        return 0;
    qsort(parser->sections, parser->count, sizeof(*parser->sections), compare_sections);
    for (size_t i = 0; i < parser->count; i++) {
        int r = check_section(parser, &parser->sections[i]);
        if (r < 0)
            return r;
    }
    config->loopers = calloc(parser->count, sizeof(*config->loopers));
    config->groups = calloc(parser->count, sizeof(*config->groups));
    if (!config->loopers || !config->groups)
        return config_no_memory(&parser->place);
    for (size_t i = 0; i < parser->count; i++)
        move_section(config, &parser->sections[i]);
    parser->count = 0;
    return 0;
}

static struct config *config_new(void)
{
    static const struct config defaults = {
        .socket_mode = 0660,
        .socket_group = (gid_t)-1,
        .log_level = LOG_INFO,
        .barrier_warning_ns = 60 * NS_PER_SEC,
        .stop_grace_ns = 5 * NS_PER_SEC,
        .max_line = MIB,
        .max_messages = 10000000,
        .max_bytes = 1024 * MIB,
        .max_history = 256 * MIB,
        .max_clients = 16384,
        .max_clients_per_user = 8192,
        .max_loopers = 10000,
        .max_handles_per_user = 100000,
    };
    struct config *config = malloc(sizeof(*config));
    if (config) {
        *config = defaults;
        config->default_settings = looper_settings_initial();
    }
    return config;
}

/* Works out the limits that follow from others. */
static void config_fill_auto(struct config *config)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    /* 32 bits may not reach all of it. */
    const uint64_t share = config->max_memory ? config->max_memory : MIN(ram, SIZE_MAX) / 4;

    if (!config->max_memory)
        config->max_memory = MIN(share, cgroup_memory_limit(CGROUP_LIST, CGROUP_ROOT) / 4 * 3);
    if (!config->max_memory_per_user)
        config->max_memory_per_user = MIN(share / 2, config->max_memory);
    if (!config->max_backlog)
        config->max_backlog = MIN(64 * MIB, config->max_memory / 16);
}

int config_parse(struct config **out, const char *name, struct span text, config_warn_fn *warn,
                 char error[static CONFIG_ERROR_MAX])
{
    CLEANUP(parser_deinit)
    struct parser parser = {
        .place = { .name = name, .warn = warn, .error = error },
        .config = config_new(),
    };
    if (!parser.config)
        return config_no_memory(&parser.place);

    int r = read_lines(&parser, text);
    config_fill_auto(parser.config);
    if (r == 0)
        r = take_sections(&parser);
    if (r < 0)
        return r;
    *out = parser.config;
    parser.config = NULL;
    return 0;
}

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

int config_read(struct buffer *text, const char *path, bool optional,
                char error[static CONFIG_ERROR_MAX])
{
    int r = read_file(path, text);
    if (r == 0 || (r == -ENOENT && optional))
        return 0;
    if (r == -EFBIG)
        snprintf(error, CONFIG_ERROR_MAX, "%s: it is larger than %d MiB", path, FILE_MAX_MIB);
    else
        snprintf(error, CONFIG_ERROR_MAX, "%s: cannot read it: %s", path, strerror(-r));
    return r;
}

int config_load(struct config **out, const char *path, bool optional, config_warn_fn *warn,
                char error[static CONFIG_ERROR_MAX])
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };

    int r = config_read(&text, path, optional, error);
    return r < 0 ? r : config_parse(out, path, buffer_span(&text), warn, error);
}
