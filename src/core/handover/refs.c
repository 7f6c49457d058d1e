/* What every description uses: owned bytes, and references. */
#include "core/handover.h"

/* A writer finds it by its item, and a reader by its number. */
struct ref {
    struct hash_entry entry;
    uint64_t number;
    void *item;
    enum ref_kind kind;
};

void handover_init(struct handover *h, const struct handover_medium *medium, bool reading)
{
    *h = (struct handover){ .medium = medium, .reading = reading, .version = HANDOVER_VERSION };
    hash_init(&h->refs, hash_of_entry);
}

void handover_deinit(struct handover *h)
{
    void **refs = (void *)h->all_refs.data;

    for (size_t i = 0; i < h->refs.count; i++)
        free(refs[i]);
    hash_deinit(&h->refs);
    buffer_deinit(&h->all_refs);
}

void hand_buffer(struct handover *h, const char *name, struct buffer *buffer)
{
    const struct span bytes =
        hand_bytes(h, name, buffer_size(buffer) ? buffer_span(buffer) : (struct span){ 0 });

    if (h->reading && bytes.size)
        buffer_append(buffer, bytes);
    handover_try(h, buffer->failed ? -ENOMEM : 0);
}

void hand_owned(struct handover *h, const char *name, struct text *text)
{
    const struct span bytes = hand_bytes(h, name, text_span(*text));

    if (h->reading && bytes.data)
        handover_try(h, text_set(text, bytes));
}

void hand_array(struct handover *h, const char *name, void *array, size_t size)
{
    const struct span bytes = hand_bytes(h, name, (struct span){ array, size });

    if (h->reading && handover_expect(h, bytes.size == size))
        span_copy(array, bytes);
}

void hand_string(struct handover *h, const char *name, char *string, size_t size)
{
    const struct span text = hand_text(h, name, span_of(string));

    if (h->reading && handover_expect(h, text.size < size))
        *span_copy(string, text) = '\0';
}

void *handover_next_item(struct handover *h, struct buffer *buffer, void *previous, size_t size)
{
    const struct span all = buffer_span(buffer);
    char *item = previous ? (char *)previous + size : (char *)all.data;

    if (!h->medium->next(h, item != span_end(all)))
        return NULL;
    if (!h->reading)
        return item;
    if (!handover_made(h, item = buffer_reserve(buffer, size)))
        return NULL;
    buffer_commit(buffer, item + size);
    return memset(item, 0, size);
}

static uint64_t ref_hash(const struct handover *h, uint64_t number, const void *item)
{
    return h->reading ? hash_id(number) : hash_mix((uintptr_t)item);
}

static const struct ref *ref_find(const struct handover *h, uint64_t number, const void *item)
{
    HASH_FOR_EACH(ref, &h->refs, ref_hash(h, number, item), struct ref, entry.node)
        if (h->reading ? ref->number == number : ref->item == item)
            return ref;
    return NULL;
}

void hand_identity(struct handover *h, enum ref_kind kind, void *item)
{
    uint64_t number = h->refs.count + 1;

    HAND(h, "ref", number);
    struct ref *ref = buffer_reserve(&h->all_refs, sizeof(void *)) ? malloc(sizeof(*ref)) : NULL;
    if (!ref) {
        handover_try(h, -ENOMEM);
        return;
    }
    *ref = (struct ref){ { .hash = ref_hash(h, number, item) }, number, item, kind };
    hash_add(&h->refs, &ref->entry.node, ref->entry.hash);
    buffer_append(&h->all_refs, (struct span){ (const char *)&ref, sizeof(void *) });
}

void *hand_ref(struct handover *h, const char *name, enum ref_kind kind, void *item)
{
    const struct ref *ref = item && !h->reading ? ref_find(h, 0, item) : NULL;
    uint64_t number = ref ? ref->number : 0;

    HAND(h, name, number);
    if (h->reading && number)
        ref = ref_find(h, number, NULL);
    return handover_expect(h, !number || (ref && ref->kind == kind)) && ref ? ref->item : NULL;
}
