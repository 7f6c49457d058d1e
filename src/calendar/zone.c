#include "calendar/zone.h"

#include <errno.h>

#include "base/scan.h"
#include "calendar/date.h"
#include "calendar/posix-tz.h"

#define MAGIC SPAN("TZif")
#define HEADER_SIZE 44
#define TYPE_SIZE 6
#define OFFSET_MAX (26 * SECONDS_PER_HOUR)
/* The first year whose changes may bear on 1970. */
#define FIRST_YEAR 1969

/* The parts of a file that bear on offsets. Each change has a time, and the index of a type. */
struct table {
    const char *times, *indexes, *types;
    size_t time_size, count, type_count;
    bool has_leap_seconds;
};

/* Makes room for @listed changes, and those of a closing rule. */
static struct zone *zone_new(size_t listed, int64_t offset)
{
    const size_t room = 2 + listed + 2 * (DATE_END_YEAR - FIRST_YEAR + 1);
    struct zone *zone = malloc(sizeof(*zone) + room * sizeof(zone->periods[0]));

    if (zone) {
        zone->count = 1;
        zone->periods[0] = (struct zone_period){ -SECONDS_PER_DAY, offset };
    }
    return zone;
}

/* Sets the offset from @time on. That may undo a change: summer time that lasts all year is
 * written as ending when the next begins. */
static void add_change(struct zone *zone, int64_t time, int64_t offset)
{
    if (time >= DATE_END_SECONDS)
        return;
    while (zone->count > 1 && zone->periods[zone->count - 1].start >= time)
        zone->count--;
    if (time <= zone->periods[0].start)
        zone->periods[0].offset = offset;
    else if (zone->periods[zone->count - 1].offset != offset)
        zone->periods[zone->count++] = (struct zone_period){ time, offset };
}

/* Writes out the changes that @tz makes after the time @after. */
static void add_yearly_changes(struct zone *zone, const struct posix_tz *tz, int64_t after)
{
    for (int year = FIRST_YEAR; tz->has_summer && year <= DATE_END_YEAR; year++) {
        const struct zone_period changes[] = {
            { posix_tz_instant(&tz->start, year, tz->standard_offset), tz->summer_offset },
            { posix_tz_instant(&tz->end, year, tz->summer_offset), tz->standard_offset },
        };
        const bool ends_first = changes[1].start < changes[0].start;

        for (int i = 0; i < 2; i++)
            if (changes[i ^ ends_first].start > after)
                add_change(zone, changes[i ^ ends_first].start, changes[i ^ ends_first].offset);
    }
}

static struct zone *zone_finish(struct zone *zone)
{
    zone->periods[zone->count] = (struct zone_period){ .start = DATE_END_SECONDS };

    struct zone *fitted =
        realloc(zone, sizeof(*zone) + (zone->count + 1) * sizeof(zone->periods[0]));
    return fitted ? fitted : zone;
}

int zone_parse_posix(struct zone **out, struct span text)
{
    struct posix_tz tz;

    if (!posix_tz_parse(&tz, text))
        return -EINVAL;
    struct zone *zone = zone_new(0, tz.standard_offset);
    if (!zone)
        return -ENOMEM;
    add_yearly_changes(zone, &tz, INT64_MIN);
    *out = zone_finish(zone);
    return 0;
}

/* Reads item @index of an array of signed big-endian numbers. */
static int64_t number_at(const char *array, size_t index, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)array + index * size;
    uint64_t number = bytes[0] & 0x80 ? UINT64_MAX : 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return (int64_t)number;
}

/* Takes a header and its data. Returns false if they are not all there. */
static bool scan_table(struct span *bytes, size_t time_size, struct table *table)
{
    enum {
        UT_FLAGS,
        STANDARD_FLAGS,
        LEAPS,
        CHANGES,
        TYPES,
        CHARS,
        COUNTS
    };
    const size_t item_sizes[COUNTS] = { 1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1 };
    uint32_t counts[COUNTS];
    uint64_t size = HEADER_SIZE;

    if (bytes->size < HEADER_SIZE || !span_starts_with(*bytes, MAGIC))
        return false;
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = (uint32_t)number_at(bytes->data + HEADER_SIZE - sizeof(counts), i, 4);
        size += (uint64_t)counts[i] * item_sizes[i];
    }
    if (size > bytes->size)
        return false;

    table->time_size = time_size;
    table->count = counts[CHANGES];
    table->type_count = counts[TYPES];
    table->has_leap_seconds = counts[LEAPS] > 0;
    table->times = bytes->data + HEADER_SIZE;
    table->indexes = table->times + table->count * time_size;
    table->types = table->indexes + table->count;
    *bytes = span_skip(*bytes, (size_t)size);
    return true;
}

static int64_t time_of(const struct table *table, size_t change)
{
    return number_at(table->times, change, table->time_size);
}

static size_t type_of(const struct table *table, size_t change)
{
    return (unsigned char)table->indexes[change];
}

static int64_t offset_of(const struct table *table, size_t type)
{
    return number_at(table->types + type * TYPE_SIZE, 0, 4);
}

static bool is_sound(const struct table *table)
{
    for (size_t i = 0; i < table->type_count; i++)
        if (llabs(offset_of(table, i)) > OFFSET_MAX)
            return false;
    for (size_t i = 0; i < table->count; i++)
        if (type_of(table, i) >= table->type_count ||
            (i > 0 && time_of(table, i) <= time_of(table, i - 1)))
            return false;
    return table->type_count > 0;
}

/* From version 2 on, a second table with longer times follows the first, and then a line with the
 * closing rule, which may be empty. */
static bool scan_file(struct span bytes, struct table *table, struct span *closing)
{
    const char *version = bytes.data + MAGIC.size;

    if (!scan_table(&bytes, 4, table))
        return false;
    if (*version == '\0')
        return true;
    if (!scan_table(&bytes, 8, table) || !scan_char(&bytes, '\n'))
        return false;
    *closing = scan_until(&bytes, "\n");
    return bytes.size > 0;
}

int zone_parse(struct zone **out, struct span bytes, char cause[static CAUSE_MAX])
{
    struct span closing = { 0 };
    struct posix_tz tz = { 0 };
    struct table table;

    if (!span_starts_with(bytes, MAGIC))
        return cause_set(cause, -EINVAL, "is not a time zone");
    if (!scan_file(bytes, &table, &closing) || !is_sound(&table) ||
        (closing.size && !posix_tz_parse(&tz, closing)))
        return cause_set(cause, -EINVAL, "is a damaged zone file");
    if (table.has_leap_seconds)
        return cause_set(cause, -EINVAL,
                         "counts leap seconds, which Unix time does not; use the zone of that name "
                         "outside right/");

    const bool only_closing = closing.size && table.count == 0;
    struct zone *zone =
        zone_new(table.count, only_closing ? tz.standard_offset : offset_of(&table, 0));
    if (!zone)
        return cause_set(cause, -ENOMEM, "does not fit in memory");
    for (size_t i = 0; i < table.count; i++)
        add_change(zone, time_of(&table, i), offset_of(&table, type_of(&table, i)));
    add_yearly_changes(zone, &tz, table.count ? time_of(&table, table.count - 1) : INT64_MIN);
    *out = zone_finish(zone);
    return 0;
}

bool zone_equal(const struct zone *a, const struct zone *b)
{
    return a->count == b->count &&
           memcmp(a->periods, b->periods, a->count * sizeof(a->periods[0])) == 0;
}

const struct zone_period *zone_period_at(const struct zone *zone, int64_t time)
{
    const struct zone_period *period = zone->periods;

    for (size_t count = zone->count; count > 1; count -= count / 2)
        if (period[count / 2].start <= time)
            period += count / 2;
    return period;
}
