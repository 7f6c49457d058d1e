#include "bridge/relay.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/now.h"
#include "bridge/log.h"
#include "bridge/stream.h"

#define DEFAULT_WINDOW 1024
#define DEFAULT_SHARE_WINDOW 1
#define BACKOFF_MIN_NS (50 * NS_PER_MS)
#define BACKOFF_MAX_NS (2 * NS_PER_SEC)
#define REMINDER_NS (60 * NS_PER_SEC)
#define STOP_GRACE_NS (60 * NS_PER_SEC)
#define UNSENT_MAX MIB

static int64_t clock_now_ns(void)
{
    return now_on(CLOCK_MONOTONIC);
}

int relay_new(struct relay **out, const struct relay_type *type, const struct options *options,
              const struct rule *rule, const char *machine, struct problem *problem)
{
    struct relay *relay = *out = calloc(1, type->size);
    char name[128];

    if (!relay)
        return problem_set(problem, -ENOMEM, "out of memory");
    *relay = (struct relay){ .type = type, .options = options, .rule = rule, .machine = machine };
    relay->window = rule->import && options->share ? DEFAULT_SHARE_WINDOW : DEFAULT_WINDOW;
    if (options->window)
        relay->window = (size_t)options->window;
    type->init(relay);
    snprintf(name, sizeof(name), "mqd-bridge %s %s", type->name, machine);
    return hub_init(&relay->hub, options, name, problem);
}

void relay_free(struct relay *relay)
{
    if (relay)
        hub_deinit(&relay->hub);
    free(relay);
}

void relay_log(const struct relay *relay, const char *format, ...)
{
    char text[1536];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    log_line("%s %s: %s", relay->type->name, relay->rule->pattern, text);
}

static void announce(struct relay *relay)
{
    if (!relay->announced)
        relay_log(relay, "running");
    relay->announced = true;
}

/* Compares two texts but for their numbers, which change from one try to the next. */
static bool is_same_trouble(const char *a, const char *b)
{
    static const char digits[] = "0123456789";

    for (;; a++, b++) {
        a += strspn(a, digits);
        b += strspn(b, digits);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static void report(struct relay *relay, const struct problem *problem)
{
    if (is_same_trouble(problem->text, relay->logged.text) &&
        relay->now_ns - relay->logged_ns < REMINDER_NS)
        return;
    relay_log(relay, "waiting: %s", problem->text);
    relay->logged = *problem;
    relay->logged_ns = relay->now_ns;
    relay->announced = false;
}

/* Halts, and sets the time to try again. @problem may be NULL. */
static void back_off(struct relay *relay, const struct problem *problem)
{
    bool was_running = relay->running;

    relay->now_ns = clock_now_ns();
    if (problem)
        report(relay, problem);
    relay->running = false;
    if (was_running)
        relay->type->halt(relay);
    relay->backoff_ns = MIN(MAX(2 * relay->backoff_ns, BACKOFF_MIN_NS), BACKOFF_MAX_NS);
    relay->retry_ns = relay->now_ns + relay->backoff_ns;
}

void relay_fail(struct relay *relay, const char *format, ...)
{
    struct problem problem;
    va_list args;

    if (!relay->running)
        return;
    va_start(args, format);
    vsnprintf(problem.text, sizeof(problem.text), format, args);
    va_end(args);
    relay->refused = true;
    back_off(relay, &problem);
}

void relay_succeed(struct relay *relay)
{
    if (!relay->running)
        return;
    relay->backoff_ns = 0;
    relay->refused = false;
    announce(relay);
}

int64_t relay_send(struct relay *relay, unsigned flags)
{
    int64_t request = mqd_send(relay->mq, flags);

    if (mqd_unsent(relay->mq) > UNSENT_MAX)
        mqd_flush(relay->mq); /* a failure comes as an event too */
    return request;
}

static void lose(struct relay *relay, const char *what, const char *why)
{
    struct problem problem;

    problem_set(&problem, 0, "lost %s%s%s", what, why ? ": " : "", why ? why : "");
    relay->refused = false;
    relay->backoff_ns = 0;
    relay->logged_ns = relay->now_ns - REMINDER_NS;
    back_off(relay, &problem);
}

static void close_mqd(struct relay *relay)
{
    if (relay->mq)
        relay->type->detach(relay);
    mqd_close(relay->mq);
    relay->mq = NULL;
}

/* Only an answer shows that mqd is there, and has room for one more client. */
static int greet_mqd(struct relay *relay, struct problem *problem)
{
    const struct mqd_event *pong;

    mqd_begin(relay->mq, "ping");
    int r = mqd_call(relay->mq, &pong);
    if (r < 0)
        return problem_set(problem, r, "cannot ping mqd: %s", mqd_error_detail(relay->mq));
    return relay->type->attach ? relay->type->attach(relay, pong, problem) : 0;
}

/* Without MQD_RECONNECT: a new daemon must be asked who it is before it hands out a message. */
static int open_mqd(struct relay *relay, struct problem *problem)
{
    int r = mqd_open(&relay->mq, relay->options->socket, 0);

    if (r == 0)
        r = MIN(mqd_fd(relay->mq), 0);
    if (r < 0)
        problem_set(problem, r, "cannot connect to mqd at %s: %s", relay->options->socket,
                    strerror(-r));
    else
        r = greet_mqd(relay, problem);
    if (r < 0)
        close_mqd(relay);
    return r;
}

static int start(struct relay *relay, struct problem *problem)
{
    hub_was_lost(&relay->hub);
    int r = hub_connect(&relay->hub, problem);
    if (r == 0)
        r = stream_ensure(&relay->hub, relay->options, relay->rule, &relay->stream_bytes, problem);
    if (r == 0)
        r = relay->type->start(relay, problem);
    if (r < 0)
        return r;

    relay->running = true;
    if (!relay->refused)
        announce(relay);
    return 0;
}

/* Connects to mqd, or else starts. Never both in one pass: `attach` may cause events from mqd,
 * which must be taken before `start`. */
static void recover(struct relay *relay)
{
    struct problem problem;
    int r = relay->mq ? start(relay, &problem) : open_mqd(relay, &problem);

    if (r < 0)
        back_off(relay, r == -EAGAIN && relay->mq ? NULL : &problem);
}

/* Returns why @event means that the connection must be made anew, or NULL. */
static const char *end_of_mqd(const struct mqd_event *event)
{
    if (mqd_event_kind(event) == MQD_DISCONNECTED)
        return mqd_get_text(event, "detail", NULL);
    if (mqd_event_kind(event) == MQD_QUIT)
        return "the looper has quit";
    if (mqd_event_kind(event) == MQD_UNGROUPED)
        return "the group was removed";
    return NULL;
}

/* Takes every event that is waiting; the window bounds their number. */
static void read_mqd(struct relay *relay)
{
    const struct mqd_event *event;
    int r;

    while (relay->mq && (r = mqd_process(relay->mq, &event)) != 0) {
        const char *why = r < 0 ? mqd_error_detail(relay->mq) : end_of_mqd(event);
        if (why) {
            lose(relay, "mqd", why);
            close_mqd(relay);
        } else {
            relay->type->take_event(relay, event);
        }
    }
}

static void read_hub(struct relay *relay)
{
    hub_collect(&relay->hub);
    for (natsMsg *msg; (msg = hub_next(&relay->hub));) {
        relay->type->take_msg(relay, msg);
        natsMsg_Destroy(msg);
    }
    if (hub_was_lost(&relay->hub) && relay->running)
        lose(relay, "NATS", NULL);
}

static void wait_until(struct relay *relay, int64_t deadline_ns)
{
    struct pollfd fds[] = {
        { .fd = relay->hub.wake_fd, .events = POLLIN },
        { .fd = relay->mq ? mqd_fd(relay->mq) : -1, .events = POLLIN },
    };
    int64_t wait_ms = ns_to_ms(deadline_ns - clock_now_ns()) + 1;

    poll(fds, ARRAY_LEN(fds), (int)MIN(MAX(wait_ms, 0), INT32_MAX));
}

static bool has_stopped(struct relay *relay)
{
    return relay->stop_ns && (!relay->type->is_busy(relay) || relay->stop_requests > 1 ||
                              relay->now_ns >= relay->stop_ns);
}

/* Returns when the next pass is due. */
static int64_t run_pass(struct relay *relay)
{
    relay->now_ns = clock_now_ns();
    read_mqd(relay);
    relay->now_ns = clock_now_ns();
    read_hub(relay);
    if (relay->stop_requests && !relay->stop_ns) {
        relay->stop_ns = relay->now_ns + STOP_GRACE_NS;
        relay->type->wind_down(relay);
        read_hub(relay);
    }
    if (!relay->running && !relay->stop_ns && relay->now_ns >= relay->retry_ns)
        recover(relay);

    relay->now_ns = clock_now_ns();
    int64_t next_ns = relay->type->tick(relay);
    if (relay->stop_ns)
        return MIN(next_ns, relay->stop_ns);
    return relay->running ? next_ns : MIN(next_ns, relay->retry_ns);
}

void *relay_run(void *context)
{
    struct relay *relay = context;

    for (int64_t next_ns = run_pass(relay); !has_stopped(relay); next_ns = run_pass(relay))
        wait_until(relay, next_ns);

    if (relay->running)
        relay->type->halt(relay);
    relay->running = false;
    read_mqd(relay); /* a lease that is left unread would fail with the connection */
    if (relay->mq)
        mqd_flush(relay->mq);
    close_mqd(relay);
    nats_ReleaseThreadMemory();
    return NULL;
}

void relay_stop(struct relay *relay)
{
    relay->stop_requests++;
    hub_wake(&relay->hub);
}
