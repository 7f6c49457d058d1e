/* The file that holds a handover:
 *
 *     mqd handover VERSION OFFSET\n    OFFSET is where the document starts
 *     blocks of records                each behind its size, in 8 bytes, little-endian
 *     \nDOCUMENT\n                     JSON, on one line
 *
 * Records have the fields of store/pack.h, in the order of their description. In the document, a
 * number stands for raw bytes or a raw list of that size, and a string of digits for an integer
 * that a double cannot hold. Either side has only a block in memory at a time. */
#pragma once
#include "core/handover.h"
#include "daemon/os/supervisor.h"
#include "store/pack.h"

#define FILE_DEPTH_MAX 8

struct cJSON;

struct handover_file {
    struct handover h;
    int fd;
    struct supervisor *supervisor; /* whose watchdog is fed meanwhile; may be NULL */
    /* Readies a descriptor that was read, and returns it or a negative errno. */
    int (*adopt)(int fd);

    off_t offset, records_end;
    struct packer block, record;
    struct unpacker in;        /* what is left of `block` */
    struct buffer descriptors; /* the ints that were written */

    /* The lists that are open. The first stands for the document itself. */
    struct level {
        const char *name;
        struct cJSON *list, *item;
        int64_t count; /* of a raw one: the items written, or left to read */
    } levels[FILE_DEPTH_MAX];
    unsigned depth, raw_depth; /* the second counts a raw list and those within it */
};

/* Both take @fd, and leave their errors in file->h. handover_file_close() follows either way. */
void handover_file_create(struct handover_file *file, int fd);
void handover_file_open(struct handover_file *file, int fd);
/* Completes a file that is written, or checks that all was read. Returns 0 or the first error. */
int handover_file_finish(struct handover_file *file);
/* Says whether the descriptors that were written, and its own, are to stay open over exec. */
void handover_file_bequeath(const struct handover_file *file, bool inherited);
void handover_file_close(struct handover_file *file);
