#include "bridge/percent.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static char *put(char *to, char byte, bool plain)
{
    static const char digits[] = "0123456789ABCDEF";

    *to++ = (char)(plain ? byte : '%');
    if (!plain) {
        *to++ = digits[(unsigned char)byte >> 4];
        *to++ = digits[byte & 0xf];
    }
    return to;
}

char *percent_encode_token(char *to, struct span text)
{
    for (const char *at = text.data; at < span_end(text); at++)
        to = put(to, *at, isalnum((unsigned char)*at) || *at == '-' || *at == '_');
    *to = '\0';
    return to;
}

char *percent_encode_value(char *to, struct span text)
{
    /* The server looks at only the first "Nats-Msg-Id" in the headers, even one inside a value. */
    for (; text.size; text = span_skip(text, 1))
        to = put(to, *text.data,
                 isgraph((unsigned char)*text.data) && *text.data != '%' &&
                     !span_starts_with(text, SPAN("Nats-")));
    *to = '\0';
    return to;
}

int percent_decode(char *to, size_t room, struct span text)
{
    size_t size = 0;

    for (; text.size; text = span_skip(text, *text.data == '%' ? 3 : 1)) {
        char byte = *text.data;
        if (byte == '%') {
            if (text.size < 3 || !isxdigit((unsigned char)text.data[1]) ||
                !isxdigit((unsigned char)text.data[2]))
                return -EILSEQ;
            byte = (char)strtol((const char[]){ text.data[1], text.data[2], '\0' }, NULL, 16);
        }
        if (size == room)
            return -EMSGSIZE;
        to[size++] = byte;
    }
    return (int)size;
}
