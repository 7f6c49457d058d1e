#include "mqctl/print/table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "mqctl/text/escape.h"

#define GAP 2

struct column {
    struct span heading;
    size_t width; /* 0 if it is left out */
    bool right;
};

void table_span(struct table *table, enum style style, struct span text)
{
    buffer_append(&table->cells, (struct span){ &(char){ (char)style }, 1 });
    escape_append(&table->cells, text);
    buffer_append(&table->cells, SPAN("\0"));
}

void table_styled(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    CLEANUP(freep) char *text = must_format(format, arguments);
    va_end(arguments);
    table_span(table, style, span_of(text));
}

void table_text(struct table *table, const char *text)
{
    table_span(table, STYLE_PLAIN, span_of(text));
}

void table_number(struct table *table, int64_t number)
{
    table_styled(table, number ? STYLE_PLAIN : STYLE_DIM, "%" PRId64, number);
}

static struct span take_cell(struct span *cells, enum style *style)
{
    struct span text = { cells->data + 1, strlen(cells->data + 1) };

    *style = (enum style)cells->data[0];
    *cells = span_skip(*cells, text.size + 2);
    return text;
}

static size_t lay_out(const struct table *table, struct column *columns)
{
    size_t count = 0;
    enum style style;

    for (struct span rest = span_of(table->headings); rest.data; count++) {
        struct span heading = span_split(&rest, '|');
        bool right = span_starts_with(heading, SPAN(">"));
        columns[count] = (struct column){ .heading = span_skip(heading, right), .right = right };
    }
    for (struct span cells = must_span(&table->cells); cells.size;) {
        for (struct column *column = columns; column < columns + count; column++) {
            size_t width = escape_width(take_cell(&cells, &style));
            if (width)
                column->width = MAX(column->width, MAX(width, column->heading.size));
        }
    }
    return count;
}

/* Spaces are @owed until text follows them, so that no line ends in any. */
static void write_cell(const struct table_sink *sink, const struct column *column, enum style style,
                       struct span text, size_t *owed)
{
    if (column->width == 0)
        return;
    size_t padding = column->width - escape_width(text);
    *owed += column->right ? padding : 0;
    if (text.size) {
        sink->put(sink->context, *owed, style, text);
        *owed = 0;
    }
    *owed += (column->right ? 0 : padding) + GAP;
}

void table_write(struct table *table, const struct table_sink *sink)
{
    struct column columns[TABLE_COLUMNS_MAX];
    size_t count = lay_out(table, columns), owed = 0;

    if (!table_is_empty(table) && table->headings[strspn(table->headings, "|>")]) {
        for (size_t i = 0; i < count; i++)
            write_cell(sink, &columns[i], STYLE_BOLD, columns[i].heading, &owed);
        sink->end_line(sink->context);
    }
    for (struct span cells = buffer_span(&table->cells); cells.size;
         sink->end_line(sink->context)) {
        owed = 0;
        for (size_t i = 0; i < count; i++) {
            enum style style;
            struct span text = take_cell(&cells, &style);
            write_cell(sink, &columns[i], style, text, &owed);
        }
    }
    buffer_deinit(&table->cells);
}

static void print_text(UNUSED void *context, size_t spaces, enum style style, struct span text)
{
    printf("%*s", (int)spaces, "");
    output_styled(style, text);
}

static void print_line_end(UNUSED void *context)
{
    putchar('\n');
}

void table_print(struct table *table)
{
    table_write(table, &(struct table_sink){ print_text, .end_line = print_line_end });
}
