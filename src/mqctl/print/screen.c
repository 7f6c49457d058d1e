#include "mqctl/print/screen.h"

#include <curses.h>
#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/utf8.h"
#include "mqctl/text/escape.h"
#include "mqctl/text/words.h"

#define HEADER_LINES 4
#define STATE_WIDTH 10
#define KEY_ESCAPE 27
#define ESCAPE_PATIENCE_MS 50
#define NAME_WIDTH_MIN 8
#define SPARK_WIDTH_MIN 7
#define PAIR_SPARK (STYLE_BAD + 1)

/* On a narrow screen, the last go first. */
static const struct column {
    const char *heading;
    enum style style; /* when it is not 0 */
} columns[FIGURE_END] = {
    [FIGURE_POST_RATE] = { "IN/s", STYLE_PLAIN },
    [FIGURE_DELIVERY_RATE] = { "OUT/s", STYLE_PLAIN },
    [FIGURE_BACKLOG] = { "BACKLOG", STYLE_PLAIN },
    [FIGURE_AGE] = { "AGE", STYLE_PLAIN },
    [FIGURE_LEASED] = { "LEASED", STYLE_PLAIN },
    [FIGURE_DEAD] = { "DEAD", STYLE_BAD },
    [FIGURE_BARRIERS] = { "BARR", STYLE_WARNING },
    [FIGURE_SUBSCRIBERS] = { "SUBS", STYLE_PLAIN },
};

static const struct order {
    const char *name;
    enum figure figure; /* largest first; FIGURE_END for none */
} orders[] = {
    { "name", FIGURE_END },  { "rate", FIGURE_POST_RATE }, { "backlog", FIGURE_BACKLOG },
    { "dead", FIGURE_DEAD }, { "age", FIGURE_AGE },
};

struct layout {
    int name_width, sparks, spark_width;
    size_t figures;
};

static SCREEN *terminal;
static bool coloured, unicode;

static void screen_close(void)
{
    endwin();
    delscreen(terminal);
}

void screen_open(void)
{
    setlocale(LC_CTYPE, "");
    unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    terminal = newterm(NULL, must(fdopen(STDOUT_FILENO, "w")), stdin);
    if (!terminal)
        die(STATUS_USAGE, "top does not know this terminal; check $TERM, or use 'mqctl list'");
    atexit(screen_close);
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_PATIENCE_MS);
    curs_set(0);
    coloured =
        output_has_colour() && has_colors() && start_color() == OK && use_default_colors() == OK;
    init_pair(STYLE_GOOD, COLOR_GREEN, -1);
    init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
    init_pair(STYLE_BAD, COLOR_RED, -1);
    init_pair(PAIR_SPARK, COLOR_CYAN, -1);
}

static void use_style(int style)
{
    attr_t attributes = style == STYLE_BOLD ? A_BOLD : style == STYLE_DIM ? A_DIM : A_NORMAL;
    attr_set(attributes, (short)(coloured && style > STYLE_DIM ? style : 0), NULL);
}

/* Writes @text, escaped, in up to @width columns, and never past the end of the line. */
static void put_clipped(const char *text, int width)
{
    CLEANUP(buffer_deinit) struct buffer escaped = { 0 };

    escape_append(&escaped, span_of(text));
    width = MIN(width, COLS - 1 - getcurx(stdscr));
    for (struct span rest = must_span(&escaped); rest.size;) {
        struct span character = { rest.data, utf8_char_size(rest) };
        rest = span_skip(rest, character.size);
        if (!unicode && character.size > 1)
            character = SPAN("?");
        width -= (int)escape_width(character);
        if (width < 0)
            return;
        addnstr(character.data, (int)character.size);
    }
}

PRINTF(1, 2) static void put(const char *format, ...)
{
    va_list arguments;
    char text[512];

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    put_clipped(text, COLS);
}

static int figure_width(size_t figure)
{
    return MAX((int)strlen(columns[figure].heading), 5) + 1;
}

static struct layout lay_out(const struct board *board)
{
    struct layout layout = { .name_width = NAME_WIDTH_MIN };

    for (size_t i = 0; i < board->loopers.count; i++)
        layout.name_width =
            MAX(layout.name_width, MIN((int)escape_width(span_of(board->rows[i].name)), COLS / 5));
    int left = COLS - 1 - layout.name_width - STATE_WIDTH;
    while (layout.figures < FIGURE_END && left >= figure_width(layout.figures))
        left -= figure_width(layout.figures++);
    layout.sparks = MIN(MAX(left, 0) / (SPARK_WIDTH_MIN + 1), 2);
    if (layout.sparks)
        layout.spark_width = MIN(left / layout.sparks - 1, BOARD_HISTORY);
    return layout;
}

/* Each line has its own scale, from 0 to the most that it shows. */
static void put_sparkline(const double *history, size_t samples, int width)
{
    static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    double most = 0;

    for (int age = 0; age < width; age++)
        most = MAX(most, history[BOARD_HISTORY - 1 - age]);
    put(" ");
    for (int age = width - 1; age >= 0; age--) {
        double value = history[BOARD_HISTORY - 1 - age];
        size_t level = value > 0 ? 1 + (size_t)(value / most * 6 + 0.5) : 0;
        use_style(level ? PAIR_SPARK : STYLE_DIM);
        if ((size_t)age >= samples)
            put(" ");
        else if (unicode)
            put("%s", blocks[level]);
        else
            put("%c", "_.-:=+*#"[level]);
    }
}

/* An age is cut to its largest unit. */
static struct words figure_words(size_t figure, double value)
{
    struct words words = figure == FIGURE_AGE && value >= 1
                             ? words_duration((int64_t)value * 1000)
                             : words_compact(figure == FIGURE_AGE ? 0 : value);

    words.text[strcspn(words.text, " ")] = '\0';
    return words;
}

static void draw_row(const struct layout *layout, const struct board_row *row, bool at_cursor)
{
    attr_set(at_cursor ? A_BOLD | A_REVERSE : A_BOLD, 0, NULL);
    put_clipped(row->name, layout->name_width);
    put("%*s", layout->name_width - getcurx(stdscr), "");
    use_style((int)row->style);
    put(" %-*s", STATE_WIDTH - 1, row->state);
    for (size_t i = 0; i < layout->figures; i++) {
        use_style(row->figures[i] > 0 ? (int)columns[i].style : STYLE_DIM);
        put("%*s", figure_width(i), figure_words(i, row->figures[i]).text);
    }
    for (int i = 0; i < layout->sparks; i++)
        put_sparkline(i ? row->backlog : row->traffic, row->samples, layout->spark_width);
}

static void draw_summary(const struct screen *screen, const struct board *board)
{
    const double *totals = board->totals;

    use_style(STYLE_BOLD);
    put("mqd %s", board->version);
    use_style(STYLE_PLAIN);
    put("  up %s, %s, %s  ", words_duration(board->uptime_ms / 1000 * 1000).text,
        words_count(board->clients, "client", "clients").text, words_size(board->rss).text);
    use_style(STYLE_DIM);
    put("%s", screen->path);
    if (move(1, 0) == ERR)
        return;
    use_style(screen->trouble ? STYLE_BAD : STYLE_PLAIN);
    if (screen->trouble)
        put("%s", screen->trouble);
    else
        put("%s: %s in and %s out a second, %s in the backlog",
            words_count((int64_t)board->loopers.count, "looper", "loopers").text,
            words_compact(totals[FIGURE_POST_RATE]).text,
            words_compact(totals[FIGURE_DELIVERY_RATE]).text,
            words_compact(totals[FIGURE_BACKLOG]).text);

    use_style(STYLE_WARNING);
    if (buffer_size(&board->unstaffed) && move(2, 0) == OK)
        put("No worker for %.*s", SPAN_ARGS(must_span(&board->unstaffed)));
}

static void draw_headings(const struct layout *layout)
{
    attr_set(A_REVERSE, 0, NULL);
    put("%-*s %-*s", layout->name_width, "LOOPER", STATE_WIDTH - 1, "STATE");
    for (size_t i = 0; i < layout->figures; i++)
        put("%*s", figure_width(i), columns[i].heading);
    for (int i = 0; i < layout->sparks; i++)
        put(" %*s", layout->spark_width, i ? "BACKLOG" : "OUT/s");
    chgat(-1, A_REVERSE, 0, NULL);
}

static int compare_rows(const void *a, const void *b, void *order)
{
    const struct board_row *left = *(struct board_row *const *)a;
    const struct board_row *right = *(struct board_row *const *)b;
    enum figure figure = orders[*(const size_t *)order].figure;

    if (figure != FIGURE_END && left->figures[figure] != right->figures[figure])
        return left->figures[figure] < right->figures[figure] ? 1 : -1;
    return strcmp(left->name, right->name);
}

static int rows_on_screen(void)
{
    return MAX(LINES - HEADER_LINES - 1, 0);
}

/* Goes to the last line, if there is room for one. */
static bool begin_footer(void)
{
    use_style(STYLE_DIM);
    return LINES > HEADER_LINES && move(LINES - 1, 0) == OK;
}

static void draw_loopers(struct screen *screen, const struct board *board)
{
    CLEANUP(freep)
    struct board_row **sorted = must(calloc(board->loopers.count + 1, sizeof(*sorted)));
    struct layout layout = lay_out(board);
    int count = (int)board->loopers.count, shown = MIN(count, rows_on_screen());

    for (int i = 0; i < count; i++)
        sorted[i] = &board->rows[i];
    qsort_r(sorted, board->loopers.count, sizeof(*sorted), compare_rows, &screen->order);
    screen->cursor = MAX(MIN(screen->cursor, count - 1), 0);
    screen->first_row = MIN(MAX(screen->first_row, screen->cursor - shown + 1), screen->cursor);
    screen->first_row = MIN(screen->first_row, count - shown);
    snprintf(screen->looper, sizeof(screen->looper), "%s",
             count ? sorted[screen->cursor]->name : "");

    if (move(HEADER_LINES - 1, 0) == OK)
        draw_headings(&layout);
    for (int i = 0; i < shown; i++) {
        move(HEADER_LINES + i, 0);
        draw_row(&layout, sorted[screen->first_row + i], screen->first_row + i == screen->cursor);
    }
    if (!begin_footer())
        return;
    put("q quit   Enter open   s sort (by %s)", orders[screen->order].name);
    if (shown < count)
        put("   arrows scroll (%d-%d of %d)", screen->first_row + 1, screen->first_row + shown,
            count);
}

/* @line counts from the first that is on the screen. */
static void put_cell(void *line, size_t spaces, enum style style, struct span text)
{
    if (*(int *)line < 0 || *(int *)line >= rows_on_screen())
        return;
    if (getcury(stdscr) != HEADER_LINES + *(int *)line)
        move(HEADER_LINES + *(int *)line, 0);
    use_style((int)style);
    put("%*s%.*s", (int)spaces, "", SPAN_ARGS(text));
}

static void count_line(void *line)
{
    ++*(int *)line;
}

static void draw_closeup(struct screen *screen, const struct closeup *closeup)
{
    int lines = rows_on_screen(); /* written below the screen, they are only counted */

    closeup_write(closeup, &(struct table_sink){ put_cell, count_line, &lines });
    lines -= rows_on_screen();
    screen->first_line = MAX(MIN(screen->first_line, lines - rows_on_screen()), 0);

    if (move(HEADER_LINES - 1, 0) == OK) {
        attr_set(A_REVERSE, 0, NULL);
        put("%s", screen->looper);
        chgat(-1, A_REVERSE, 0, NULL);
    }
    closeup_write(closeup,
                  &(struct table_sink){ put_cell, count_line, &(int){ -screen->first_line } });
    if (begin_footer())
        put("q quit   Esc back%s", lines > rows_on_screen() ? "   arrows scroll" : "");
}

void screen_draw(struct screen *screen, const struct board *board, const struct closeup *closeup)
{
    erase();
    draw_summary(screen, board);
    if (screen->opened)
        draw_closeup(screen, closeup);
    else
        draw_loopers(screen, board);
    refresh();
}

enum key_effect screen_read_key(struct screen *screen)
{
    int *position = screen->opened ? &screen->first_line : &screen->cursor;
    const int key = getch();

    switch (key) {
    case ERR:
        return KEY_EFFECT_NONE;
    case 'q':
    case 'Q':
        return KEY_EFFECT_QUIT;
    case '\n':
    case KEY_ENTER:
        screen->opened = !screen->opened && *screen->looper;
        screen->first_line = 0;
        return KEY_EFFECT_NEW_VIEW;
    case KEY_ESCAPE:
    case KEY_LEFT:
        screen->opened = false;
        return KEY_EFFECT_NEW_VIEW;
    case 's':
        screen->order = (screen->order + 1) % ARRAY_LEN(orders);
        break;
    case KEY_DOWN:
    case 'j':
        ++*position;
        break;
    case KEY_UP:
    case 'k':
        --*position;
        break;
    case KEY_NPAGE:
    case KEY_PPAGE:
        *position += key == KEY_NPAGE ? rows_on_screen() : -rows_on_screen();
        break;
    case KEY_HOME:
        *position = 0;
        break;
    case 'L' & 0x1f:
        clearok(curscr, TRUE);
        break;
    default:
        break;
    }
    return KEY_EFFECT_REDRAW;
}
