/* The scanner against a strict parser, and all that writes JSON against the scanner. */
#include <errno.h>

#include "base/utf8.h"
#include "fuzz/fuzz.h"
#include "mqctl/text/body.h"
#include "mqctl/text/escape.h"
#include "proto/encode.h"
#include "proto/strict.h"

static void check_string(const struct json_value *string)
{
    CLEANUP(freep) char *scratch = malloc(string->text.size);
    struct span text;

    int r = json_to_text(string, scratch, string->text.size, &text);
    assert(r == 0 || (r == -EILSEQ && string->escaped));
    if (r < 0 || text.size == 0)
        return;
    assert(utf8_valid_size(text) == text.size);

    CLEANUP(freep) char *tight = malloc(text.size);
    assert(json_to_text(string, tight + 1, text.size - 1, &(struct span){ 0 }) == -EMSGSIZE);
    assert(json_to_text(string, tight, text.size, &text) == 0);
}

static void check_number(const struct json_value *number)
{
    CLEANUP(freep) char *text = strndup(number->text.data, number->text.size);
    const double wanted = strtod(text, NULL) * 1e6, size = wanted < 0 ? -wanted : wanted;
    int64_t scaled;

    if (json_to_scaled(number, 6, &scaled) == -ERANGE) {
        assert(size > 9.2e18);
        return;
    }
    assert((double)scaled - wanted >= -size * 1e-14 && (double)scaled - wanted <= 1 + size * 1e-14);
}

static void check_value(const struct json_value *value)
{
    assert(strict_is_json(value->text, JSON_DEPTH_REQUEST));
    if (value->type == JSON_STRING)
        check_string(value);
    else if (value->type == JSON_NUMBER)
        check_number(value);
}

/* Each way of reading gives the same verdict. */
static void check_scanner(struct span text, unsigned depth)
{
    struct json_reader whole = json_reader(text, depth), object = whole, array = whole,
                       portable = whole;
    struct json_value value, name, item;
    int r;

    const int verdict = json_read(&whole, &value);
    assert((verdict == 0) == strict_is_json(text, depth));
    assert(verdict == 0 || (whole.cause && json_offset(&whole) <= text.size));
    portable.portable = true;
    assert(json_read(&portable, &item) == verdict);
    if (verdict == 0)
        check_value(&value);

    while ((r = json_read_member(&object, &name, &item)) > 0) {
        check_value(&name);
        check_value(&item);
    }
    assert(r == (verdict == 0 && value.type != JSON_OBJECT ? -EPROTOTYPE : verdict));
    while ((r = json_read_element(&array, &item)) > 0)
        check_value(&item);
    assert(r == (verdict == 0 && value.type != JSON_ARRAY ? -EPROTOTYPE : verdict));
}

static void check_encoder(struct span text)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 }, scratch = { 0 };
    struct json_value value;

    encode_string(&out, text);
    struct json_reader reader = json_reader(buffer_span(&out), 1);
    assert(json_read(&reader, &value) == 0 && value.type == JSON_STRING);
    assert(span_equal(body_text(&value, &scratch), text) == (utf8_valid_size(text) == text.size));
}

static void check_typed_body(struct span text)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };

    if (!body_encode(&out, body_trim(text), BODY_GUESS, &(struct body_problem){ 0 }))
        return;
    assert(strict_is_json(buffer_span(&out), JSON_DEPTH_REQUEST - 1));
    assert(!memchr(buffer_span(&out).data, '\n', buffer_size(&out)));
}

static void check_shown_text(struct span text)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };

    escape_append(&out, text);
    struct span shown = buffer_span(&out);
    assert(utf8_valid_size(shown) == shown.size);
    for (size_t i = 0; i < shown.size; i++)
        assert((unsigned char)shown.data[i] >= ' ' && shown.data[i] != 0x7f);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span text = { (const char *)data, size };

    check_scanner(text, JSON_DEPTH_REQUEST);
    /* The space before it makes any text long enough to be scanned in blocks. */
    CLEANUP(freep) char *padded = malloc(64 + size);
    check_scanner(span_between(padded, span_copy((char *)memset(padded, ' ', 64) + 64, text)), 3);
    check_encoder(text);
    check_typed_body(text);
    check_shown_text(text);
    return 0;
}
