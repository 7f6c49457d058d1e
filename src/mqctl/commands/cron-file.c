#include "mqctl/commands/cron-file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/now.h"
#include "base/scan.h"
#include "calendar/next.h"
#include "calendar/zone-load.h"
#include "mqctl/args/input.h"
#include "mqctl/print/output.h"
#include "mqctl/text/words.h"

#define FILE_MAX (4 * MIB)
#define LABEL_MAX 32
#define ERRORS_MAX 20 /* the text is parsed again after each */

/* Addresses are stored, so what follows must name a line alike in every release. */

static char *take_string(struct buffer *buffer)
{
    const struct span text = must_span(buffer);
    char *string = must(strndup(text.data, text.size));

    buffer_deinit(buffer);
    return string;
}

/* Adds the plain parts of @text, with a dash after each, to the label that begins at @start. */
static void add_label(struct buffer *out, size_t start, struct span text)
{
    static const char plain[] = SCAN_LETTERS SCAN_DIGITS "._";

    for (scan_until(&text, plain); text.size; scan_until(&text, plain)) {
        const struct span part = scan_while(&text, plain);
        const size_t used = buffer_size(out) - start;
        if (used && used + part.size > LABEL_MAX)
            return;
        buffer_printf(out, "%.*s-", (int)MIN(part.size, LABEL_MAX), part.data);
    }
}

static struct span last_part(struct span path)
{
    struct span last = { 0 };

    while (path.size)
        last = span_split(&path, '/');
    return last;
}

/* Others may read an address. So it has the names of programs and files and a program's first
 * words, but no option, variable, URL or quoted text, which is where passwords are. */
static void add_command_label(struct buffer *out, struct span command)
{
    const size_t start = buffer_size(out);
    bool in_options = false;

    while (command.size && !scan_sees(command, "#<>")) {
        struct span word = scan_word(&command), rest = word;
        scan_while(&rest, SCAN_LETTERS SCAN_DIGITS "._-/~");
        if (memchr(word.data, '\'', word.size) || memchr(word.data, '"', word.size))
            return;
        if (scan_sees(word, "&|;"))
            in_options = false;
        else if (scan_sees(word, "-"))
            in_options = true;
        else if (!rest.size && (!in_options || scan_sees(word, "/")))
            add_label(out, start, last_part(word));
    }
}

/* Links are not followed: one that a deploy moves on still leads to the same crontab. */
static void add_absolute(struct buffer *out, const char *path)
{
    CLEANUP(freep) char *directory = *path == '/' ? NULL : getcwd(NULL, 0);

    if (*path != '/' && !directory)
        die(STATUS_USAGE, "cannot find the current directory: %s", strerror(errno));
    const char *const halves[] = { directory, path };
    for (size_t i = 0; i < ARRAY_LEN(halves); i++)
        for (struct span rest = span_of(halves[i]); rest.size;) {
            const struct span part = span_split(&rest, '/'), all = must_span(out);
            if (span_equal(part, SPAN("..")))
                buffer_truncate(out, all.size ? all.size - last_part(all).size - 1 : 0);
            else if (part.size && !span_equal(part, SPAN(".")))
                buffer_printf(out, "/%.*s", SPAN_ARGS(part));
        }
}

char *cron_file_prefix(const char *looper, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer absolute = { 0 };
    struct buffer out = { 0 };

    add_absolute(&absolute, path);
    buffer_printf(&out, "%s/", looper);
    const size_t start = buffer_size(&out);
    add_label(&out, start, span_of(words_user(geteuid()).text));
    add_label(&out, buffer_size(&out), last_part(must_span(&absolute)));
    buffer_printf(&out, "%08" PRIx32 "/", (uint32_t)hash_bytes(must_span(&absolute), geteuid()));
    return take_string(&out);
}

static char *address_of(const struct crontab_entry *entry, const char *prefix)
{
    const uint64_t hash = hash_bytes(span_of(entry->command), hash_bytes(span_of(entry->input), 0));
    struct buffer out = { 0 };

    buffer_append(&out, span_of(prefix));
    add_command_label(&out, span_of(entry->command));
    buffer_printf(&out, "%08" PRIx32, (uint32_t)hash);
    return take_string(&out);
}

static int compare_lines(const void *left, const void *right)
{
    const struct cron_line *a = left, *b = right;
    return strcmp(a->address, b->address);
}

static void name_line(struct cron_file *file, struct cron_line *line, const char *prefix)
{
    line->address = address_of(line->entry, prefix);

    struct cron_line **first = must(tsearch(line, &file->by_address, compare_lines));
    if (*first == line)
        return;
    free(line->address);
    line->address = must_printf("%s.%zu", (*first)->address, ++(*first)->repeats + 1);
    must(tsearch(line, &file->by_address, compare_lines));
}

const struct cron_line *cron_file_find(const struct cron_file *file, const char *address)
{
    const struct cron_line key = { .address = (char *)address };
    struct cron_line **found = tfind(&key, &file->by_address, compare_lines);

    return found && !(*found)->is_off ? *found : NULL;
}

/* Returns NULL, or what is wrong. */
static const char *read_all(int fd, struct buffer *text, bool may_be_pipe)
{
    struct stat status;

    /* Read again at a SIGHUP, a pipe would be empty, and that removes every schedule. */
    if (!may_be_pipe && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
        return "it is not a regular file";
    const int r = input_read_all(fd, text, FILE_MAX);
    return r == -EFBIG ? "it is larger than 4 MiB" : r < 0 ? strerror(-r) : NULL;
}

static bool is_user(const char *name)
{
    return getpwnam(name);
}

static bool read_text(const char *path, struct buffer *text, bool may_be_pipe)
{
    const int fd = may_be_pipe && strcmp(path, "-") == 0
                       ? dup(STDIN_FILENO)
                       : open(path, O_RDONLY | O_CLOEXEC | (may_be_pipe ? 0 : O_NONBLOCK));
    const char *problem = fd < 0 ? strerror(errno) : read_all(fd, text, may_be_pipe);

    if (fd >= 0)
        close(fd);
    if (problem)
        say("cannot read %s: %s", path, problem);
    return !problem;
}

static void blank_line(struct buffer *text, size_t number)
{
    struct span rest = buffer_span(text), line = { 0 };

    while (number-- > 0)
        line = span_split(&rest, '\n');
    if (line.size)
        memset((char *)line.data, ' ', line.size);
}

/* Names each bad line, and parses the rest without it. Returns whether there was none. The file is
 * left with no crontab if there were too many. */
static bool parse(struct cron_file *file, struct buffer *text)
{
    struct crontab_error error;
    size_t errors = 0;

    while (errors < ERRORS_MAX &&
           crontab_parse(&file->crontab, must_span(text), is_user, &error) < 0) {
        say("%s:%zu: %s", file->path, error.line, error.cause);
        blank_line(text, error.line);
        errors++;
    }
    return errors == 0;
}

static void find_times(const struct cron_file *file, struct cron_line *line,
                       const struct zone *zone)
{
    int64_t time_ns = now_on(CLOCK_REALTIME);

    while (line->next_count < CRON_NEXT_TIMES &&
           (time_ns = cron_rule_next(&line->entry->rule, zone, time_ns)) != NS_NEVER) {
        const int64_t seconds = time_ns / NS_PER_SEC;
        line->next[line->next_count++] =
            (struct cron_time){ seconds, zone_period_at(zone, seconds)->offset };
    }
    line->is_off = !line->next_count;
    if (line->is_off)
        say("%s:%zu: warning: the clocks skip every time of the rule, so the command will not run",
            file->path, line->entry->line);
}

/* Names each CRON_TZ that is no zone, and returns whether there was none. */
static bool check_zones(const struct cron_file *file)
{
    bool good = true;

    for (size_t i = 0; i < file->crontab->zone_count; i++) {
        const struct crontab_note *note = &file->crontab->zones[i];
        CLEANUP(freep) struct zone *zone = NULL;
        char cause[CAUSE_MAX];

        if (zone_load(&zone, span_of(note->text), cause) < 0) {
            say("%s:%zu: CRON_TZ: %s", file->path, note->line, cause);
            good = false;
        }
    }
    return good;
}

/* Unless it @needs_default, a line with no CRON_TZ can do without: the daemon has its own zone. */
static bool find_all_times(struct cron_file *file, bool needs_default)
{
    CLEANUP(freep) struct zone *zone = NULL;
    const char *loaded = NULL;
    char cause[CAUSE_MAX];

    for (size_t i = 0; i < file->crontab->entry_count; i++) {
        const struct crontab_entry *entry = file->lines[i].entry;

        if (entry->kind != CRONTAB_TIMED)
            continue;
        if (!zone || entry->zone != loaded) {
            free(zone);
            zone = NULL;
            loaded = entry->zone;
            if (loaded)
                zone_load(&zone, span_of(loaded), cause);
            else
                zone_load_default(&zone, cause);
        }
        if (zone) {
            find_times(file, &file->lines[i], zone);
        } else if (needs_default) {
            say("%s:%zu: the default time zone: %s", file->path, entry->line, cause);
            return false;
        }
    }
    return true;
}

static bool load(struct cron_file *file, const char *prefix, bool only_checked)
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };
    const bool parsed = read_text(file->path, &text, only_checked) && parse(file, &text);
    const struct crontab *crontab = file->crontab;

    if (!crontab || !check_zones(file) || !parsed)
        return false;
    if (crontab->entry_count > CRON_LINES_MAX) {
        say("%s:%zu: a crontab has at most %d commands", file->path,
            crontab->entries[CRON_LINES_MAX].line, CRON_LINES_MAX);
        return false;
    }
    file->lines = must(calloc(crontab->entry_count + 1, sizeof(*file->lines)));
    for (size_t i = 0; i < crontab->entry_count; i++) {
        file->lines[i] = (struct cron_line){ &crontab->entries[i],
                                             .is_off = crontab->entries[i].kind == CRONTAB_OFF };
        name_line(file, &file->lines[i], prefix);
    }
    if (!find_all_times(file, only_checked))
        return false;
    for (size_t i = 0; i < crontab->warning_count; i++)
        say("%s:%zu: warning: %s", file->path, crontab->warnings[i].line,
            crontab->warnings[i].text);
    return true;
}

struct cron_file *cron_file_load(const char *path, const char *prefix, bool only_checked)
{
    struct cron_file *file = must(calloc(1, sizeof(*file)));

    file->path = path;
    if (load(file, prefix, only_checked))
        return file;
    cron_file_free(file);
    return NULL;
}

static void free_address(void *line)
{
    free(((struct cron_line *)line)->address);
}

void cron_file_free(struct cron_file *file)
{
    if (!file)
        return;
    tdestroy(file->by_address, free_address);
    free(file->lines);
    crontab_free(file->crontab);
    free(file);
}
