/* The catalog finds messages by key, tag or what in O(1). It knows hashes alone, so whoever walks
 * its entries compares each message. */
#pragma once
#include "core/routing/topic.h"

void catalog_add(struct message *message);
void catalog_remove(struct message *message);
/* Moves @message next to @old, which has the same topic, key, what and tag. */
void catalog_move_to(struct message *message, const struct message *old);

/* Each returns the oldest message's entry, for entry_message() and index_next(); or NULL. */
struct index_node *catalog_find_key(const struct topic *topic, struct span key);
struct index_node *catalog_find_tag(const struct topic *topic, struct span tag);
struct index_node *catalog_find_what(const struct topic *topic, int32_t what);

/* The index of keys across topics, which is whole when its looper has no `unindexed_keys`. This
 * enters a message if it has a key, and if there is memory. */
void catalog_add_in_looper(struct message *message);
/* These return NULL at the end. */
struct message *catalog_first_in_looper(const struct looper *looper, struct span key);
struct message *catalog_next_in_looper(const struct message *message);

/* The messages of a topic that share a key stand in a row: the finished ones, which only dead
 * copies keep or which are values or wills, with the latest to finish first; then the others; and
 * last the one that is pending. So no number of dead ones makes the others hard to find. These
 * return NULL at the row's end. */
struct message *catalog_last_with_key(const struct topic *topic, struct span key);
struct message *catalog_first_with_key(const struct topic *topic, struct span key);
struct message *catalog_before(const struct message *message);
struct message *catalog_after(const struct message *message);
struct message *catalog_find_pending(const struct topic *topic, struct span key);
/* Moves a message with a key to its place in the row, as it is now @finished or no longer. */
void catalog_refile(struct message *message, bool finished);
