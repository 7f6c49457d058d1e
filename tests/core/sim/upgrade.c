/* An upgrade: the broker is handed over through memory, and the model does not change at all. */
#include "core/handover.h"
#include "core/sim/world.h"
#include "faults/fault.h"

/* Has its values in the order of the calls, with no names. */
struct tape {
    struct handover h;
    struct packer out;
    struct unpacker in;
};

static struct tape *tape_of(struct handover *h)
{
    return CONTAINER_OF(h, struct tape, h);
}

static int64_t on_number(struct handover *h, UNUSED const char *name, int64_t value,
                         UNUSED int64_t usual)
{
    if (h->reading)
        return unpack_int(&tape_of(h)->in);
    pack_int(&tape_of(h)->out, value);
    return value;
}

static bool on_next(struct handover *h, bool more)
{
    REQUIRE(!h->error);
    return on_number(h, NULL, more, 0);
}

static struct span on_text(struct handover *h, UNUSED const char *name, struct span text,
                           UNUSED bool raw)
{
    if (!on_next(h, text.data))
        return (struct span){ 0 };
    if (h->reading)
        return unpack_text(&tape_of(h)->in, SIZE_MAX);
    pack_text(&tape_of(h)->out, text);
    return text;
}

static void on_open(UNUSED struct handover *h, UNUSED const char *name, UNUSED bool raw)
{
}

static void on_draft(struct handover *h, struct draft *draft)
{
    const uint64_t id = (uint64_t)on_number(h, NULL, h->reading ? 0 : (int64_t)draft->id, 0);
    struct packer record = { 0 };
    struct saved_message saved;

    if (!h->reading)
        record_pack_message(&record, draft, 0);
    struct unpacker in = { .rest = on_text(h, NULL, buffer_span(&record.bytes), true) };
    if (h->reading) {
        REQUIRE(record_unpack_message(&in, id, &saved) == 0);
        *draft = saved.draft;
    }
    buffer_deinit(&record.bytes);
}

static int on_descriptor(struct handover *h, const char *name, int fd)
{
    return (int)on_number(h, name, fd, 0);
}

static void hand_over(struct tape *tape, struct broker *broker, struct client **clients,
                      bool reading)
{
    static const struct handover_medium medium = { on_number, on_text,  on_open,
                                                   on_next,   on_draft, on_descriptor };

    handover_init(&tape->h, &medium, reading);
    tape->h.broker = broker;
    for (struct client **client = clients; *client; client++)
        hand_identity(&tape->h, REF_CLIENT, *client);
    hand_broker(&tape->h);
    for (struct client **client = clients; *client; client++)
        hand_client(&tape->h, *client);
    REQUIRE(!tape->h.error);
    handover_deinit(&tape->h);
}

void op_upgrade(const struct actor *actor)
{
    struct world *world = actor->world;
    struct tape tape = { 0 };

    if (world->model.stopping)
        return;
    fault.active = false;
    selections_finish(world);
    call_end(world);
    EACH(looper, world->model.loopers)
        do_chores(world, looper);
    REQUIRE(broker_finish_chores(world->broker) == 0);
    call_end(world);

    struct run old = run_of(world);
    hand_over(&tape, old.broker, old.clients, false);
    run_begin(world);
    tape.in.rest = buffer_span(&tape.out.bytes);
    hand_over(&tape, world->broker, run_of(world).clients, true);
    REQUIRE(unpack_end(&tape.in) == 0);
    buffer_deinit(&tape.out.bytes);
    run_end(world, &old);
    run_configure(world);
    world->tally->sights[SAW_UPGRADE]++;
    fault.active = true;
}
