/* Takes things from the front of a text. */
#pragma once
#include <strings.h>

#include "base/span.h"

/* Larger numbers read as this one. */
#define SCAN_NUMBER_MAX 100000

static inline bool scan_is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

#define SCAN_BLANKS " \t\r\n"
#define SCAN_DIGITS "0123456789"
#define SCAN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static inline bool scan_sees(struct span text, const char *set)
{
    return text.size && scan_is_one_of(text.data[0], set);
}

static inline bool scan_char(struct span *text, char c)
{
    bool found = text->size && text->data[0] == c;

    *text = span_skip(*text, found);
    return found;
}

/* Takes bytes for as long as their being in @set equals @inside. */
static inline struct span scan_run(struct span *text, const char *set, bool inside)
{
    struct span run = { text->data, 0 };

    while (run.size < text->size && scan_is_one_of(run.data[run.size], set) == inside)
        run.size++;
    *text = span_skip(*text, run.size);
    return run;
}

static inline struct span scan_while(struct span *text, const char *set)
{
    return scan_run(text, set, true);
}

static inline struct span scan_until(struct span *text, const char *set)
{
    return scan_run(text, set, false);
}

/* Takes a field and the @separators on both sides. It is empty only at the end. */
static inline struct span scan_field(struct span *text, const char *separators)
{
    scan_while(text, separators);
    struct span field = scan_until(text, separators);
    scan_while(text, separators);
    return field;
}

static inline struct span scan_word(struct span *text)
{
    return scan_field(text, SCAN_BLANKS);
}

/* Returns @text without the bytes of @set at its end. */
static inline struct span scan_trim_end(struct span text, const char *set)
{
    while (text.size && scan_is_one_of(text.data[text.size - 1], set))
        text.size--;
    return text;
}

/* Returns -1 if there is no digit. */
static inline int scan_number(struct span *text)
{
    struct span digits = scan_while(text, SCAN_DIGITS);
    int number = 0;

    for (size_t i = 0; i < digits.size && number < SCAN_NUMBER_MAX; i++)
        number = number * 10 + (digits.data[i] - '0');
    return !digits.size ? -1 : number < SCAN_NUMBER_MAX ? number : SCAN_NUMBER_MAX;
}

/* Whether @word is @name, in any letter case. */
static inline bool scan_is_name(struct span word, const char *name)
{
    return word.size == strlen(name) && strncasecmp(word.data, name, word.size) == 0;
}
