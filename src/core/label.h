/* Finds messages by key, tag or what in O(1). The index knows hashes alone, so whoever walks it
 * compares each message. */
#pragma once
#include "core/message.h"

struct looper;

void labels_link(struct message *message);
void labels_unlink(struct message *message);

/* Each returns the oldest message's entry, for label_message() and index_next(); or NULL. */
struct index_node *label_find_key(const struct topic *topic, struct span key);
struct index_node *label_find_tag(const struct topic *topic, struct span tag);
struct index_node *label_find_what(const struct topic *topic, int32_t what);

/* The index of keys across topics, which is whole when its looper has no `unindexed_keys`. This
 * enters a message if it has a key, and if there is memory. */
void label_link_in_looper(struct message *message);
/* These return NULL at the end. */
struct message *label_first_in_looper(const struct looper *looper, struct span key);
struct message *label_next_in_looper(const struct message *message);

/* Returns the one pending message of @topic that has @key, or NULL. */
struct message *label_find_pending(const struct topic *topic, struct span key);
