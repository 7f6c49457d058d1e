/* What is printed when the core and the model disagree. */
#include <inttypes.h>
#include <stdio.h>

#include "core/sim/world.h"
#include "faults/fault.h"

#define SHOW_FLAG(flag, name) ((flag) ? fputs(" " name, stderr) : 0)

struct history history;

static void show_text(const char *name, const char *text)
{
    if (text)
        fprintf(stderr, " %s=%s", name, text);
}

static void show_number(const char *name, int64_t number)
{
    if (number)
        fprintf(stderr, " %s=%" PRId64, name, number);
}

static void show_post(const struct m_post *post)
{
    fprintf(stderr, " %s uid=%" PRIu32 " flags=%x", post->to, post->uid, post->flags);
    show_text("key", post->key);
    show_text("tag", post->tag);
    show_text("after_tag", post->after_tag);
    show_text("cron", post->cron);
    show_number("every", post->every_ns);
    show_number("ttl", post->ttl_ns);
    show_number("priority", post->priority);
    show_number("on_close", post->on_close);
    SHOW_FLAG(post->exclusive, "exclusive");
    SHOW_FLAG(post->is_unique, "unique");
    SHOW_FLAG(post->retain, "retain");
}

static void show_message(const struct m_looper *looper, const struct m_message *message)
{
    fprintf(stderr, "  %" PRIu64, message->id);
    show_post(&message->post);
    show_number("due_in", ns_add(ask_when(looper, message), -looper->model->now_ns));
    SHOW_FLAG(message->pending, "pending");
    SHOW_FLAG(message->waiting, "waiting");
    SHOW_FLAG(message->blocked, "blocked");
    SHOW_FLAG(message->is_value, "value");
    EACH(copy, message->copies) {
        fprintf(stderr, " [%s #%" PRIu32, copy->group->name, copy->attempts);
        SHOW_FLAG(copy->under_way, "under way");
        SHOW_FLAG(copy->leased, "leased");
        SHOW_FLAG(copy->backing_off, "backing off");
        SHOW_FLAG(copy->dead, "dead");
        SHOW_FLAG(copy->retried, "retried");
        fputc(']', stderr);
    }
    fputc('\n', stderr);
}

static void show_looper(struct m_looper *looper)
{
    fprintf(stderr, "looper %s:", looper->name);
    show_number("max_messages", looper->settings.max_messages);
    SHOW_FLAG(ask_paused(looper), "paused");
    SHOW_FLAG(looper->quitting, "quitting");
    EACH(group, looper->groups)
        fprintf(stderr, " [%s %s max_per_topic=%" PRId64 "]", group->name, group->pattern,
                group->settings.max_per_topic);
    fputc('\n', stderr);
    EACH_MESSAGE(message, looper)
        show_message(looper, message);
}

void model_violated(const char *condition, const char *file, int line)
{
    fprintf(stderr,
            "%s:%d: not true: %s\nseed %" PRIu64 ", %lu allocations failed, operation %u:", file,
            line, condition, history.seed, fault.failed, history.count);
    for (unsigned i = history.count - MIN(history.count, HISTORY); i < history.count; i++)
        fprintf(stderr, " %s", history.names[i % HISTORY]);
    fputc('\n', stderr);
    if (history.model)
        EACH(looper, history.model->loopers)
            show_looper(looper);
    abort();
}
