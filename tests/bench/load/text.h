/* What the text protocols share. */
#pragma once
#include <err.h>

#include "proto/encode.h"

#define APPEND(out, literal) buffer_append(out, SPAN(literal))
#define STARTS(span, literal) span_starts_with(span, SPAN(literal))

static inline void append_number(struct buffer *out, int64_t number)
{
    char *room = buffer_reserve(out, FORMAT_INT_MAX);
    if (room)
        buffer_commit(out, format_int(room, number));
}

/* Appends @text, with @to in place of each @from. */
static inline void append_replacing(struct buffer *out, struct span text, char from, char to)
{
    char *room = buffer_reserve(out, text.size);

    for (size_t i = 0; room && i < text.size; i++)
        room[i] = (char)(text.data[i] == from ? to : text.data[i]);
    if (room)
        buffer_commit(out, room + text.size);
}

/* Appends "SIZE\r\nBYTES\r\n". */
static inline void append_sized(struct buffer *out, struct span bytes)
{
    append_number(out, (int64_t)bytes.size);
    APPEND(out, "\r\n");
    buffer_append(out, bytes);
    APPEND(out, "\r\n");
}

/* Takes a line, without its CRLF, off @input. Returns false if it is not all there. */
static inline bool take_line(struct span *input, struct span *line)
{
    const char *end = memchr(input->data, '\n', input->size);
    if (!end)
        return false;
    *line = span_between(input->data, end - 1);
    *input = span_skip(*input, line->size + 2);
    return true;
}

/* The same for @size bytes and their CRLF. */
static inline bool take_bytes(struct span *input, size_t size, struct span *bytes)
{
    if (input->size < size + 2)
        return false;
    *bytes = (struct span){ input->data, size };
    *input = span_skip(*input, size + 2);
    return true;
}

/* Returns the digits at the start of @text. */
static inline struct span leading_digits(struct span text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] >= '0' && text.data[size] <= '9')
        size++;
    return (struct span){ text.data, size };
}

static inline int64_t leading_number(struct span text)
{
    struct span digits = leading_digits(text);
    int64_t number = 0;
    for (size_t i = 0; i < digits.size; i++)
        number = number * 10 + (digits.data[i] - '0');
    return number;
}

/* Takes the last word off @line. */
static inline struct span take_last_word(struct span *line)
{
    size_t at = line->size;
    while (at && line->data[at - 1] != ' ')
        at--;
    struct span word = span_skip(*line, at);
    while (at && line->data[at - 1] == ' ')
        at--;
    line->size = at;
    return word;
}

/* Returns what follows @mark in @text, or an absent span. */
static inline struct span text_after(struct span text, struct span mark)
{
    const char *at = memmem(text.data, text.size, mark.data, mark.size);
    return at ? span_between(at + mark.size, text.data + text.size) : (struct span){ 0 };
}

static inline _Noreturn void unexpected(struct span text)
{
    errx(1, "the server said: %.*s", (int)MIN(text.size, 300), text.data);
}
