#include "history/backlog.h"

#include <sys/mman.h>

#define CHUNK_BYTES (64 * KIB)
/* The rest is dealt out in shares, so that one looper's flood leaves no gaps in the others. */
#define CROWDED_BYTES (BACKLOG_MAX / 4 * 3)
#define SHARE_BYTES (256 * KIB)

void backlog_init(struct backlog *backlog, uint64_t seed)
{
    list_init(&backlog->chunks);
    backlog->bytes = backlog->missed = 0;
    totals_init(&backlog->crowded, seed);
}

size_t chunks_free(struct list *chunks)
{
    size_t bytes = 0;

    LIST_FOR_EACH_SAFE(chunk, chunks, struct chunk, link) {
        bytes += chunk->size;
        munmap(chunk, CHUNK_BYTES);
    }
    list_init(chunks);
    return bytes;
}

void backlog_deinit(struct backlog *backlog)
{
    chunks_free(&backlog->chunks);
    totals_clear(&backlog->crowded);
}

/* The largest entry is a fraction of a chunk. */
static bool append(struct backlog *backlog, const struct entry *entry, size_t size)
{
    struct chunk *last = CONTAINER_OF(backlog->chunks.prev, struct chunk, link);

    if (list_is_empty(&backlog->chunks) || sizeof(*last) + last->size + size > CHUNK_BYTES) {
        last = mmap(NULL, CHUNK_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (last == MAP_FAILED)
            return false;
        list_append(&backlog->chunks, &last->link);
    }
    entry_pack(entry, last->data + last->size);
    last->size += size;
    backlog->bytes += size;
    return true;
}

void backlog_add(struct backlog *backlog, const struct entry *entry)
{
    const size_t size = entry_packed_size(entry);

    if (list_is_empty(&backlog->crowded.all) && backlog->bytes < CROWDED_BYTES &&
        append(backlog, entry, size))
        return;

    struct total *total = total_obtain(&backlog->crowded, entry->of[COLUMN_LOOPER].text);
    if (total && !total->count && total->bytes < (int64_t)SHARE_BYTES &&
        backlog->bytes + size <= BACKLOG_MAX && append(backlog, entry, size)) {
        total->bytes += (int64_t)size;
        return;
    }
    backlog->missed++;
    if (total)
        total_add(total, entry);
}

void backlog_close_gaps(struct backlog *backlog)
{
    LIST_FOR_EACH_SAFE(total, &backlog->crowded.all, struct total, by_age) {
        const struct entry gap = total_as_gap(total);
        if (total->count ? append(backlog, &gap, entry_packed_size(&gap))
                         : backlog->bytes < CROWDED_BYTES)
            total_free(&backlog->crowded, total);
    }
}

void backlog_release(struct backlog *backlog, size_t bytes)
{
    backlog->bytes -= bytes;
    if (backlog->bytes < CROWDED_BYTES)
        backlog_close_gaps(backlog);
}
