/* The first few, in a looper's order, of any number of messages or copies. It keeps ids, so that it
 * can be filled in slices; what has gone by the end is simply not found again. */
#pragma once
#include "core/looper/looper.h"

struct shortlist_entry {
    struct rank rank;
    uint64_t message_id, group_id; /* group_id is 0 for a message */
};

struct shortlist {
    struct shortlist_entry *entries;
    size_t count, limit;
    bool by_id;         /* instead of that order */
    bool more;          /* some did not fit */
    struct rank cutoff; /* what ranks after this cannot get in */
};

int shortlist_init(struct shortlist *list, size_t limit);
/* Accepts zeroes. */
void shortlist_deinit(struct shortlist *list);

/* These return false if what is offered, and so all behind it, ranks too late. */
bool shortlist_offer(struct shortlist *list, const struct message *message);
bool shortlist_offer_copy(struct shortlist *list, const struct copy *copy);
/* Offers all that SELECT_DUMP would for the whole of @looper, without visiting most of it. Returns
 * false, with the lists empty, if even that is too much for one go. */
bool shortlist_survey(struct shortlist *messages, struct shortlist *copies,
                      const struct looper *looper);
/* Sorts the entries and cuts them to the limit. */
void shortlist_finish(struct shortlist *list);

/* Returns the copy that @entry stands for, or NULL if it has gone. @previous is what the entry
 * before it gave, or NULL. */
const struct copy *shortlist_find_copy(const struct looper *looper,
                                       const struct shortlist_entry *entry,
                                       const struct copy *previous);
