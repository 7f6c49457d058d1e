/* What the descriptions in this folder share.
 *
 * A reader makes each thing by its ordinary constructor, which builds the indexes, counts and
 * charges anew. What is handed over is what cannot be worked out so, and the order of every list
 * that decides which of two events comes first. */
#pragma once
#include "core/handover.h"
#include "core/looper/client.h"
#include "core/looper/handle.h"
#include "core/looper/looper.h"

/* common.c */

/* Returns NULL after an error. */
struct account *hand_account(struct handover *h, const char *name, const struct account *account);
void hand_settings(struct handover *h, const struct field_set *set, int64_t *by_row);
void hand_job_counts(struct handover *h, struct job_counts *jobs);
/* Returns a handle of @looper, or else NULL after an error. */
struct handle *hand_handle_ref(struct handover *h, const char *name, struct looper *looper,
                               enum handle_kind kind, struct handle *handle);

/* Timers of one deadline fire in the order of their arming. So while a looper is handed over, the
 * rank of each of its timers has its place among them; @numbered turns that on or off. */
void timers_number(struct looper *looper, bool numbered);
/* A reader has had it armed by now if it is to be, for any time. */
void hand_timer(struct handover *h, const char *name, struct looper *looper, struct timer *timer);

/* A kind of list. Its items have identities, and each points at the list's owner. */
struct order {
    const char *name;
    enum ref_kind kind;
    enum handle_kind handle_kind; /* of a REF_HANDLE; HANDLE_KINDS for any */
    size_t link, owner;           /* their offsets */
    bool is_choice;               /* not all that could be on it are, so a reader starts it empty */
};

#define ORDER(name, kind, handle_kind, type, link, owner, is_choice)                              \
    (&(const struct order){ name, kind, handle_kind, offsetof(type, link), offsetof(type, owner), \
                            is_choice })

void hand_order(struct handover *h, const struct order *order, struct list *head,
                const void *owner);

/* handles.c. The second is for what refers to messages, and follows them. */
void hand_handles(struct handover *h, struct looper *looper);
void hand_handles_order(struct handover *h, struct looper *looper);
void hand_monitors(struct handover *h);

/* messages.c */
void hand_messages(struct handover *h, struct looper *looper);
/* Returns a message of @looper that has all of @flags, or else NULL after an error. */
struct message *hand_message_ref(struct handover *h, struct looper *looper, unsigned flags,
                                 const struct message *message);

/* copies.c */
void hand_copies(struct handover *h, struct message *message);
