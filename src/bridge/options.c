#include "bridge/options.h"

#include <limits.h>
#include <mqd.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/duration.h"
#include "base/nanos.h"
#include "base/size.h"
#include "base/suggest.h"
#include "bridge/log.h"
#include "bridge/usage.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
/* So that an export's group, which is named after the stream and the pattern, has a valid name. */
#define EXPORT_MAX (255 - OPTIONS_NAME_MAX - sizeof("nats::") + 1)

struct option {
    const char *name;
    void (*take)(struct options *options, const struct option *option, char *value);
    size_t offset;
    bool flag;
    int64_t max;
};

/* Values are never quoted back, as one may be a secret in the wrong place. */
PRINTF(1, 2) _Noreturn static void refuse(const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    log_line("%s", text);
    fputs("Try 'mqd-bridge --help'.\n", stderr);
    exit(EXIT_USAGE);
}

static void *field(struct options *options, const struct option *option)
{
    return (char *)options + option->offset;
}

static void take_flag(struct options *options, const struct option *option, UNUSED char *value)
{
    *(bool *)field(options, option) = true;
}

static void take_text(struct options *options, const struct option *option, char *value)
{
    const char **text = field(options, option);

    if (*text)
        refuse("%s is given twice", option->name);
    *text = value;
}

static void take_name(struct options *options, const struct option *option, char *value)
{
    if (value[strspn(value, NAME_CHARACTERS)] || strlen(value) > OPTIONS_NAME_MAX)
        refuse("%s takes up to %d letters, digits, '-' and '_'", option->name, OPTIONS_NAME_MAX);
    take_text(options, option, value);
}

static void take_count(struct options *options, const struct option *option, char *value)
{
    char *end;
    long long count = strtoll(value, &end, 10);

    if (*end || count < 1 || count > option->max)
        refuse("%s takes a number from 1 to %lld", option->name, (long long)option->max);
    *(int64_t *)field(options, option) = count;
}

/* Not size_parse(), as this also takes the likes of 1e9 and .5G, and sizes up to 2^62. */
static void take_size(struct options *options, const struct option *option, char *value)
{
    char *unit;
    double bytes = strtod(value, &unit);

    bytes *= (double)size_unit(span_of(unit));
    if (!(bytes >= 0x1p16 && bytes <= 0x1p62))
        refuse("%s takes a size of at least 64K, such as 512M or 1.5G", option->name);
    *(int64_t *)field(options, option) = (int64_t)bytes;
}

static void take_duration(struct options *options, const struct option *option, char *value)
{
    int64_t *ns = field(options, option);
    const char *cause = duration_parse(span_of(value), 0, ns);

    if (cause || *ns < NS_PER_SEC)
        refuse("bad %s: %s", option->name, cause ? cause : "it must be at least 1s");
}

static void take_retention(struct options *options, const struct option *option, char *value)
{
    if (strcasecmp(value, "limits") == 0)
        options->retention = "limits";
    else if (strcasecmp(value, "interest") == 0)
        options->retention = "interest";
    else if (strcasecmp(value, "workqueue") == 0)
        options->retention = "workqueue";
    else
        refuse("%s takes limits, interest or workqueue", option->name);
}

static void take_servers(struct options *options, const struct option *option, char *value)
{
    if (strchr(value, '@'))
        refuse("%s takes no password or token, which every user could read here: give "
               "--creds, --token-file or --login-file",
               option->name);
    for (const char *url; (url = strtok_r(NULL, ", ", &value));) {
        bool tls = strncasecmp(url, "tls://", strlen("tls://")) == 0;
        if (!tls && strstr(url, "://") && strncasecmp(url, "nats://", strlen("nats://")) != 0)
            refuse("%s takes nats:// and tls:// URLs", option->name);
        if (options->server_count == SERVERS_MAX)
            refuse("%s takes at most %d servers", option->name, SERVERS_MAX);
        options->servers[options->server_count++] = url;
        options->tls |= tls;
    }
}

static void add_rule(struct options *options, const struct option *option, const char *value,
                     bool import)
{
    struct rule *rule = &options->rules[options->rule_count];
    struct problem problem;

    if (options->rule_count++ == RULES_MAX)
        refuse("one bridge takes at most %d exports and imports", RULES_MAX);
    if (rule_parse(rule, import, value, &problem) < 0)
        refuse("%s: %s", option->name, problem.text);
    if (!import && strlen(rule->pattern) > EXPORT_MAX)
        refuse("%s takes a pattern of at most %zu bytes", option->name, EXPORT_MAX);
    for (const struct rule *earlier = options->rules; earlier < rule; earlier++)
        if (rule_check_pair(earlier, rule, &problem) < 0)
            refuse("%s", problem.text);
}

static void take_export(struct options *options, const struct option *option, char *value)
{
    add_rule(options, option, value, false);
}

static void take_import(struct options *options, const struct option *option, char *value)
{
    add_rule(options, option, value, true);
}

static void take_help(UNUSED struct options *options, const struct option *option,
                      UNUSED char *value)
{
    fputs(strcmp(option->name, "--help") == 0 ? usage_text : "mqd-bridge " MQD_VERSION "\n",
          stdout);
    exit(EXIT_SUCCESS);
}

#define AT(member) .offset = offsetof(struct options, member)

static const struct option table[] = {
    { "--nats", .take = take_servers },
    { "--export", .take = take_export },
    { "--import", .take = take_import },
    { "--socket", take_text, AT(socket) },
    { "--user", take_flag, AT(user), .flag = true },
    { "--window", take_count, AT(window), .max = 10000 },
    { "--share", take_name, AT(share) },
    { "--ack-wait", take_duration, AT(ack_wait_ns) },
    { "--name", take_name, AT(name) },
    { "--in-memory", take_flag, AT(in_memory), .flag = true },
    { "--stream", take_name, AT(stream) },
    { "--retention", .take = take_retention },
    { "--replicas", take_count, AT(replicas), .max = 5 },
    { "--max-bytes", take_size, AT(max_bytes) },
    { "--max-age", take_duration, AT(max_age_ns) },
    { "--creds", take_text, AT(creds) },
    { "--token-file", take_text, AT(token_file) },
    { "--login-file", take_text, AT(login_file) },
    { "--tls-ca", take_text, AT(tls_ca) },
    { "--tls-cert", take_text, AT(tls_cert) },
    { "--tls-key", take_text, AT(tls_key) },
    { "--help", take_help, .flag = true },
    { "--version", take_help, .flag = true },
};

static const struct option *find_option(struct span name)
{
    struct suggestion suggestion = { .word = name };

    for (const struct option *option = table; option < table + ARRAY_LEN(table); option++) {
        if (span_equal(name, span_of(option->name)))
            return option;
        suggest_consider(&suggestion, option->name);
    }
    if (suggestion.best)
        refuse("unknown option %.*s; did you mean %s?", SPAN_ARGS(name), suggestion.best);
    refuse("unknown option %.*s", SPAN_ARGS(name));
}

/* Takes the option at @argv, and returns how many arguments that used. */
static int take_option(struct options *options, char **argv)
{
    char *equals = strchr(*argv, '=');
    const struct option *option = find_option((struct span){ *argv, strcspn(*argv, "=") });
    char *value = equals ? equals + 1 : argv[1];

    if (option->flag && equals)
        refuse("%s takes no value", option->name);
    if (!option->flag && (!value || !*value || (!equals && strncmp(value, "--", 2) == 0)))
        refuse("%s needs a value", option->name);
    option->take(options, option, value);
    return option->flag || equals ? 1 : 2;
}

static void check_together(const struct options *options)
{
    bool imports = false;

    for (size_t i = 0; i < options->rule_count; i++)
        imports |= options->rules[i].import;
    if (!options->server_count)
        refuse("--nats is missing, as in --nats nats://hub");
    if (!options->rule_count)
        refuse("nothing to do: give --export or --import");
    if (!imports && (options->share || options->ack_wait_ns || options->in_memory))
        refuse("--share, --ack-wait and --in-memory need an --import");
    if (!options->tls_cert != !options->tls_key)
        refuse("--tls-cert and --tls-key go together");
    if (!!options->creds + !!options->token_file + !!options->login_file > 1)
        refuse("give only one of --creds, --token-file and --login-file");
}

static const char *user_socket(void)
{
    static char path[PATH_MAX];
    const char *directory = getenv("XDG_RUNTIME_DIR");

    if (!directory || !*directory)
        refuse("--user needs $XDG_RUNTIME_DIR");
    snprintf(path, sizeof(path), "%s/mqd.sock", directory);
    return path;
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){ .retention = "limits" };
    for (int i = 1; i < argc; i += take_option(options, argv + i))
        if (argv[i][0] != '-')
            refuse("argument %d belongs to no option; is a pattern missing its quotes?", i);
    check_together(options);

    options->tls |= options->tls_ca || options->tls_cert;
    if (!options->stream)
        options->stream = "mqd";
    if (!options->socket)
        options->socket = options->user ? user_socket() : mqd_default_socket();
}
