/* Aligned tables on standard output. Cells are escaped, and a column with no text is left out. */
#pragma once
#include <stdint.h>

#include "mqctl/print/output.h"

#define TABLE_COLUMNS_MAX 16

/* Set `headings`, leave the rest zero, add the cells row by row, and call table_print(). */
struct table {
    /* Separated by '|'; a '>' before one aligns its column to the right. If all are empty, there
     * is no line of headings. */
    const char *headings;
    struct buffer cells; /* each is its style in a byte, its text and a NUL */
};

void table_span(struct table *table, enum style style, struct span text);
void table_styled(struct table *table, enum style style, const char *format, ...) PRINTF(3, 4);
void table_text(struct table *table, const char *text);
void table_number(struct table *table, int64_t number);

static inline bool table_is_empty(const struct table *table)
{
    return buffer_size(&table->cells) == 0;
}

/* Where a table goes, if not to standard output. */
struct table_sink {
    void (*put)(void *context, size_t spaces_before, enum style style, struct span text);
    void (*end_line)(void *context);
    void *context;
};

/* These write nothing if there are no rows, and release the cells. */
void table_write(struct table *table, const struct table_sink *sink);
void table_print(struct table *table);
