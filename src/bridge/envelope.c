#include "bridge/envelope.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "base/utf8.h"
#include "bridge/hub.h"
#include "bridge/subject.h"
#include "proto/json.h"

#define WHAT_HEADER "Mqd-What"
#define TEXT_MAX 1024

static const struct text_header {
    const char *field, *name;
    size_t max;
} text_headers[] = {
    { "tag", "Mqd-Tag", 255 },
    { "key", "Mqd-Key", TEXT_MAX },
};

static struct span text_of(const struct mqd_event *message, const char *name)
{
    struct span text = { 0 };
    text.data = mqd_get_text(message, name, &text.size);
    return text;
}

static natsStatus pack_text(natsMsg *msg, const struct text_header *header, struct span text)
{
    char value[PERCENT_ROOM(TEXT_MAX)];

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
    const char *what = mqd_get_json(message, "what", NULL);

    *out = NULL;
    if (size > INT32_MAX / 2)
        return NATS_MAX_PAYLOAD;
    subject_of(subject, text_of(message, "to"));
    natsStatus status = natsMsg_Create(out, subject, reply, body, (int)size);
    if (status == NATS_OK)
        status = natsMsgHeader_Set(*out, "Nats-Msg-Id", id);
    if (status == NATS_OK && what)
        status = natsMsgHeader_Set(*out, WHAT_HEADER, what);
    for (size_t i = 0; status == NATS_OK && i < ARRAY_LEN(text_headers); i++)
        status = pack_text(*out, &text_headers[i], text_of(message, text_headers[i].field));
    return status;
}

static int unpack_what(struct mqd *mq, const char *value, struct problem *problem)
{
    char *end;
    long long what = strtoll(value, &end, 10);

    if (*end || what < INT32_MIN || what > INT32_MAX)
        return problem_set(problem, -EBADMSG, WHAT_HEADER " is not a 32-bit integer");
    mqd_add_int(mq, "what", what);
    return 0;
}

static int unpack_text(struct mqd *mq, const struct text_header *header, const char *value,
                       struct problem *problem)
{
    char room[TEXT_MAX];
    int size = percent_decode(room, header->max, span_of(value));

    if (size == -EMSGSIZE)
        return problem_set(problem, -EBADMSG, "%s is over %zu bytes", header->name, header->max);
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
static int unpack_header(struct mqd *mq, natsMsg *msg, const char *name, struct problem *problem)
{
    const char *value = NULL;

    if (natsMsgHeader_Get(msg, name, &value) != NATS_OK || !value || !*value)
        return 0;
    /* libnats takes the line after an empty header for its value. */
    if ((is_ours(name) || is_ours(value)) && strstr(value, ": "))
        return problem_set(problem, -EBADMSG, "the header %.64s is empty or has an unescaped ': '",
                           name);
    if (strcasecmp(name, WHAT_HEADER) == 0)
        return unpack_what(mq, value, problem);
    for (size_t i = 0; i < ARRAY_LEN(text_headers); i++)
        if (strcasecmp(name, text_headers[i].name) == 0)
            return unpack_text(mq, &text_headers[i], value, problem);
    return 0;
}

static int unpack_headers(struct mqd *mq, natsMsg *msg, struct problem *problem)
{
    CLEANUP(freep) const char **names = NULL;
    int count = 0, r = 0;
    natsStatus status = natsMsgHeader_Keys(msg, &names, &count);

    if (status == NATS_NO_MEMORY)
        return problem_set(problem, -ENOMEM, "out of memory");
    if (status != NATS_OK && status != NATS_NOT_FOUND)
        return problem_set(problem, -EBADMSG, "its headers are malformed");
    for (int i = 0; r == 0 && i < count; i++)
        r = unpack_header(mq, msg, names[i], problem);
    return r;
}

int envelope_unpack(struct mqd *mq, natsMsg *msg, struct problem *problem)
{
    struct span payload = hub_payload_of(msg);
    int r = unpack_headers(mq, msg, problem);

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
