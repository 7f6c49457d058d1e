#include "config/line.h"

#include "base/scan.h"
#include "base/utf8.h"

static struct span trim(struct span text)
{
    scan_while(&text, " \t");
    return scan_trim_end(text, " \t");
}

/* A lone CR ends a line too, or a file that has only those would be one long comment. */
static struct span take_text(struct span *text)
{
    const struct span line = scan_until(text, "\r\n");

    scan_char(text, '\r');
    scan_char(text, '\n');
    return trim(utf8_skip_bom(line));
}

/* Whether nothing follows but a comment, which needs a blank before it. */
static bool is_line_end(struct span text)
{
    const struct span blanks = scan_while(&text, " \t");

    return !text.size || (blanks.size && scan_sees(text, "#;"));
}

static const char *check_text(struct span text)
{
    if (utf8_valid_size(text) < text.size || memchr(text.data, '\0', text.size))
        return "this is not UTF-8 text; save the file as UTF-8";
    if (memmem(text.data, text.size, "\xc2\xa0", 2))
        return "the line has a no-break space (U+00A0); type a plain one";
    for (size_t i = 0; i < text.size; i++)
        if (((unsigned char)text.data[i] < ' ' && text.data[i] != '\t') || text.data[i] == 0x7f)
            return "the line has a control character";
    return NULL;
}

/* Finds the @closer that only a comment follows, as names and values may hold one themselves.
 * Returns what lies between it and the first byte of @text, or an absent span. */
static struct span enclosed(struct span text, char closer)
{
    for (size_t i = 1; i < text.size; i++)
        if (text.data[i] == closer && is_line_end(span_skip(text, i + 1)))
            return (struct span){ text.data + 1, i - 1 };
    return (struct span){ 0 };
}

static struct span before_comment(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (scan_is_one_of(text.data[i], "#;") &&
            (i == 0 || scan_is_one_of(text.data[i - 1], " \t")))
            return trim((struct span){ text.data, i });
    return text;
}

static const char *read_section(struct span text, struct config_line *line)
{
    struct span inside = enclosed(text, ']');
    if (!inside.data)
        return "a section's line must end with ']'";
    line->kind = CONFIG_LINE_SECTION;
    line->word = scan_field(&inside, " \t");
    line->rest = trim(inside);
    return NULL;
}

static const char *read_setting(struct span text, struct config_line *line)
{
    line->kind = CONFIG_LINE_SETTING;
    line->word = trim(span_split(&text, '='));
    if (!text.data || !line->word.size)
        return "expected 'key = value', a [section] or a # comment";

    text = trim(text);
    bool quoted = scan_sees(text, "\"'");
    line->rest = quoted ? enclosed(text, text.data[0]) : before_comment(text);
    return line->rest.data ? NULL : "a value that starts with a quote must end with it";
}

const char *config_line_take(struct span *text, struct config_line *line)
{
    struct span taken = take_text(text);

    *line = (struct config_line){ .kind = CONFIG_LINE_BLANK };
    if (!taken.size || scan_sees(taken, "#;"))
        return NULL;
    const char *problem = check_text(taken);
    if (problem)
        return problem;
    return taken.data[0] == '[' ? read_section(taken, line) : read_setting(taken, line);
}
