/* Puts what the daemon reports into words, for the commands that look in. */
#pragma once
#include "mqctl/print/table.h"
#include "mqctl/text/record.h"
#include "mqctl/text/words.h"

/* A looper's status in one word, and the style that goes with it. */
const char *describe_state(const struct record *status, enum style *style);

/* How long the `oldest` of a looper's or a group's @figures has waited, or -1 if nothing does. */
int64_t describe_age_ms(const struct record *figures, int64_t now_ms);

/* The time in the field @name, as from @now_ms; or "-" if there is none. */
struct words describe_time(const struct record *record, const char *name, int64_t now_ms);
/* "pid 812 (backup) of root". */
struct words describe_owner(const struct record *thing);
/* Whether @message has `cron` or `every`. */
bool describe_is_repeat(const struct record *message);
/* Whether @trace tells of an attempt that failed. */
bool describe_is_failure(const struct record *trace);

/* These append to a phrase, after a comma if it has begun. */
void phrase_add(struct buffer *phrase, const char *format, ...) PRINTF(2, 3);
/* What a message was posted with, other than the defaults: `tag "a", every 5m`. */
void phrase_add_traits(struct buffer *phrase, const struct record *message);
/* The names of those `groups` of a looper's @status that have no worker. */
void phrase_add_unstaffed(struct buffer *phrase, const struct record *status);

/* Adds a cell for each field of @record that is named: a string's text, or else a number. */
#define TABLE_FIELDS(table, record, ...) \
    table_fields(table, record, (const char *[]){ __VA_ARGS__, NULL })
void table_fields(struct table *table, const struct record *record, const char **names);
/* Adds @phrase as a cell, and releases it. */
void table_phrase(struct table *table, enum style style, struct buffer *phrase);
void table_traits(struct table *table, const struct record *message);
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
