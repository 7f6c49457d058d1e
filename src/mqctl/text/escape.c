#include "mqctl/text/escape.h"

#include <locale.h>
#include <wchar.h>

#include "base/printable.h"
#include "base/utf8.h"

void escape_append(struct buffer *out, struct span text)
{
    char *to = buffer_reserve(out, PRINTABLE_SIZE(text.size));

    if (to)
        buffer_commit(out, printable_copy(to, text));
}

static size_t char_width(uint32_t c)
{
    /* The text is UTF-8 whatever the user's locale says. */
    static locale_t utf8;

    if (c < 0x80)
        return 1;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    int width = wcwidth((wchar_t)c);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

size_t escape_width(struct span text)
{
    size_t width = 0;

    for (size_t size; (size = utf8_char_size(text)); text = span_skip(text, size))
        width += char_width(utf8_decode((struct span){ text.data, size }));
    return width;
}
