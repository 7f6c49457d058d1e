#include "history/entry.h"

#include <assert.h>

#include "base/hash.h"

#define COLUMN_INFO(name, column, field, type) [COLUMN_##name] = { field, TYPE_##type },

static_assert(COLUMNS <= 32, "a set of columns is a uint32_t");

const struct column_info columns[COLUMNS] = { COLUMN_ROWS(COLUMN_INFO) };

size_t entry_packed_size(const struct entry *entry)
{
    size_t size = sizeof(entry->given);

    for (uint32_t rest = entry->given; rest;) {
        const enum column column = columns_take(&rest);
        size += columns[column].type == TYPE_INTEGER
                    ? sizeof(int64_t)
                    : sizeof(uint16_t) + entry->of[column].text.size;
    }
    return size;
}

void entry_pack(const struct entry *entry, char *to)
{
    to = mempcpy(to, &entry->given, sizeof(entry->given));
    for (uint32_t rest = entry->given; rest;) {
        const enum column column = columns_take(&rest);
        const union cell *cell = &entry->of[column];

        if (columns[column].type == TYPE_INTEGER) {
            to = mempcpy(to, &cell->number, sizeof(cell->number));
        } else {
            const uint16_t size = (uint16_t)cell->text.size;
            to = span_copy(mempcpy(to, &size, sizeof(size)), cell->text);
        }
    }
}

static void take(void *out, size_t size, struct span *packed)
{
    memcpy(out, packed->data, size);
    *packed = span_skip(*packed, size);
}

void entry_unpack(struct entry *entry, struct span *packed)
{
    take(&entry->given, sizeof(entry->given), packed);
    for (uint32_t rest = entry->given; rest;) {
        const enum column column = columns_take(&rest);
        union cell *cell = &entry->of[column];
        uint16_t size;

        if (columns[column].type == TYPE_INTEGER) {
            take(&cell->number, sizeof(cell->number), packed);
        } else {
            take(&size, sizeof(size), packed);
            cell->text = (struct span){ packed->data, size };
            *packed = span_skip(*packed, size);
        }
    }
}

int32_t entry_checksum(const struct entry *entry)
{
    uint64_t sum = 0;

    for (enum column column = COLUMN_OTHER; column < COLUMNS; column++)
        if (entry_has(entry, column))
            sum = hash_bytes(entry->of[column].text, sum);
    return (int32_t)(sum & INT32_MAX);
}
