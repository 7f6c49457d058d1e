#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include "base/buffer.h"
#include "config/cgroup.h"
#include "config/load.h"
#include "support/process.h"
#include "support/suite.h"

#define GIB (UINT64_C(1) << 30)
#define CONFIG CLEANUP(config_freep) struct config
#define SHIPPED "conf/mqd.conf"

static char error[CONFIG_ERROR_MAX], last_warning[CONFIG_ERROR_MAX];
static int warnings;

static void note_warning(const char *text)
{
    snprintf(last_warning, sizeof(last_warning), "%s", text);
    warnings++;
}

static struct config *parse_span(struct span text)
{
    struct config *config = NULL;
    warnings = 0;
    int r = config_parse(&config, "f", text, note_warning, error);
    ck_assert_msg(r == 0, "%s", error);
    return config;
}

static struct config *parse(const char *text)
{
    return parse_span(span_of(text));
}

static void expect_error(struct span text, const char *place, const char *cause)
{
    struct config *config = NULL;
    int r = config_parse(&config, "f", text, NULL, error);
    ck_assert_msg(r == -EINVAL && !config, "accepted: %.200s", text.data);
    ck_assert_msg(span_starts_with(span_of(error), span_of(place)) && strstr(error, cause),
                  "expected %s and %s, got: %s", place, cause, error);
}

static void expect_grant(const struct grant *grant, enum right right, bool is_group, id_t id)
{
    ck_assert_int_eq(grant->right, right);
    ck_assert_int_eq(grant->is_group, is_group);
    ck_assert_uint_eq(grant->id, id);
}

static void expect_defaults(const struct config *config)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();

    ck_assert_ptr_null(config->state_dir);
    ck_assert_uint_eq(config->socket_mode, 0660);
    ck_assert_uint_eq(config->socket_group, (gid_t)-1);
    ck_assert_int_eq(config->log_level, LOG_INFO);
    ck_assert_int_eq(config->barrier_warning_ns, 60 * NS_PER_SEC);
    ck_assert_int_eq(config->stop_grace_ns, 5 * NS_PER_SEC);
    ck_assert_int_eq(config->commit_delay_ns, 0);
    ck_assert_int_eq(config->on_store_error, ON_STORE_ERROR_REFUSE);
    ck_assert_uint_eq(config->max_history, 256 * MIB);
    ck_assert_uint_eq(config->max_line, MIB);
    ck_assert_uint_eq(config->max_messages, 10000000);
    ck_assert_uint_eq(config->max_bytes, GIB);
    const uint64_t allowed = cgroup_memory_limit(CGROUP_LIST, CGROUP_ROOT) / 4 * 3;
    ck_assert_uint_eq(config->max_memory, MIN(MIN(ram, SIZE_MAX) / 4, allowed));
    ck_assert_uint_eq(config->max_memory_per_user, MIN(MIN(ram, SIZE_MAX) / 8, allowed));
    ck_assert_uint_eq(config->max_backlog, MIN(64 * MIB, config->max_memory / 16));
    ck_assert_uint_eq(config->max_clients, 16384);
    ck_assert_uint_eq(config->max_clients_per_user, 8192);
    ck_assert_uint_eq(config->max_loopers, 10000);
    ck_assert_uint_eq(config->max_handles_per_user, 100000);
    ck_assert(!config->default_rights.listed);
}

static void expect_default_sections(const struct config *config)
{
    ck_assert_uint_eq(config->looper_count, 1);
    const struct looper_settings *looper = &config->loopers[0].settings;
    ck_assert(!looper->paused && !looper->quit_allowed && !looper->is_volatile && !looper->durable);
    ck_assert(!looper->max_messages && !looper->max_bytes && !looper->max_in_flight);
    ck_assert_int_eq(looper->ttl_ns, 0);
    ck_assert(!looper->history_ns && looper->when_full == WHEN_FULL_REFUSE);
    ck_assert(!config->loopers[0].rights.listed);

    ck_assert_uint_eq(config->group_count, 1);
    ck_assert_uint_eq(config->groups[0].settings.max_attempts, 10);
    ck_assert_int_eq(config->groups[0].settings.backoff_ns, NS_PER_SEC);
    ck_assert_int_eq(config->groups[0].settings.max_backoff_ns, 3600 * NS_PER_SEC);
    const struct group_settings initial = group_settings_initial();
    ck_assert_mem_eq(&config->groups[0].settings, &initial, sizeof(initial));
}

START_TEST(what_is_left_out_has_its_default)
{
    CONFIG *empty = parse(""), *bare = parse("[daemon]\n[looper q]\n[group q]");
    expect_defaults(empty);
    ck_assert_ptr_null(empty->socket);
    ck_assert_ptr_null(config_find_looper(empty, SPAN("main")));
    expect_defaults(bare);
    expect_default_sections(bare);
}
END_TEST

/* Reads the shipped file with the # taken off each "#key" and "#[section]". */
static void uncomment_shipped(struct buffer *text)
{
    FILE *file = fopen(SHIPPED, "re");
    char line[200];

    ck_assert_ptr_nonnull(file);
    while (fgets(line, sizeof(line), file))
        buffer_append(text, span_of(line + (line[0] == '#' && isgraph((unsigned char)line[1]))));
    buffer_append(text, (struct span){ "", 1 });
    fclose(file);
}

static void expect_keys_shown(const char *text, const char *section, const struct config_key *key)
{
    const char *begin = strstr(text, section);
    ck_assert_ptr_nonnull(begin);
    const char *end = strstr(begin + 1, "\n[");

    for (char wanted[64]; key->field.name; key++) {
        /* No list stands for "everyone", so rights can only be shown as examples. */
        bool is_right =
            key->offset == offsetof(struct config_looper, rights) && strstr(section, "looper");
        snprintf(wanted, sizeof(wanted), "\n%s%s =", is_right ? "#   " : "", key->field.name);
        const char *found = strstr(begin, wanted);
        ck_assert_msg(found && (!end || found < end), SHIPPED " lacks %s", key->field.name);
    }
}

START_TEST(the_shipped_file_shows_every_setting_at_its_default)
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };
    CONFIG *shipped = NULL;

    ck_assert_int_eq(config_load(&shipped, SHIPPED, false, NULL, error), 0);
    expect_defaults(shipped);
    ck_assert(!shipped->socket && !shipped->looper_count && !shipped->group_count);

    uncomment_shipped(&text);
    CONFIG *shown = parse(text.data);
    expect_defaults(shown);
    ck_assert_str_eq(shown->socket, "/run/mqd.sock");
    expect_default_sections(shown);
    expect_keys_shown(text.data, "\n[daemon]", config_daemon_keys);
    expect_keys_shown(text.data, "\n[looper ", config_looper_keys);
    expect_keys_shown(text.data, "\n[group ", config_group_keys);
}
END_TEST

START_TEST(each_daemon_key_sets_its_own_field)
{
    CONFIG *config = parse("[daemon]\nsocket = /s\nsocket_mode = 666\nsocket_group = root\n"
                           "state_dir = /a b\nlog_level = Warn\nbarrier_warning = 1h 30m\n"
                           "stop_grace = 0\nmax_line = 1G\nmax_messages = 1\nmax_bytes = 2\n"
                           "max_backlog = 3\nmax_memory = 4\nmax_memory_per_user = 5\n"
                           "max_clients = 6\nmax_clients_per_user = 7\nmax_loopers = 8\n"
                           "max_handles_per_user = 9\n");
    ck_assert_str_eq(config->socket, "/s");
    ck_assert_uint_eq(config->socket_mode, 0666);
    ck_assert_uint_eq(config->socket_group, 0);
    ck_assert_str_eq(config->state_dir, "/a b");
    ck_assert_int_eq(config->log_level, LOG_WARNING);
    ck_assert_int_eq(config->barrier_warning_ns, 5400 * NS_PER_SEC);
    ck_assert_int_eq(config->stop_grace_ns, 0);
    ck_assert_uint_eq(config->max_line, GIB);
    const uint64_t limits[] = { config->max_messages,         config->max_bytes,
                                config->max_backlog,          config->max_memory,
                                config->max_memory_per_user,  config->max_clients,
                                config->max_clients_per_user, config->max_loopers,
                                config->max_handles_per_user };
    for (size_t i = 0; i < ARRAY_LEN(limits); i++)
        ck_assert_uint_eq(limits[i], i + 1);
}
END_TEST

START_TEST(limits_follow_max_memory)
{
    CONFIG *small = parse("[daemon]\nmax_memory = 32M"), *large = parse("[daemon]\nmax_memory=8G");
    ck_assert_uint_eq(small->max_memory_per_user, 16 * MIB);
    ck_assert_uint_eq(small->max_backlog, 2 * MIB);
    ck_assert_uint_eq(large->max_memory_per_user, 4 * GIB);
    ck_assert_uint_eq(large->max_backlog, 64 * MIB);
}
END_TEST

static uint64_t limit_of(const char *groups)
{
    return cgroup_memory_limit(scratch_write("list", groups), scratch_path("fs"));
}

START_TEST(the_cgroups_limit_is_the_lowest_on_the_way_up)
{
    PROCESS_RUN(ARGV("mkdir", "-p", scratch_path("fs/a:b/mid/leaf"), scratch_path("fs/memory/v1")));
    scratch_write("fs/a:b/memory.max", "5000000000\n");
    scratch_write("fs/a:b/mid/memory.max", "6000000000\n");
    scratch_write("fs/a:b/mid/leaf/memory.max", "max\n");
    scratch_write("fs/memory/memory.limit_in_bytes", "9000\n");
    scratch_write("fs/memory/v1/memory.limit_in_bytes", "8000\n");

    ck_assert_uint_eq(limit_of("0::/a:b/mid/leaf\n"), 5000000000);
    ck_assert_uint_eq(limit_of("5:cpu:/a:b\n4:memory:/v1\n0::/\n"), 8000);
    ck_assert_uint_eq(limit_of("4:memory:/docker/not-mounted-here\n"), 9000);
    ck_assert_uint_eq(limit_of("0::/\n"), UINT64_MAX);
    ck_assert_uint_eq(limit_of("nonsense\n\n"), UINT64_MAX);
    ck_assert_uint_eq(cgroup_memory_limit(scratch_path("none"), scratch_path("fs")), UINT64_MAX);
    scratch_write("fs/memory.max", "7000\n");
    ck_assert_uint_eq(limit_of("0::/\n"), 7000);
}
END_TEST

START_TEST(loopers_keep_their_settings_and_are_found_by_name)
{
    CONFIG *config = parse("[looper mail]\nmax_messages = 20000000\nmax_bytes = 2K\nttl = 5min\n"
                           "max_in_flight = 3\ndurable = on\n[looper é]\npaused = TRUE\n"
                           "[looper m]\nvolatile = yes\n[looper Mail]\nquit_allowed = 1\n"
                           "[daemon]\nmax_messages = 20000000\n");
    const struct looper_settings *mail = &config_find_looper(config, SPAN("mail"))->settings;
    ck_assert_uint_eq(mail->max_messages, 20000000);
    ck_assert_uint_eq(mail->max_bytes, 2048);
    ck_assert_uint_eq(mail->max_in_flight, 3);
    ck_assert_int_eq(mail->ttl_ns, 300 * NS_PER_SEC);
    ck_assert(mail->durable && !mail->paused && !mail->is_volatile && !mail->quit_allowed);
    ck_assert(config_find_looper(config, SPAN("é"))->settings.paused);
    ck_assert(config_find_looper(config, SPAN("m"))->settings.is_volatile);
    ck_assert(config_find_looper(config, SPAN("Mail"))->settings.quit_allowed);
    ck_assert_ptr_null(config_find_looper(config, SPAN("ma")));
}
END_TEST

START_TEST(a_group_is_named_after_its_pattern_unless_a_name_follows)
{
    CONFIG *config = parse("[group a]\nmax_attempts = 20\nbackoff = 30s\nmax_backoff = 2d\n"
                           "[group a/*/x  night shift ]\n[group ab night shift]\n");
    ck_assert_uint_eq(config->group_count, 3);
    ck_assert_str_eq(config->groups[0].pattern, "a/**");
    ck_assert_str_eq(config->groups[0].name, "a/**");
    ck_assert_uint_eq(config->groups[0].settings.max_attempts, 20);
    ck_assert_int_eq(config->groups[0].settings.backoff_ns, 30 * NS_PER_SEC);
    ck_assert_int_eq(config->groups[0].settings.max_backoff_ns, 172800 * NS_PER_SEC);
    ck_assert_str_eq(config->groups[1].pattern, "a/*/x");
    ck_assert_str_eq(config->groups[1].name, "night shift");
    ck_assert_str_eq(config->groups[2].pattern, "ab/**");
}
END_TEST

START_TEST(rights_name_users_and_groups)
{
    CONFIG *config = parse("[looper *]\nadmin = @root\n"
                           "[looper q]\npost = nobody,@12 34, # root\nsubscribe = root\n");
    ck_assert_uint_eq(config->looper_count, 1);
    ck_assert(config->default_rights.listed && config->default_rights.count == 1);
    expect_grant(config->default_rights.grants, RIGHT_ADMIN, true, 0);

    const struct rights *rights = &config->loopers[0].rights;
    ck_assert_uint_eq(rights->count, 4);
    expect_grant(&rights->grants[0], RIGHT_POST, false, getpwnam("nobody")->pw_uid);
    expect_grant(&rights->grants[1], RIGHT_POST, true, 12);
    expect_grant(&rights->grants[2], RIGHT_POST, false, 34);
    expect_grant(&rights->grants[3], RIGHT_SUBSCRIBE, false, 0);
    ck_assert_int_eq(warnings, 0);
}
END_TEST

START_TEST(an_unknown_name_warns_and_leaves_the_looper_closed)
{
    CONFIG *config = parse("[daemon]\nsocket_group = no-such\n[looper a]\npost =\n"
                           "[looper b]\npost = 4294967296, @no-such, no-such%s\n");
    ck_assert_uint_eq(config->socket_group, (gid_t)-1);
    for (size_t i = 0; i < 2; i++)
        ck_assert(config->loopers[i].rights.listed && config->loopers[i].rights.count == 0);
    ck_assert_int_eq(warnings, 4);
    ck_assert_str_eq(last_warning, "f:6: unknown user 'no-such%s'; it is granted nothing");
}
END_TEST

START_TEST(a_look_up_that_cannot_be_made_is_an_error)
{
    struct config *config = NULL;
    struct rlimit old;

    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &old), 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, old.rlim_max });
    int r = config_parse(&config, "f", SPAN("[looper q]\npost = daemon"), NULL, error);
    setrlimit(RLIMIT_NOFILE, &old);
    ck_assert_int_eq(r, -EINVAL);
    ck_assert_str_eq(error, "f:2: cannot look up the user 'daemon': Too many open files");
}
END_TEST

START_TEST(a_file_reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        "\xef\xbb\xbf[looper q]\r\n\r\nmax_bytes = 1536\r\n",
        "# old Mac\r[looper q]\rmax_bytes = 1536\r",
        "; caf\xe9\n  [ LOOPER\tq ]  # x]\n\tMax_Bytes=1.5k\t; note",
        "[looper q]\nmax_bytes = \"1.5 KiB\" # quoted",
        "[looper q]\nmax_bytes = '1.50KB'\n\n\n",
        "[looper q]\nmax_bytes = 01536 B",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        CONFIG *config = parse(texts[i]);
        ck_assert_uint_eq(config->looper_count, 1);
        ck_assert_str_eq(config->loopers[0].name, "q");
        ck_assert_uint_eq(config->loopers[0].settings.max_bytes, 1536);
    }
}
END_TEST

START_TEST(names_and_paths_may_hold_punctuation)
{
    CONFIG *config = parse("[looper #a[1];]\n[daemon]\nsocket = /a#b=c\nstate_dir = \"/a #b\"");
    ck_assert_str_eq(config->loopers[0].name, "#a[1];");
    ck_assert_str_eq(config->socket, "/a#b=c");
    ck_assert_str_eq(config->state_dir, "/a #b");
}
END_TEST

START_TEST(quotes_round_a_sections_name_are_kept_with_a_warning)
{
    CONFIG *config = parse("[looper \"mail\"]\n[group 'mail']\n[group a \"b c\"]\n[looper it's]");

    ck_assert_ptr_nonnull(config_find_looper(config, SPAN("\"mail\"")));
    ck_assert_int_eq(warnings, 3);
    ck_assert_str_eq(last_warning, "f:3: the quotes in \"b c\" count as part of the name");
}
END_TEST

START_TEST(a_capital_m_is_a_minute_with_a_warning)
{
    CLEANUP(config_freep) struct config *config = parse("[daemon]\nstop_grace = 1M\n");
    ck_assert_int_eq(config->stop_grace_ns, 60 * NS_PER_SEC);
    ck_assert_ptr_nonnull(strstr(last_warning, ":2: stop_grace = 1M: M means minutes"));
}
END_TEST

START_TEST(a_ring_that_memory_would_stop_first_gets_a_warning)
{
    CLEANUP(config_freep)
    struct config *config =
        parse("[daemon]\nmax_memory = 4M\n[looper log]\nmax_bytes = 3M\nwhen_full = Drop_Oldest\n"
              "[looper small]\nmax_bytes = 1M\nwhen_full = drop_oldest\n");
    ck_assert_uint_eq(config->looper_count, 2);
    ck_assert_ptr_nonnull(strstr(last_warning, ":3: posts will be refused at max_memory_per_user"));
}
END_TEST

START_TEST(rates_shares_and_choices_are_read_as_people_write_them)
{
    CLEANUP(config_freep)
    struct config *config = parse("[group a]\nrate = 100/m\njitter = .25\n[group b]\nrate = 10 / "
                                  "1.5S\n[group c]\nrate = 7\n");
    const int64_t expected[][3] = { { 100, 60000, 250000 }, { 10, 1500, 0 }, { 7, 1000, 0 } };

    for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
        ck_assert_int_eq(config->groups[i].settings.rate, expected[i][0]);
        ck_assert_int_eq(config->groups[i].settings.per_ns, expected[i][1] * NS_PER_MS);
        ck_assert_int_eq(config->groups[i].settings.jitter, expected[i][2]);
    }
}
END_TEST

START_TEST(an_error_gives_the_line_and_the_cause)
{
    static const char *const cases[][3] = {
        { "[looper q]\nmax_mesages = 5", "f:2: ", "'max_mesages'; did you mean 'max_messages'" },
        { "\r\n\r\n[daemon]\r\nzzzzzzzz = 1", "f:4: ", "unknown key 'zzzzzzzz'" },
        { "max_line = 1M", "f:1: ", "belongs under [daemon]" },
        { "[daemon]\nbackoff = 1s", "f:2: ", "belongs under [group PATTERN]" },
        { "[group a]\nrate = 10/", "f:2: ", "such as 10/1s" },
        { "[group a]\nrate = 10/m\nper = 1s", "f:3: ", "per is already set on line 2" },
        { "[group a]\nper = 1s\nrate = 10/m",
          "f:3: ", "has its time, but per is already set on line 2" },
        { "[group a]\nrate =", "f:2: ", "such as 10/1s" },
        { "[group a]\nrate = 10/0s", "f:2: ", "such as 10/1s" },
        { "[group a]\nrate = 1000001/s", "f:2: ", "at most 1000000" },
        { "[group a]\njitter = nan", "f:2: ", "from 0 to 1" },
        { "[looper a]\nwhen_full = drop", "f:2: ", "drop_oldest" },
        { "[deamon]", "f:1: ", "unknown section 'deamon'" },
        { "[daemon", "f:1: ", "']'" },
        { "[daemon] max_line = 1M", "f:1: ", "']'" },
        { "[daemon x]", "f:1: ", "no name" },
        { "[looper]", "f:1: ", "no name" },
        { "[looper a/b]", "f:1: ", "bad looper name 'a/b'" },
        { "[group]", "f:1: ", "no pattern" },
        { "[group */x]", "f:1: ", "bad pattern '*/x'" },
        { "[daemon]\nmax_line: 1M", "f:2: ", "key = value" },
        { "[daemon]\n= 1M", "f:2: ", "key = value" },
        { "[daemon]\nsocket = \"/a", "f:2: ", "quote" },
        { "[daemon]\nsocket = /\x1b[2J", "f:2: ", "control character" },
        { "[daemon]\nmax_line =\xc2\xa0 1M", "f:2: ", "no-break space" },
        { "[looper caf\xe9]", "f:1: ", "UTF-8" },
        { "[daemon]\n[looper q]\n[daemon]", "f:3: ", "on line 1" },
        { "[looper q]\n[looper r]\n[looper q]", "f:3: ", "on line 1" },
        { "[looper *]\n[looper *]", "f:2: ", "on line 1" },
        { "[group q]\n[group q/**]", "f:2: ", "on line 1" },
        { "[group q/a n]\n[group qq/a n]\n[group q/b n]", "f:3: ", "on line 1" },
        { "[looper q]\npost = root\nPOST = root", "f:3: ", "already set on line 2" },
        { "[looper *]\npaused = yes", "f:2: ", "paused" },
        { "[looper main]\nquit_allowed = yes", "f:2: ", "never quits" },
        { "[looper q]\n\nmax_bytes = 2G\nttl = 1s", "f:3: ", "max_bytes is above" },
        { "[looper q]\nmax_messages = 6\n[daemon]\nmax_messages = 5", "f:2: ", "own, 5" },
        { "[looper q]\ndurable = maybe", "f:2: ", "'maybe' for durable: expected yes or no" },
        { "[looper q]\ndurable =", "f:2: ", "yes or no" },
        { "[looper q]\nttl = 30", "f:2: ", "needs a unit" },
        { "[looper q]\npost = @ staff", "f:2: ", "after the '@'" },
        { "[group q]\nrate = 1000001/1s", "f:2: ", "at most" },
        { "[daemon]\non_store_error = ignore", "f:2: ", "refuse|set_aside" },
        { "[group q]\nmax_attempts = 4294967297", "f:2: ", "at most" },
        { "[daemon]\nmax_clients = 10,000", "f:2: ", "plain digits" },
        { "[daemon]\nmax_clients = -1", "f:2: ", "plain digits" },
        { "[daemon]\nmax_clients = auto", "f:2: ", "plain digits" },
        { "[daemon]\nmax_clients = 18446744073709551617", "f:2: ", "at most" },
        { "[daemon]\nmax_line = 1023", "f:2: ", "at least 1024" },
        { "[daemon]\nmax_line = 1073741825", "f:2: ", "at most 1073741824" },
        { "[daemon]\nmax_memory = 17179869185G", "f:2: ", "at most" },
        { "[daemon]\nmax_memory = 0", "f:2: ", "at least 1" },
        { "[daemon]\nmax_memory = 1,5G", "f:2: ", "expected a size" },
        { "[daemon]\nmax_memory = 1.000", "f:2: ", "expected a size" },
        { "[daemon]\nmax_memory = 1G 512M", "f:2: ", "expected a size" },
        { "[daemon]\nsocket_mode = 0688", "f:2: ", "octal" },
        { "[daemon]\nsocket_mode = 1777", "f:2: ", "octal" },
        { "[daemon]\nstate_dir = ~/mqd", "f:2: ", "absolute path" },
        { "[daemon]\nlog_level = loud", "f:2: ", "info or debug" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_error(span_of(cases[i][0]), cases[i][1], cases[i][2]);
    expect_error(SPAN("#\0\n\0[\0d\0"), "f:2: ", "UTF-8");
}
END_TEST

START_TEST(long_text_is_kept_whole_or_refused)
{
    char text[4096];

    snprintf(text, sizeof(text), "[looper %0255d]\n[daemon]\nsocket = /%0106d", 0, 0);
    CONFIG *config = parse(text);
    ck_assert_uint_eq(strlen(config->loopers[0].name), 255);
    ck_assert_uint_eq(strlen(config->socket), 107);

    snprintf(text, sizeof(text), "[daemon]\nsocket = /%0107d", 0);
    expect_error(span_of(text), "f:2: ", "at most 107 bytes");
    snprintf(text, sizeof(text), "[looper %03000d]", 0);
    expect_error(span_of(text), "f:1: ", "longer than 255 bytes");
    snprintf(text, sizeof(text), "[group q %0256d]", 0);
    expect_error(span_of(text), "f:1: ", "at most 255 bytes");
}
END_TEST

START_TEST(every_one_of_many_loopers_is_found)
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };
    const unsigned count = 5000;
    char name[16];

    for (unsigned i = count; i; i--)
        buffer_printf(&text, "[looper q%u]\nmax_messages = %u\n", i, i);
    CONFIG *config = parse_span(buffer_span(&text));
    for (unsigned i = 1; i <= count; i++) {
        snprintf(name, sizeof(name), "q%u", i);
        ck_assert_uint_eq(config_find_looper(config, span_of(name))->settings.max_messages, i);
    }
}
END_TEST

START_TEST(only_an_optional_file_may_be_missing)
{
    CONFIG *config = NULL;

    ck_assert_int_eq(config_load(&config, "conf/none", false, NULL, error), -ENOENT);
    ck_assert_str_eq(error, "conf/none: cannot read it: No such file or directory");
    ck_assert_int_eq(config_load(&config, "conf", true, NULL, error), -EISDIR);
    ck_assert_int_eq(config_load(&config, "/dev/zero", true, NULL, error), -EFBIG);
    ck_assert_int_eq(config_load(&config, "conf/none", true, NULL, error), 0);
    expect_defaults(config);
}
END_TEST

TEST_SUITE("config", what_is_left_out_has_its_default,
           the_shipped_file_shows_every_setting_at_its_default, each_daemon_key_sets_its_own_field,
           limits_follow_max_memory, the_cgroups_limit_is_the_lowest_on_the_way_up,
           loopers_keep_their_settings_and_are_found_by_name,
           a_group_is_named_after_its_pattern_unless_a_name_follows, rights_name_users_and_groups,
           an_unknown_name_warns_and_leaves_the_looper_closed,
           a_look_up_that_cannot_be_made_is_an_error, a_file_reads_the_same_however_it_was_saved,
           names_and_paths_may_hold_punctuation,
           quotes_round_a_sections_name_are_kept_with_a_warning,
           a_capital_m_is_a_minute_with_a_warning,
           a_ring_that_memory_would_stop_first_gets_a_warning,
           rates_shares_and_choices_are_read_as_people_write_them,
           an_error_gives_the_line_and_the_cause, long_text_is_kept_whole_or_refused,
           every_one_of_many_loopers_is_found, only_an_optional_file_may_be_missing)
