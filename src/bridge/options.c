#include "bridge/options.h"

#include <getopt.h>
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

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
/* So that an export's group, which is named after the stream and the pattern, has a valid name. */
#define EXPORT_MAX (255 - OPTIONS_NAME_MAX - sizeof("nats::") + 1)

static const char usage_text[] =
    "Usage: mqd-bridge --nats URL (--export PATTERN | --import PATTERN[=LOOPER])...\n"
    "\n"
    "Joins the loopers of several machines through NATS JetStream.\n"
    "\n"
    "  --nats URL[,URL...]        nats://HOST[:PORT] or tls://HOST[:PORT]\n"
    "  --export PATTERN           move these local messages to the stream\n"
    "  --import PATTERN[=LOOPER]  post these messages of the stream here\n"
    "  --socket PATH, --user      the mqd to use\n"
    "  --window N                 messages on their way, for each export and import\n"
    "                             (1024; for shared imports 1)\n"
    "Imports:\n"
    "  --share NAME               split the messages among the machines that give\n"
    "                             this name; by default each machine gets them all\n"
    "  --ack-wait DURATION        how long a dead machine keeps its messages (30s)\n"
    "  --name NAME                this machine's name in NATS\n"
    "  --in-memory                do not wait for mqd to have messages on disk\n"
    "The stream, which is made if it is absent:\n"
    "  --stream NAME              (mqd)\n"
    "  --retention POLICY         limits (the default), interest or workqueue\n"
    "  --replicas N               (3 in a cluster, else 1)\n"
    "  --max-bytes SIZE           refuse new messages past this (1G)\n"
    "  --max-age DURATION         delete messages this old (never)\n"
    "Security:\n"
    "  --creds FILE               a NATS credentials file\n"
    "  --token-file FILE          holds a token\n"
    "  --login-file FILE          holds USER:PASSWORD\n"
    "  --tls-ca FILE              the authority that signed the servers' certificates\n"
    "  --tls-cert FILE, --tls-key FILE\n"
    "                             this machine's certificate and its key\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  mqd-bridge --nats nats://hub --export 'out/**'\n"
    "  mqd-bridge --nats nats://hub --import 'out/**=arrivals' --share render --window 4\n"
    "\n"
    "See mqd-bridge(8).\n";

static const struct option long_options[] = {
    { "nats", required_argument, NULL, 'n' },
    { "export", required_argument, NULL, 'e' },
    { "import", required_argument, NULL, 'i' },
    { "socket", required_argument, NULL, 's' },
    { "user", no_argument, NULL, 'u' },
    { "window", required_argument, NULL, 'w' },
    { "share", required_argument, NULL, 'S' },
    { "ack-wait", required_argument, NULL, 'a' },
    { "name", required_argument, NULL, 'N' },
    { "in-memory", no_argument, NULL, 'm' },
    { "stream", required_argument, NULL, 't' },
    { "retention", required_argument, NULL, 'r' },
    { "replicas", required_argument, NULL, 'R' },
    { "max-bytes", required_argument, NULL, 'B' },
    { "max-age", required_argument, NULL, 'A' },
    { "creds", required_argument, NULL, 'c' },
    { "token-file", required_argument, NULL, 'T' },
    { "login-file", required_argument, NULL, 'L' },
    { "tls-ca", required_argument, NULL, 'C' },
    { "tls-cert", required_argument, NULL, 'E' },
    { "tls-key", required_argument, NULL, 'K' },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, 'v' },
    { 0 },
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

/* Each of these reads `optarg` as the value of the option @name. */

static void take_text(const char **text, const char *name)
{
    if (*text)
        refuse("--%s is given twice", name);
    *text = optarg;
}

static void take_name(const char **text, const char *name)
{
    if (optarg[strspn(optarg, NAME_CHARACTERS)] || strlen(optarg) > OPTIONS_NAME_MAX)
        refuse("--%s takes up to %d letters, digits, '-' and '_'", name, OPTIONS_NAME_MAX);
    take_text(text, name);
}

static void take_count(int64_t *count, const char *name, int max)
{
    char *end;

    *count = strtoll(optarg, &end, 10);
    if (*end || *count < 1 || *count > max)
        refuse("--%s takes a number from 1 to %d", name, max);
}

static void take_size(int64_t *size, const char *name)
{
    uint64_t bytes;

    if (size_parse(span_of(optarg), &bytes) || bytes < 64 * KIB || bytes > UINT64_C(1) << 62)
        refuse("--%s takes a size of at least 64K, such as 512M or 1.5G", name);
    *size = (int64_t)bytes;
}

static void take_duration(int64_t *ns, const char *name)
{
    const char *cause = duration_parse(span_of(optarg), 0, ns);

    if (cause || *ns < NS_PER_SEC)
        refuse("bad --%s: %s", name, cause ? cause : "it must be at least 1s");
}

static void take_retention(const char **retention, const char *name)
{
    static const char *const policies[] = { "limits", "interest", "workqueue" };

    for (size_t i = 0; i < ARRAY_LEN(policies); i++)
        if (strcasecmp(optarg, *retention = policies[i]) == 0)
            return;
    refuse("--%s takes limits, interest or workqueue", name);
}

static void take_servers(struct options *options, const char *name)
{
    if (strchr(optarg, '@'))
        refuse("--%s takes no password or token, which every user could read here: give "
               "--creds, --token-file or --login-file",
               name);
    for (char *rest = optarg, *url; (url = strtok_r(NULL, ", ", &rest));) {
        bool tls = strncasecmp(url, "tls://", strlen("tls://")) == 0;
        if (!tls && strstr(url, "://") && strncasecmp(url, "nats://", strlen("nats://")) != 0)
            refuse("--%s takes nats:// and tls:// URLs", name);
        if (options->server_count == SERVERS_MAX)
            refuse("--%s takes at most %d servers", name, SERVERS_MAX);
        options->servers[options->server_count++] = url;
        options->tls |= tls;
    }
}

static void take_rule(struct options *options, const char *name, bool import)
{
    struct rule *rule = &options->rules[options->rule_count];
    struct problem problem;

    if (options->rule_count++ == RULES_MAX)
        refuse("one bridge takes at most %d exports and imports", RULES_MAX);
    if (rule_parse(rule, import, optarg, &problem) < 0)
        refuse("--%s: %s", name, problem.text);
    if (!import && strlen(rule->pattern) > EXPORT_MAX)
        refuse("--%s takes a pattern of at most %zu bytes", name, EXPORT_MAX);
    for (const struct rule *earlier = options->rules; earlier < rule; earlier++)
        if (rule_check_pair(earlier, rule, &problem) < 0)
            refuse("%s", problem.text);
}

/* clang-format off */
static void take_option(struct options *options, int letter, const char *name)
{
    switch (letter) {
    case 'n': take_servers(options, name); break;
    case 'e': take_rule(options, name, false); break;
    case 'i': take_rule(options, name, true); break;
    case 's': take_text(&options->socket, name); break;
    case 'u': options->user = true; break;
    case 'w': take_count(&options->window, name, 10000); break;
    case 'S': take_name(&options->share, name); break;
    case 'a': take_duration(&options->ack_wait_ns, name); break;
    case 'N': take_name(&options->name, name); break;
    case 'm': options->in_memory = true; break;
    case 't': take_name(&options->stream, name); break;
    case 'r': take_retention(&options->retention, name); break;
    case 'R': take_count(&options->replicas, name, 5); break;
    case 'B': take_size(&options->max_bytes, name); break;
    case 'A': take_duration(&options->max_age_ns, name); break;
    case 'c': take_text(&options->creds, name); break;
    case 'T': take_text(&options->token_file, name); break;
    case 'L': take_text(&options->login_file, name); break;
    case 'C': take_text(&options->tls_ca, name); break;
    case 'E': take_text(&options->tls_cert, name); break;
    case 'K': take_text(&options->tls_key, name); break;
    default:
        fputs(letter == 'h' ? usage_text : "mqd-bridge " MQD_VERSION "\n", stdout);
        exit(EXIT_SUCCESS);
    }
}
/* clang-format on */

/* Returns the option in @argument, which must be written in full. getopt_long() would
 * take `--token SECRET` for --token-file, and the secret would be logged as a missing file. */
static const struct option *option_in(const char *argument)
{
    size_t dashes = strspn(argument, "-"), size = strcspn(argument, "=");
    struct suggestion suggestion = { .word = { argument + dashes, size - dashes } };

    for (const struct option *option = long_options; option->name; option++) {
        if (dashes == 2 && span_equal(suggestion.word, span_of(option->name)))
            return option;
        suggest_consider(&suggestion, option->name);
    }
    if (suggestion.best)
        refuse("unknown option %.*s; did you mean --%s?", (int)size, argument, suggestion.best);
    refuse("unknown option %.*s", (int)size, argument);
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
    while (optind < argc) {
        if (argv[optind][0] != '-')
            refuse("argument %d belongs to no option; is a pattern missing its quotes?", optind);
        const struct option *option = option_in(argv[optind]);
        int letter = getopt_long(argc, argv, "+:", long_options, NULL);
        if (letter == '?')
            refuse("--%s takes no value", option->name);
        if (option->has_arg && (letter == ':' || !*optarg ||
                                (optarg == argv[optind - 1] && strncmp(optarg, "--", 2) == 0)))
            refuse("--%s needs a value", option->name);
        take_option(options, letter, option->name);
    }
    check_together(options);

    options->tls |= options->tls_ca || options->tls_cert;
    if (!options->stream)
        options->stream = "mqd";
    if (!options->socket)
        options->socket = options->user ? user_socket() : mqd_default_socket();
}
