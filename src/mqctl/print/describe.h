/* Puts what the daemon reports into words, for the commands that look in. */
#pragma once
#include "mqctl/print/table.h"
#include "mqctl/text/record.h"
#include "mqctl/text/words.h"
#include "schema/field.h"

/* A looper's status in one word, and the style that goes with it. */
const char *describe_state(const struct record *status, enum style *style);

/* How long the `oldest` of a looper's or a group's @figures has waited, or -1 if nothing does. */
int64_t describe_age_ms(const struct record *figures, int64_t now_ms);

/* These append to a phrase, after a comma if it has begun. */
void phrase_add(struct buffer *phrase, const char *format, ...) PRINTF(2, 3);
/* What a message was posted with, other than the defaults: `tag "a", every 5m`. */
void phrase_add_traits(struct buffer *phrase, const struct record *message);
/* The field of @row, if @record has it and it is not the default: `rate 10/1s`, `exclusive`. */
void phrase_add_row(struct buffer *phrase, const struct field *row, const struct record *record);
/* The names of those `groups` of a looper's @status that have no worker. */
void phrase_add_unstaffed(struct buffer *phrase, const struct record *status);
/* "pid 812 (backup) of root". */
void phrase_add_owner(struct buffer *phrase, const struct record *thing);

/* Adds @phrase as a cell, and releases it. */
void table_phrase(struct table *table, enum style style, struct buffer *phrase);
void table_traits(struct table *table, const struct record *message);
void table_owner(struct table *table, const struct record *thing);
void table_age(struct table *table, const struct record *figures, int64_t now_ms);
/* The body; on a terminal only its beginning. */
void table_body(struct table *table, const struct record *message);

/* Prints its `detail`, indented. */
void print_detail(const struct record *failure);
/* Prints the `detail` of each in @copies that has one, under a line that says whose it is. */
void print_details(struct json_reader copies);
/* Returns a table of the `messages` of a reply to `dead`. */
struct table describe_dead(struct json_reader copies, int64_t now_ms);
/* Returns a table of the `groups` of a dump. */
struct table describe_groups(struct json_reader groups, int64_t now_ms);
