/* The index by `msg` and `key`. SQLite's own would cost several times what the entries do.
 *
 * A row of the table `lookup` says in which 64ths of a block, its *cells*, the entries with some
 * hash lie. Its id is the block's *segment*, that hash, and the block's place in the segment. So a
 * query has to look into each segment, but a commit writes to few pages, however many entries there
 * are and however scattered their keys. A row may outlast its entries. */
#pragma once
#include "history/archive.h"

#define CELL_ENTRIES (BLOCK_ENTRIES / 64)
#define SEGMENT_BLOCKS 64 /* so that a set of them is a uint64_t */

uint32_t lookup_hash_msg(int64_t msg);
/* The looper's gaps are under the empty key. */
uint32_t lookup_hash_key(struct span looper, struct span key);

/* Notes an entry, for lookup_flush() to write. */
void lookup_add(struct archive *archive, int64_t number, const struct entry *entry);
int lookup_flush(struct archive *archive);
/* Follows the end of @block. */
int lookup_prune(struct archive *archive, int64_t block);
/* Adds to @cells, which has a set for each block of @segment, those that may have @hash. */
int lookup_find(struct archive *archive, int64_t segment, uint32_t hash,
                uint64_t cells[static SEGMENT_BLOCKS]);
