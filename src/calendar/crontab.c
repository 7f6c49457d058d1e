#include "calendar/crontab.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/scan.h"
#include "base/utf8.h"

#define USER_NAME_MAX 32
#define RULE_MAX 1024 /* as for a post's `cron` */

#define APPEND(array, item) \
    buffer_append(array, (struct span){ (const char *)&(item), sizeof(item) })

struct reader {
    struct buffer entries, variables, zones, warnings; /* become the crontab's arrays */
    char *room;                                        /* in the crontab's strings */
    size_t line, variable_count;
    const char *zone;
    bool warned_of_mail;
    crontab_user_fn *is_user;
    char *cause;
};

static void add_note(struct reader *reader, struct buffer *notes, const char *text)
{
    const struct crontab_note note = { reader->line, text };

    APPEND(notes, note);
}

/* Ends the string that has been written from the reader's room up to @end. */
static const char *keep(struct reader *reader, char *end)
{
    const char *string = reader->room;

    *end = '\0';
    reader->room = end + 1;
    return string;
}

/* Takes what stands between quotes, or else before any of @ends. Absent if a quote stays open. */
static struct span scan_quotable(struct span *text, const char *ends)
{
    if (!scan_sees(*text, "'\""))
        return scan_until(text, ends);

    const char quote[] = { text->data[0], '\0' };
    scan_char(text, quote[0]);
    struct span inside = scan_until(text, quote);
    return scan_char(text, quote[0]) ? inside : (struct span){ 0 };
}

static int read_variable(struct reader *reader, struct span name, struct span rest)
{
    scan_while(&rest, SCAN_BLANKS);
    rest = scan_trim_end(rest, SCAN_BLANKS);
    const struct span value = scan_quotable(&rest, "");

    if (!name.size || memchr(name.data, '=', name.size))
        return cause_set(reader->cause, -EINVAL, "a variable needs a name, with no = in it");
    if (!value.data || rest.size)
        return cause_set(reader->cause, -EINVAL, "the value of %s %s", EXCERPT(name),
                         value.data ? "goes on after its closing quote" : "has no closing quote");

    char *value_copy = span_copy(span_copy(reader->room, name), SPAN("="));
    const char *variable = keep(reader, span_copy(value_copy, value));
    APPEND(&reader->variables, variable);
    reader->variable_count++;

    if (span_equal(name, SPAN("CRON_TZ"))) {
        reader->zone = value.size ? value_copy : NULL;
        if (reader->zone)
            add_note(reader, &reader->zones, reader->zone);
    } else if (span_equal(name, SPAN("MAILTO")) && !reader->warned_of_mail) {
        reader->warned_of_mail = true;
        add_note(reader, &reader->warnings,
                 "MAILTO has no effect: what commands print goes to this program's own output");
    }
    return 0;
}

/* Takes @text up to and with the first `%` that no backslash escapes. Returns the end of its copy.
 */
static char *copy_part(char *to, struct span *text)
{
    while (text->size && !scan_char(text, '%')) {
        if (scan_char(text, '\\') && !scan_sees(*text, "%"))
            *to++ = '\\';
        if (text->size) {
            *to++ = text->data[0];
            *text = span_skip(*text, 1);
        }
    }
    return to;
}

static bool starts_with_user(const struct reader *reader, struct span command)
{
    const struct span word = scan_word(&command);
    char name[USER_NAME_MAX + 1];

    /* Some users, such as mail and sync, are commands too: what follows tells them apart. */
    if (word.size > USER_NAME_MAX || memchr(word.data, '/', word.size) || !command.size ||
        scan_sees(command, "-<>|&;#"))
        return false;
    *span_copy(name, word) = '\0';
    return strcmp(name, "root") == 0 || (reader->is_user && reader->is_user(name));
}

/* As what `date +%F` or `printf '%s'` leaves before its `%`. */
static bool ends_unfinished(struct span command)
{
    int open = 0;

    for (size_t i = 0; i < command.size; i++) {
        const int c = (unsigned char)command.data[i];
        if (c == '\\' && open != '\'')
            i++;
        else if (c == open)
            open = 0;
        else if (!open && strchr("'\"`(", c))
            open = c == '(' ? ')' : c;
    }
    return open || (command.size && command.data[command.size - 1] == '+');
}

static bool starts_with_field(struct span command)
{
    struct span word = scan_word(&command);

    return scan_sees(word, SCAN_DIGITS "*?") && scan_while(&word, SCAN_DIGITS "*?,-/").size &&
           !word.size;
}

static int read_entry(struct reader *reader, struct span rest)
{
    struct crontab_entry entry = {
        .line = reader->line,
        .zone = reader->zone,
        .variable_count = reader->variable_count,
    };
    struct span rule = rest;

    for (int fields = scan_sees(rule, "@") ? 1 : RULE_FIELDS; fields > 0; fields--)
        scan_word(&rest);
    rule = scan_trim_end(span_between(rule.data, rest.data), SCAN_BLANKS);

    if (rule.size > RULE_MAX)
        return cause_set(reader->cause, -EINVAL, "the rule is longer than %d bytes", RULE_MAX);
    if (scan_is_name(rule, "@reboot")) {
        entry.kind = CRONTAB_REBOOT;
    } else {
        int r = cron_rule_parse(&entry.rule, rule, reader->cause);
        if (r == -EINVAL)
            return r;
        entry.kind = r == -ERANGE ? CRONTAB_OFF : CRONTAB_TIMED;
    }
    if (!rest.size || scan_sees(rest, "%"))
        return cause_set(reader->cause, -EINVAL, "no command follows the rule");
    if (starts_with_field(rest))
        return cause_set(reader->cause, -EINVAL,
                         "the rule has a field too many; leave out seconds and years");

    entry.rule_text = keep(reader, span_copy(reader->room, rule));
    entry.command = keep(reader, copy_part(reader->room, &rest));
    const bool is_cut_short = rest.size && ends_unfinished(span_of(entry.command));
    char *end = reader->room;
    while (rest.size)
        end = span_copy(copy_part(end, &rest), SPAN("\n"));
    entry.input = keep(reader, end);
    APPEND(&reader->entries, entry);

    if (entry.kind == CRONTAB_OFF)
        add_note(reader, &reader->warnings, "the rule never matches, so the command will not run");
    if (is_cut_short)
        add_note(reader, &reader->warnings,
                 "the command ends at its first %, and the rest is its input; for the sign "
                 "itself, write \\%");
    if (starts_with_user(reader, span_of(entry.command)))
        add_note(reader, &reader->warnings,
                 "the command begins with the name of a user, as in /etc/crontab; a user's "
                 "crontab has no such field");
    return 0;
}

static int read_line(struct reader *reader, struct span line)
{
    if (memchr(line.data, '\0', line.size))
        return cause_set(reader->cause, -EINVAL, "the line has a NUL byte; save the file as UTF-8");
    scan_while(&line, SCAN_BLANKS);
    if (!line.size || scan_sees(line, "#"))
        return 0;

    struct span rest = line;
    const struct span name = scan_quotable(&rest, SCAN_BLANKS "=");
    scan_while(&rest, SCAN_BLANKS);
    if (scan_char(&rest, '='))
        return read_variable(reader, name, rest);
    if (!scan_sees(line, SCAN_DIGITS "*@?"))
        return cause_set(reader->cause, -EINVAL,
                         "\"%s\" is neither NAME = value nor a rule, which begins with the minute",
                         EXCERPT(line));
    return read_entry(reader, line);
}

static int read_lines(struct reader *reader, struct span text)
{
    /* Or a comment at the top would hide all the rest. */
    const struct span all = scan_trim_end(text, SCAN_BLANKS);
    if (all.size && memchr(all.data, '\r', all.size) && !memchr(all.data, '\n', all.size))
        return cause_set(reader->cause, -EINVAL, "lines must end in LF or CRLF, not in CR alone");

    for (; text.size; reader->line++) {
        int r = read_line(reader, scan_trim_end(span_split(&text, '\n'), "\r"));
        if (r < 0)
            return r;
    }
    return 0;
}

/* Returns the memory of @array, and its number of items in *@count. */
static void *adopt(const struct buffer *array, size_t item_size, size_t *count)
{
    *count = buffer_size(array) / item_size;
    return array->data;
}

int crontab_parse(struct crontab **out, struct span text, crontab_user_fn *is_user,
                  struct crontab_error *error)
{
    CLEANUP(crontab_freep) struct crontab *crontab = calloc(1, sizeof(*crontab));
    struct reader reader = { .line = 1, .is_user = is_user, .cause = error->cause };
    int r = -ENOMEM;

    /* A line's strings are longer than it by at most two bytes, and none is shorter than that. */
    if (crontab && (crontab->strings = reader.room = calloc(text.size + 1, 2))) {
        r = read_lines(&reader, utf8_skip_bom(text));
        crontab->entries = adopt(&reader.entries, sizeof(*crontab->entries), &crontab->entry_count);
        crontab->variables = adopt(&reader.variables, sizeof(char *), &crontab->variable_count);
        crontab->zones = adopt(&reader.zones, sizeof(*crontab->zones), &crontab->zone_count);
        crontab->warnings =
            adopt(&reader.warnings, sizeof(*crontab->warnings), &crontab->warning_count);
    }
    error->line = reader.line;
    if (r == -ENOMEM || reader.entries.failed || reader.variables.failed || reader.zones.failed ||
        reader.warnings.failed)
        return cause_set(error->cause, -ENOMEM, "out of memory");
    if (r < 0)
        return r;

    *out = crontab;
    crontab = NULL;
    return 0;
}

void crontab_free(struct crontab *crontab)
{
    if (!crontab)
        return;
    free(crontab->entries);
    free(crontab->variables);
    free(crontab->zones);
    free(crontab->warnings);
    free(crontab->strings);
    free(crontab);
}

const char *crontab_variable(const struct crontab *crontab, const struct crontab_entry *entry,
                             const char *name)
{
    const size_t size = strlen(name);

    for (size_t i = entry->variable_count; i-- > 0;)
        if (strncmp(crontab->variables[i], name, size) == 0 && crontab->variables[i][size] == '=')
            return crontab->variables[i] + size + 1;
    return NULL;
}
