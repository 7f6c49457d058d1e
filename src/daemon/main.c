#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/suggest.h"
#include "daemon/server.h"
#include "daemon/session/configure.h"

#define EXIT_USAGE 2

static const char help[] =
    "Usage: mqd [--socket PATH | --user] [OPTION]...\n"
    "Serve message queues with delays, barriers and work groups on a Unix socket.\n"
    "\n"
    "  --socket PATH    listen here (default: $MQD_SOCKET, the configuration's, /run/mqd.sock)\n"
    "  --user           listen on $XDG_RUNTIME_DIR/mqd.sock, and read the user's configuration\n"
    "  --config FILE    read this configuration (default: /etc/mqd/mqd.conf, if it is there)\n"
    "  --state-dir DIR  keep messages here across restarts (default: in memory only)\n"
    "  --clock manual   let time stand still until `mqctl clock` moves it, for tests\n"
    "  --log-level L    error, warning, notice, info or debug\n"
    "  --check-config   check the configuration and exit\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  mqd --user --state-dir ~/.local/state/mqd\n"
    "  mqd --socket /tmp/test.sock --clock manual\n"
    "\n"
    "SIGTERM and SIGINT stop it cleanly; SIGHUP reloads. See mqd(8) and mqd.conf(5).\n";

static const struct option long_options[] = {
    { "socket", required_argument, NULL, 's' },
    { "user", no_argument, NULL, 'u' },
    { "config", required_argument, NULL, 'c' },
    { "state-dir", required_argument, NULL, 'd' },
    { "clock", required_argument, NULL, 'k' },
    { "log-level", required_argument, NULL, 'l' },
    { "check-config", no_argument, NULL, 't' },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, 'V' },
    { PROBE_OPTION, required_argument, NULL, 'p' },
    { 0 },
};

struct arguments {
    struct options options;
    const char *socket, *probed_version;
    bool user, check_config;
    char user_socket[PATH_MAX], user_config[PATH_MAX], state_dir[PATH_MAX];
};

static _Noreturn PRINTF(1, 2) void usage_error(const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    log_line(LOG_ERR, "%s (see mqd --help)", text);
    exit(EXIT_USAGE);
}

static _Noreturn void unknown_option(const char *argument)
{
    struct span word = span_of(argument + strspn(argument, "-"));
    struct suggestion suggestion = { .word = span_split(&word, '=') };

    for (const struct option *option = long_options; option->name; option++)
        suggest_consider(&suggestion, option->name);
    if (suggestion.best)
        usage_error("unknown option %s; did you mean --%s?", argument, suggestion.best);
    usage_error("unknown option %s", argument);
}

static void take_option(struct arguments *arguments, int option, const char *value)
{
    struct options *options = &arguments->options;

    switch (option) {
    case 's':
        arguments->socket = value;
        break;
    case 'u':
        arguments->user = true;
        break;
    case 'c':
        options->config_path = value;
        break;
    case 'd':
        options->state_dir = value;
        break;
    case 'k':
        options->manual_clock = strcasecmp(value, "manual") == 0;
        if (!options->manual_clock)
            usage_error("--clock takes only \"manual\", not \"%s\"", value);
        break;
    case 'l':
        options->log_level = config_parse_log_level(span_of(value));
        if (options->log_level < 0)
            usage_error("--log-level is error, warning, notice, info or debug, not \"%s\"", value);
        log_set_level(options->log_level);
        break;
    case 'p':
        arguments->probed_version = value;
        break;
    case 't':
        arguments->check_config = true;
        break;
    default:
        fputs(option == 'h' ? help : "mqd " MQD_VERSION "\n", stdout);
        exit(EXIT_SUCCESS);
    }
}

static void parse_arguments(struct arguments *arguments, int argc, char **argv)
{
    for (;;) {
        const char *argument = argv[optind];
        int option = getopt_long(argc, argv, "+:h", long_options, NULL);
        if (option == -1)
            break;
        if (option == '?')
            unknown_option(argument);
        if (option == ':' || (optarg && !*optarg))
            usage_error("%s needs a value", argument);
        take_option(arguments, option, optarg ? optarg : "");
    }
    if (optind < argc)
        usage_error("unexpected argument \"%s\"", argv[optind]);
}

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void choose_config(struct arguments *arguments)
{
    const char *base = variable("XDG_CONFIG_HOME"), *home = variable("HOME");

    if (arguments->options.config_path)
        return;
    snprintf(arguments->user_config, PATH_MAX, "%s%s/mqd/mqd.conf",
             base   ? base
             : home ? home
                    : "",
             base ? "" : "/.config");
    arguments->options.config_path = arguments->user ? arguments->user_config : "/etc/mqd/mqd.conf";
    arguments->options.config_optional = true;
}

static const char *choose_socket(struct arguments *arguments, const struct config *config)
{
    if (arguments->socket)
        return arguments->socket;
    if (arguments->user) {
        if (!variable("XDG_RUNTIME_DIR"))
            usage_error("--user needs $XDG_RUNTIME_DIR; set it, or use --socket PATH");
        snprintf(arguments->user_socket, PATH_MAX, "%s/mqd.sock", variable("XDG_RUNTIME_DIR"));
        return arguments->user_socket;
    }
    if (variable("MQD_SOCKET"))
        return variable("MQD_SOCKET");
    return config->socket ? config->socket : "/run/mqd.sock";
}

/* Copies it, as a reload frees the configuration. */
static void choose_state_dir(struct arguments *arguments, const struct config *config)
{
    struct span list = span_of(variable("STATE_DIRECTORY"));
    struct span directory = config->state_dir ? span_of(config->state_dir) : span_split(&list, ':');

    if (arguments->options.state_dir || !directory.size)
        return;
    snprintf(arguments->state_dir, PATH_MAX, "%.*s", SPAN_ARGS(directory));
    arguments->options.state_dir = arguments->state_dir;
}

static void announce(struct service *service, const char *state_dir)
{
    const struct socket_file *file = &service->socket;

    log_line(LOG_INFO, "version " MQD_VERSION " listening on %s; %s%s%s",
             file->path[0] ? file->path : "the socket from systemd",
             state_dir ? "state in " : "no state directory, so all is in memory only",
             state_dir ? state_dir : "", service->clock.manual ? "; manual clock" : "");
    supervisor_notify(&service->supervisor, "READY=1");
}

static int serve(struct arguments *arguments, struct config *config)
{
    static struct server server;
    const char *socket = choose_socket(arguments, config);

    /* Buffers come and go with every pass, and one for a long line would be mapped afresh each
     * time. The server says when memory is to be given back. */
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);

    if (arguments->options.log_level < 0)
        log_set_level(config->log_level);
    choose_state_dir(arguments, config);
    int r = server_init(&server, config, &arguments->options);
    if (r < 0 && arguments->options.handover)
        _exit(EXIT_FAILURE); /* as in a crash: half of the state must not be saved */
    if (r == 0 && !arguments->options.handover &&
        (r = listener_open(&server.listener, socket)) == 0)
        announce(&server.wire.service, arguments->options.state_dir);
    if (r == 0) {
        log_stop_waiting();
        while (server_pass(&server, true))
            log_catch_up();
    }
    return server_deinit(&server) < 0 || r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* After an upgrade there is no way back, so a file that has just gone bad gives way to the text
 * that was @accepted before. Logs why if it returns NULL. */
static struct config *load_config(const struct options *options, struct span accepted)
{
    const char *path = options->config_path;
    char error[CONFIG_ERROR_MAX];
    struct config *config = NULL;

    int r = config_load(&config, path, options->config_optional, configure_warn, error);
    if (r < 0 && accepted.data) {
        log_line(LOG_ERR, "%s; it is taken as it was when the upgrade began", error);
        r = config_parse(&config, path, accepted, configure_warn, error);
    }
    if (r < 0)
        log_line(LOG_ERR, "%s", error);
    return config;
}

int main(int argc, char **argv)
{
    static struct arguments arguments;
    static struct handover_file handover;
    struct options *options = &arguments.options;
    struct span accepted = { 0 };

    /* Or the log could be written to whatever takes a closed one's number. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    options->log_level = -1;
    log_init(LOG_JOURNAL_PATH);
    parse_arguments(&arguments, argc, argv);
    choose_config(&arguments);
    if (arguments.probed_version)
        return probe_answer(arguments.probed_version, options->config_path,
                            options->config_optional);
    options->argv = argv;
    if (upgrade_inherit(&handover, &accepted)) {
        options->handover = &handover;
        log_stop_waiting();
    }

    struct config *config = load_config(options, accepted);
    if (!config)
        return EXIT_FAILURE;
    if (!arguments.check_config)
        return serve(&arguments, config);

    if (access(options->config_path, F_OK) == 0)
        printf("%s is valid\n", options->config_path);
    else
        printf("%s does not exist, so the defaults apply\n", options->config_path);
    config_free(config);
    return EXIT_SUCCESS;
}
