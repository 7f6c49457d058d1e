#include "core/flow/admission.h"

#include <errno.h>

#include "core/flow/deliver.h"

/* What may use the allowance above max_memory_per_user. */
#define SMALL_BODY KIB
#define SMALL_LOOPER (64 * KIB)

static uint64_t growth(uint64_t new_amount, uint64_t old_amount)
{
    return new_amount > old_amount ? new_amount - old_amount : 0;
}

/* Whether it will take the place of a value of its user's that is no smaller, and leave no copy. */
static NOINLINE bool only_renews_value(const struct post *post, size_t bytes)
{
    const struct draft *draft = &post->draft;
    const struct message *value = post->topic ? post->topic->value : NULL;

    return value && terms_have(&draft->terms, TERM_RETAIN) && value->uid == draft->uid &&
           bytes <= message_bytes(value) && !message_has_copies(value) &&
           !(draft->terms.given &
             (REPEAT_TERMS | TERM_BIT(TERM_AFTER_TAG) | TERM_BIT(TERM_UNIQUE))) &&
           terms_number(&draft->terms, TERM_ON_CLOSE) != ON_CLOSE_POST &&
           deliver_would_finish(post->topic, draft);
}

static NOINLINE int plan_room(struct looper *looper, const struct post *post, uint64_t more_bytes,
                              const struct message *old, struct eviction *eviction)
{
    if (looper->settings.when_full != WHEN_FULL_DROP_OLDEST)
        return -ENOBUFS;
    *eviction = (struct eviction){
        .looper = looper,
        .messages = old ? 0 : growth(looper->counts.messages + 1, looper_max_messages(looper)),
        .bytes =
            more_bytes ? growth(looper->counts.bytes + more_bytes, looper_max_bytes(looper)) : 0,
        .uid = post->draft.uid,
        .own_only = post->own_only,
        .spared = old,
        .spared_tag = terms_text(&post->draft.terms, TERM_AFTER_TAG),
    };
    return eviction_plan(eviction);
}

static NOINLINE bool fits_allowance(const struct looper *looper, struct account *account,
                                    const struct post *post, uint64_t more_bytes)
{
    return post->draft.body.size <= SMALL_BODY && looper_memory(looper) < SMALL_LOOPER &&
           account_allows_small(account, more_bytes);
}

int admission_check(struct looper *looper, struct account *account, const struct post *post,
                    size_t bytes, const struct message *old, struct eviction *eviction)
{
    const uint64_t old_bytes = old ? message_bytes(old) : 0;
    const uint64_t more_bytes = growth(bytes, old_bytes);
    uint64_t to_pay = growth(bytes, old && old->uid == account->uid ? old_bytes : 0);

    eviction->messages = eviction->bytes = 0;
    if (looper_admit(looper, !old, more_bytes) < 0) {
        if (only_renews_value(post, bytes))
            return 0;
        int r = plan_room(looper, post, more_bytes, old, eviction);
        if (r < 0)
            return r;
        to_pay = growth(to_pay, eviction->own_bytes);
    }
    if (LIKELY(account_admit_post(account, to_pay) == 0) || only_renews_value(post, bytes))
        return 0;
    return fits_allowance(looper, account, post, to_pay) ? 0 : -ENOBUFS;
}
