/* Replays what Android's own queue did: see android/README.md. A handler is a topic, and the
 * looper is paused outside `run` steps. */
#include <cjson/cJSON.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "core/stage.h"

#define TRACES "tests/core/android/traces.jsonl"
#define SCENARIOS 400
#define START_MS 1000
#define NAMES_MAX 256

static struct replay {
    const char *name;
    const cJSON *step;
    int index;
    int64_t now_ns;
    uint64_t ids[NAMES_MAX]; /* of barriers and idle handlers */
    char address[32];
} replay;

static const cJSON *field(const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(replay.step, name);
}

static int number(const char *name)
{
    return field(name) ? field(name)->valueint : 0;
}

static bool flag(const char *name)
{
    return cJSON_IsTrue(field(name));
}

static struct span text(const char *name)
{
    return span_of(cJSON_GetStringValue(field(name)));
}

static uint64_t *id_of(int name)
{
    ck_assert(name >= 0 && name < NAMES_MAX);
    return &replay.ids[name];
}

static struct span address(void)
{
    snprintf(replay.address, sizeof(replay.address), "l/%s", field("handler")->valuestring);
    return span_of(replay.address);
}

static bool has_exited(void)
{
    return !looper_find(stage.broker, SPAN("l"));
}

static void answer(bool got)
{
    ck_assert_msg(cJSON_IsBool(field("want")) && got == flag("want"), "%s, step %d: got %d",
                  replay.name, replay.index, got);
}

static void do_post(void)
{
    struct post post = {
        .draft = { .to = address(), .tag = text("tag"), .what = number("what") },
        .timing = flag("front") ? TIMING_FRONT
                  : field("at") ? TIMING_AT
                                : TIMING_DELAY,
        .time_ns = field("at") ? STAGE_WALL_NS + MS(number("at") - START_MS) : MS(number("delay")),
    };
    char name[16];

    post.draft.flags = flag("async") ? MESSAGE_ASYNC : 0;
    snprintf(name, sizeof(name), "%d", number("n"));
    answer(!has_exited() && stage_post(C, name, post) > 0);
}

static void do_barrier(void)
{
    const struct barrier_options options = { .timeout_ns = NS_NEVER };
    struct handle *barrier;

    ck_assert_int_eq(barrier_new(&barrier, stage.looper, stage.clients[A], &options), 0);
    *id_of(number("n")) = handle_id(barrier);
}

static void do_unbarrier(void)
{
    struct handle *barrier = handle_find(stage.broker, HANDLE_BARRIER, *id_of(number("n")));

    answer(barrier);
    if (barrier)
        barrier_lift(barrier, stage.clients[A]);
}

static uint64_t select_messages(enum select_action action)
{
    const struct selector selector = {
        .pattern = address(), .has_what = field("what"), .what = number("what"), .tag = text("tag")
    };
    return has_exited() ? 0 : stage_select(action, selector);
}

static void do_remove(void)
{
    select_messages(SELECT_REMOVE);
}

static void do_has(void)
{
    answer(select_messages(SELECT_HAS));
}

static void do_is_idle(void)
{
    answer(has_exited() || looper_is_idle(stage.looper));
}

static void do_idle(void)
{
    struct handle *idler;

    ck_assert_int_eq(idler_new(&idler, stage.looper, stage.clients[A], flag("keep"), false), 0);
    *id_of(number("n")) = handle_id(idler);
}

static void do_unidle(void)
{
    struct handle *idler = handle_find(stage.broker, HANDLE_IDLER, *id_of(number("n")));

    if (idler)
        handle_end(idler);
}

static void do_advance(void)
{
    stage_set_time(replay.now_ns += MS(number("ms")));
}

static void do_quit(void)
{
    if (flag("safe")) {
        quit_safely(stage.looper);
        stage_select(SELECT_TRIM, (struct selector){ 0 });
    } else {
        looper_exit(stage.looper);
    }
}

static void describe(struct buffer *out, const cJSON *event)
{
    buffer_printf(out, "%sA ", buffer_size(out) ? ", " : "");
    if (strcmp(event->string, "msg") == 0)
        buffer_printf(out, "%d", event->valueint);
    else if (strcmp(event->string, "idle") == 0)
        buffer_printf(out, "idle %" PRIu64, *id_of(event->valueint));
    else
        buffer_printf(out, "quit");
}

static void do_run(void)
{
    CLEANUP(buffer_deinit) struct buffer wanted = { 0 };

    for (const cJSON *event = field("want")->child; event; event = event->next)
        describe(&wanted, event->child);
    if (!has_exited())
        pause_resume(stage.looper, NULL);
    struct span got = span_of(stage_run());
    if (has_exited() && got.size) /* Android does not say how many it dropped */
        got = span_between(got.data, strrchr(got.data, ' '));
    else if (!has_exited())
        pause_plain(stage.looper);
    ck_assert_msg(span_equal(got, buffer_span(&wanted)), "%s, step %d: got [%.*s], not [%.*s]",
                  replay.name, replay.index, SPAN_ARGS(got), SPAN_ARGS(buffer_span(&wanted)));
}

static void take_step(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        { "post", do_post },     { "barrier", do_barrier }, { "unbarrier", do_unbarrier },
        { "remove", do_remove }, { "has", do_has },         { "is_idle", do_is_idle },
        { "idle", do_idle },     { "unidle", do_unidle },   { "advance", do_advance },
        { "quit", do_quit },     { "run", do_run },
    };
    size_t i = 0;

    while (!span_equal(text("do"), span_of(steps[i].name)))
        if (++i == ARRAY_LEN(steps))
            ck_abort_msg("%s, step %d is of an unknown kind", replay.name, replay.index);
    steps[i].run();
}

static void replay_scenario(const char *line)
{
    cJSON *scenario = cJSON_Parse(line);

    ck_assert_ptr_nonnull(scenario);
    replay = (struct replay){ .name = cJSON_GetObjectItem(scenario, "name")->valuestring };
    stage_begin();
    looper_owe_idle_turn(stage.looper);
    pause_plain(stage.looper);
    stage_subscribe(A, "l/**");
    cJSON_ArrayForEach(replay.step, cJSON_GetObjectItem(scenario, "steps")) {
        take_step();
        replay.index++;
    }
    stage_end();
    cJSON_Delete(scenario);
}

START_TEST(the_core_does_what_android_did)
{
    CLEANUP(freep) char *line = NULL;
    FILE *file = fopen(TRACES, "re");
    int count = 0;

    ck_assert_msg(file, "cannot open " TRACES "; run this from the top of the tree");
    for (size_t size = 0; getline(&line, &size, file) > 0; count++)
        replay_scenario(line);
    fclose(file);
    ck_assert_int_eq(count, SCENARIOS);
}
END_TEST

TEST_SUITE("android", the_core_does_what_android_did)
