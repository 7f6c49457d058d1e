#include "daemon/upgrade/file.h"

#include <cjson/cJSON.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/record.h"

#define MAGIC "mqd handover "
#define HEADER_SIZE 32
#define BLOCK_BYTES (256 * KIB)
/* cJSON prints 15 digits, and takes those for exact if they are nearly so. */
#define EXACT_MAX INT64_C(999999999999999)

static struct handover_file *file_of(struct handover *h)
{
    return CONTAINER_OF(h, struct handover_file, h);
}

/* Reads or writes all of @size bytes at the file's offset. */
static bool transfer(struct handover_file *file, const void *bytes, size_t size)
{
    for (char *at = (char *)bytes; size && !file->h.error;) {
        const ssize_t done = file->h.reading ? pread(file->fd, at, size, file->offset)
                                             : pwrite(file->fd, at, size, file->offset);
        if (!handover_try(&file->h, done < 0 ? -errno : done ? 0 : -EINVAL))
            break;
        at += done;
        size -= (size_t)done;
        file->offset += done;
    }
    if (file->supervisor)
        supervisor_feed(file->supervisor);
    return !file->h.error;
}

static void write_block(struct handover_file *file)
{
    const struct span block = buffer_span(&file->block.bytes);
    const uint64_t size = htole64(block.size);

    if (handover_try(&file->h, file->block.bytes.failed ? -ENOMEM : 0) && block.size &&
        transfer(file, &size, sizeof(size)))
        transfer(file, block.data, block.size);
    buffer_truncate(&file->block.bytes, 0);
}

/* Reads the next @size bytes, which must lie before @end. */
static struct span read_bytes(struct handover_file *file, uint64_t size, off_t end)
{
    if (!handover_expect(&file->h, file->offset <= end && size <= (uint64_t)(end - file->offset)))
        return SPAN("");
    char *room = buffer_reserve(&file->block.bytes, (size_t)size);
    return handover_made(&file->h, room) && transfer(file, room, (size_t)size)
               ? (struct span){ room, (size_t)size }
               : SPAN("");
}

static COLD void read_block(struct handover_file *file)
{
    uint64_t size = 0;

    transfer(file, &size, sizeof(size));
    file->in.rest = read_bytes(file, le64toh(size), file->records_end);
}

static struct unpacker *stream(struct handover_file *file)
{
    if (file->in.rest.size == 0)
        read_block(file);
    return &file->in;
}

static int64_t raw_number(struct handover_file *file, int64_t value)
{
    if (!file->h.reading) {
        pack_int(&file->block, value);
        return value;
    }
    value = unpack_int(stream(file));
    return handover_try(&file->h, file->in.error) ? value : 0;
}

/* A reader passes only the size of @bytes. */
static struct span raw_bytes(struct handover_file *file, struct span bytes)
{
    if (!file->h.reading) {
        buffer_append(&file->block.bytes, bytes);
        return bytes;
    }
    if (bytes.size == 0)
        return SPAN("");
    bytes.data = stream(file)->rest.data;
    if (!handover_expect(&file->h, bytes.size <= file->in.rest.size))
        return (struct span){ 0 };
    file->in.rest = span_skip(file->in.rest, bytes.size);
    return bytes;
}

static cJSON *find(const struct handover_file *file, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(file->levels[file->depth].item, name);
}

/* Returns @value, or NULL if there was no memory for it. */
static cJSON *add(struct handover_file *file, cJSON *object, const char *name, cJSON *value)
{
    if (handover_made(&file->h, value))
        cJSON_AddItemToObjectCS(object, name, value);
    return value;
}

static int64_t parse_number(struct handover *h, const cJSON *json)
{
    char *end;

    if (cJSON_IsNumber(json) && json->valuedouble >= -EXACT_MAX && json->valuedouble <= EXACT_MAX)
        return (int64_t)json->valuedouble;
    if (!handover_expect(h, cJSON_IsString(json)))
        return 0;
    const int64_t value = strtoll(json->valuestring, &end, 10);
    return handover_expect(h, end != json->valuestring && !*end) ? value : 0;
}

static NOINLINE int64_t named_number(struct handover_file *file, const char *name, int64_t value,
                                     int64_t usual)
{
    char digits[24];

    if (file->h.reading) {
        const cJSON *json = find(file, name);
        return json ? parse_number(&file->h, json) : usual;
    }
    if (value != usual) {
        snprintf(digits, sizeof(digits), "%" PRId64, value);
        add(file, file->levels[file->depth].item, name,
            value < -EXACT_MAX || value > EXACT_MAX ? cJSON_CreateString(digits)
                                                    : cJSON_CreateRaw(digits));
    }
    return value;
}

static int64_t number(struct handover *h, const char *name, int64_t value, int64_t usual)
{
    struct handover_file *file = file_of(h);

    if (h->error)
        return h->reading ? usual : value;
    h->culprit = name;
    return file->raw_depth ? raw_number(file, value) : named_number(file, name, value, usual);
}

static struct span text(struct handover *h, const char *name, struct span value, bool raw)
{
    struct handover_file *file = file_of(h);
    const cJSON *json = h->reading && !file->raw_depth ? find(file, name) : NULL;

    if (json && cJSON_IsString(json))
        return span_of(json->valuestring);
    if (!h->reading && !h->error && !raw && !file->raw_depth && value.data &&
        !memchr(value.data, '\0', value.size)) {
        CLEANUP(freep) char *string = strndup(value.data, value.size);
        add(file, file->levels[file->depth].item, name, string ? cJSON_CreateString(string) : NULL);
        return value;
    }
    const int64_t size = number(h, name, value.data ? (int64_t)value.size : -1, -1);
    if (size < 0 || h->error)
        return h->reading ? (struct span){ 0 } : value;
    return raw_bytes(file, (struct span){ value.data, (size_t)size });
}

static void draft(struct handover *h, struct draft *value)
{
    struct handover_file *file = file_of(h);
    const uint64_t id = (uint64_t)number(h, "msg", h->reading ? 0 : (int64_t)value->id, 0);

    if (h->reading) {
        struct unpacker in = { .rest = text(h, "message", SPAN(""), true) };
        struct saved_message saved;
        handover_try(h, record_unpack_message(&in, id, &saved));
        *value = saved.draft;
        return;
    }
    buffer_truncate(&file->record.bytes, 0);
    record_pack_message(&file->record, value, 0);
    handover_try(h, file->record.bytes.failed ? -ENOMEM : 0);
    text(h, "message", buffer_span(&file->record.bytes), true);
}

static int descriptor(struct handover *h, const char *name, int fd)
{
    struct handover_file *file = file_of(h);

    HAND_USUALLY(h, name, fd, -1);
    if (fd < 0)
        return -1;
    if (h->reading) {
        fd = file->adopt(fd);
        return handover_try(h, fd) ? fd : -1;
    }
    buffer_append(&file->descriptors, (struct span){ (const char *)&fd, sizeof(fd) });
    handover_try(h, file->descriptors.failed ? -ENOMEM : 0);
    return fd;
}

static void open_list(struct handover *h, const char *name, bool raw)
{
    struct handover_file *file = file_of(h);
    struct level level = { .name = name };

    if (file->raw_depth) {
        file->raw_depth++;
        return;
    }
    if (h->reading && raw)
        level.count = number(h, name, 0, 0);
    else if (h->reading)
        level.list = find(file, name);
    if (handover_expect(h, file->depth + 1 < FILE_DEPTH_MAX && level.count >= 0 &&
                               (!level.list || cJSON_IsArray(level.list)))) {
        file->levels[++file->depth] = level;
        file->raw_depth = raw;
    }
}

/* The outermost raw list has its count in the document. In those within, each item is announced. */
static bool next_raw(struct handover_file *file, bool more)
{
    struct level *level = &file->levels[file->depth];

    if (file->raw_depth > 1)
        more = raw_number(file, more);
    else if (file->h.reading)
        more = level->count-- > 0;
    else
        level->count += more;
    if (more || --file->raw_depth)
        return more;
    file->depth--;
    if (!file->h.reading)
        number(&file->h, level->name, level->count, 0);
    return false;
}

static bool next_named(struct handover_file *file, bool more)
{
    struct level *level = &file->levels[file->depth];

    if (file->h.reading) {
        level->item = level->item ? level->item->next : level->list ? level->list->child : NULL;
        more = level->item;
    } else if (more) {
        if (!level->list)
            level->list = add(file, level[-1].item, level->name, cJSON_CreateArray());
        level->item = level->list ? cJSON_CreateObject() : NULL;
        if (handover_made(&file->h, level->item))
            cJSON_AddItemToArray(level->list, level->item);
    }
    file->depth -= !more;
    return more;
}

static bool next(struct handover *h, bool more)
{
    struct handover_file *file = file_of(h);

    if (buffer_size(&file->block.bytes) >= BLOCK_BYTES)
        write_block(file);
    return !h->error && (file->raw_depth ? next_raw(file, more) : next_named(file, more)) &&
           !h->error;
}

static const struct handover_medium medium = { number, text, open_list, next, draft, descriptor };

static int close_on_exec(int fd)
{
    return fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? -errno : fd;
}

static void init(struct handover_file *file, int fd, bool reading)
{
    *file = (struct handover_file){ .fd = fd, .adopt = close_on_exec };
    handover_init(&file->h, &medium, reading);
    file->h.culprit = "header";
}

void handover_file_create(struct handover_file *file, int fd)
{
    init(file, fd, false);
    file->offset = HEADER_SIZE;
    handover_made(&file->h, file->levels[0].item = cJSON_CreateObject());
}

void handover_file_open(struct handover_file *file, int fd)
{
    char header[HEADER_SIZE + 1] = "", *rest;
    struct stat status = { 0 };

    init(file, fd, true);
    if (!handover_try(&file->h, fstat(fd, &status) < 0 ? -errno : 0) ||
        !transfer(file, header, HEADER_SIZE) ||
        !handover_expect(&file->h, span_starts_with(span_of(header), SPAN(MAGIC))))
        return;
    file->h.version = (unsigned)strtoul(header + strlen(MAGIC), &rest, 10);
    file->offset = file->records_end = strtoll(rest, NULL, 10);
    if (!handover_try(&file->h, file->h.version > HANDOVER_VERSION ? -EPROTONOSUPPORT : 0) ||
        !handover_expect(&file->h, file->offset >= HEADER_SIZE))
        return;

    const struct span document =
        read_bytes(file, (uint64_t)(status.st_size - file->offset), status.st_size);
    file->levels[0].item = cJSON_ParseWithLength(document.data, document.size);
    handover_expect(&file->h, cJSON_IsObject(file->levels[0].item));
    file->offset = HEADER_SIZE;
}

int handover_file_finish(struct handover_file *file)
{
    struct handover *h = &file->h;
    char header[64];

    if (h->reading) {
        handover_expect(h, file->offset == file->records_end && file->in.rest.size == 0);
        return h->error;
    }
    write_block(file);
    snprintf(header, sizeof(header), MAGIC "%-4d%14jd\n", HANDOVER_VERSION, (intmax_t)file->offset);
    char *document = cJSON_PrintUnformatted(file->levels[0].item);
    if (handover_made(h, document) && transfer(file, "\n", 1) &&
        transfer(file, document, strlen(document)))
        transfer(file, "\n", 1);
    cJSON_free(document);
    file->offset = 0;
    transfer(file, header, HEADER_SIZE);
    return h->error;
}

void handover_file_bequeath(const struct handover_file *file, bool inherited)
{
    const int *fds = (const void *)file->descriptors.data;

    for (size_t i = 0; i < buffer_size(&file->descriptors) / sizeof(*fds); i++)
        fcntl(fds[i], F_SETFD, inherited ? 0 : FD_CLOEXEC);
    fcntl(file->fd, F_SETFD, inherited ? 0 : FD_CLOEXEC);
}

void handover_file_close(struct handover_file *file)
{
    cJSON_Delete(file->levels[0].item);
    buffer_deinit(&file->block.bytes);
    buffer_deinit(&file->record.bytes);
    buffer_deinit(&file->descriptors);
    handover_deinit(&file->h);
    close(file->fd);
}
