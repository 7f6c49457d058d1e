#include "bridge/envelope.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "base/utf8.h"
#include "bridge/hub.h"
#include "bridge/subject.h"
#include "proto/json.h"

#define TEXT_MAX 1024

static const struct header {
    const char *field, *name;
    enum {
        HEADER_INTEGER,
        HEADER_TEXT,
        HEADER_FLAG
    } kind;
    unsigned size; /* the most bits of an integer, or bytes of a text */
    bool unshared; /* it means nothing for a message that only one machine gets */
} headers[] = {
    { "what", "Mqd-What", HEADER_INTEGER, .size = 32 },
    { "priority", "Mqd-Priority", HEADER_INTEGER, .size = 8 },
    { "tag", "Mqd-Tag", HEADER_TEXT, .size = 255 },
    { "key", "Mqd-Key", HEADER_TEXT, .size = TEXT_MAX },
    { "exclusive", "Mqd-Exclusive", .kind = HEADER_FLAG },
    { "retain", "Mqd-Retain", HEADER_FLAG, .unshared = true },
};

static struct span text_of(const struct mqd_event *message, const char *name)
{
    struct span text = { 0 };
    text.data = mqd_get_text(message, name, &text.size);
    return text;
}

static natsStatus pack_header(natsMsg *msg, const struct header *header,
                              const struct mqd_event *message)
{
    const char *json = mqd_get_json(message, header->field, NULL);
    char value[PERCENT_ROOM(TEXT_MAX)];

    if (!json || header->kind != HEADER_TEXT)
        return json ? natsMsgHeader_Set(msg, header->name, json) : NATS_OK;
    const struct span text = text_of(message, header->field);
    if (text.size > TEXT_MAX)
        return NATS_MAX_PAYLOAD;
    percent_encode_value(value, text);
    return text.size ? natsMsgHeader_Set(msg, header->name, value) : NATS_OK;
}

natsStatus envelope_pack(natsMsg **out, const struct mqd_event *message, const char *id,
                         const char *reply)
{
    char subject[SUBJECT_ROOM];
    size_t size = 0;
    const char *body = mqd_get_json(message, "body", &size);

    *out = NULL;
    if (size > INT32_MAX / 2)
        return NATS_MAX_PAYLOAD;
    subject_of(subject, text_of(message, "to"));
    natsStatus status = natsMsg_Create(out, subject, reply, body, (int)size);
    if (status == NATS_OK)
        status = natsMsgHeader_Set(*out, "Nats-Msg-Id", id);
    for (size_t i = 0; status == NATS_OK && i < ARRAY_LEN(headers); i++)
        status = pack_header(*out, &headers[i], message);
    return status;
}

static int unpack_integer(struct mqd *mq, const struct header *header, const char *value,
                          struct problem *problem)
{
    char *end;
    const long long number = strtoll(value, &end, 10), limit = 1LL << (header->size - 1);

    if (*end || number < -limit || number >= limit)
        return problem_set(problem, -EBADMSG, "%s does not fit a signed %u-bit integer",
                           header->name, header->size);
    mqd_add_int(mq, header->field, number);
    return 0;
}

static int unpack_flag(struct mqd *mq, const struct header *header, const char *value,
                       struct problem *problem)
{
    if (strcasecmp(value, "true") == 0)
        mqd_add_bool(mq, header->field, true);
    else if (strcasecmp(value, "false") != 0)
        return problem_set(problem, -EBADMSG, "%s is neither true nor false", header->name);
    return 0;
}

static int unpack_text(struct mqd *mq, const struct header *header, const char *value,
                       struct problem *problem)
{
    char room[TEXT_MAX];
    int size = percent_decode(room, header->size, span_of(value));

    if (size == -EMSGSIZE)
        return problem_set(problem, -EBADMSG, "%s is over %u bytes", header->name, header->size);
    if (size < 0)
        return problem_set(problem, -EBADMSG, "%s has a '%%' without two hex digits", header->name);

    struct span text = { room, (size_t)size };
    if (utf8_valid_size(text) < text.size || memchr(room, '\0', text.size))
        return problem_set(problem, -EBADMSG, "%s is not UTF-8 text", header->name);
    mqd_add_text_n(mq, header->field, room, text.size);
    return 0;
}

static bool is_ours(const char *name)
{
    return strncasecmp(name, "Mqd-", strlen("Mqd-")) == 0;
}

/* Any other header is somebody else's. Some clients change the case of names. */
static int unpack_header(struct mqd *mq, natsMsg *msg, const char *name, bool shared,
                         struct problem *problem)
{
    const char *value = NULL;

    if (natsMsgHeader_Get(msg, name, &value) != NATS_OK || !value || !*value)
        return 0;
    /* libnats takes the line after an empty header for its value. */
    if ((is_ours(name) || is_ours(value)) && strstr(value, ": "))
        return problem_set(problem, -EBADMSG, "the header %.64s is empty or has an unescaped ': '",
                           name);
    for (const struct header *header = headers; header < headers + ARRAY_LEN(headers); header++) {
        if (strcasecmp(name, header->name) != 0 || (shared && header->unshared))
            continue;
        if (header->kind == HEADER_TEXT)
            return unpack_text(mq, header, value, problem);
        return (header->kind == HEADER_FLAG ? unpack_flag : unpack_integer)(mq, header, value,
                                                                            problem);
    }
    return 0;
}

static int unpack_headers(struct mqd *mq, natsMsg *msg, bool shared, struct problem *problem)
{
    CLEANUP(freep) const char **names = NULL;
    int count = 0, r = 0;
    natsStatus status = natsMsgHeader_Keys(msg, &names, &count);

    if (status == NATS_NO_MEMORY)
        return problem_set(problem, -ENOMEM, "out of memory");
    if (status != NATS_OK && status != NATS_NOT_FOUND)
        return problem_set(problem, -EBADMSG, "its headers are malformed");
    for (int i = 0; r == 0 && i < count; i++)
        r = unpack_header(mq, msg, names[i], shared, problem);
    return r;
}

int envelope_unpack(struct mqd *mq, natsMsg *msg, bool shared, struct problem *problem)
{
    struct span payload = hub_payload_of(msg);
    int r = unpack_headers(mq, msg, shared, problem);

    if (r < 0 || payload.size == 0)
        return r;

    struct json_reader reader = json_reader(utf8_skip_bom(payload), JSON_DEPTH_REQUEST - 1);
    struct json_value body;
    if (json_read(&reader, &body) < 0)
        return problem_set(problem, -EBADMSG, "its payload is not JSON: %s at byte %zu",
                           reader.cause, (size_t)(reader.at - payload.data));
    mqd_add_json_n(mq, "body", body.text.data, body.text.size);
    return 0;
}
