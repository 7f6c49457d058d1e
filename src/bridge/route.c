#include "bridge/route.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/now.h"
#include "bridge/log.h"
#include "bridge/stream.h"

#define BACKOFF_MIN_NS (50 * NS_PER_MS)
#define BACKOFF_MAX_NS (2 * NS_PER_SEC)
#define REMINDER_NS (60 * NS_PER_SEC)
#define STOP_GRACE_NS (60 * NS_PER_SEC)
#define UNSENT_MAX MIB

static int64_t clock_now_ns(void)
{
    return now_on(CLOCK_MONOTONIC);
}

int route_new(struct route **out, const struct options *options, const struct rule *rule,
              const char *machine, struct problem *problem)
{
    const struct route_type *type = rule->import ? &import_type : &export_type;
    struct route *route = *out = calloc(1, type->size);
    char name[128];

    if (!route)
        return problem_set(problem, -ENOMEM, "out of memory");
    *route = (struct route){ .type = type, .options = options, .rule = rule, .machine = machine };
    type->init(route);
    snprintf(name, sizeof(name), "mqd-bridge %s %s", type->name, machine);
    return hub_init(&route->hub, options, name, problem);
}

void route_free(struct route *route)
{
    if (route)
        hub_deinit(&route->hub);
    free(route);
}

void route_log(const struct route *route, const char *format, ...)
{
    char text[1536];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    log_line("%s %s: %s", route->type->name, route->rule->pattern, text);
}

static void announce(struct route *route)
{
    if (!route->announced)
        route_log(route, "running");
    route->announced = true;
}

/* The figures in a refusal change from one try to the next. */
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

static void report(struct route *route, const struct problem *problem)
{
    if (is_same_trouble(problem->text, route->logged.text) &&
        route->now_ns - route->logged_ns < REMINDER_NS)
        return;
    route_log(route, "waiting: %s", problem->text);
    route->logged = *problem;
    route->logged_ns = route->now_ns;
    route->announced = false;
}

/* Halts, and sets the time to try again. @problem may be NULL. */
static void back_off(struct route *route, const struct problem *problem)
{
    bool was_running = route->running;

    route->now_ns = clock_now_ns();
    if (problem)
        report(route, problem);
    route->running = false;
    if (was_running)
        route->type->halt(route);
    route->backoff_ns = MIN(MAX(2 * route->backoff_ns, BACKOFF_MIN_NS), BACKOFF_MAX_NS);
    route->retry_ns = route->now_ns + route->backoff_ns;
}

void route_fail(struct route *route, const char *format, ...)
{
    struct problem problem;
    va_list args;

    if (!route->running)
        return;
    va_start(args, format);
    vsnprintf(problem.text, sizeof(problem.text), format, args);
    va_end(args);
    route->refused = true;
    back_off(route, &problem);
}

void route_succeed(struct route *route)
{
    if (!route->running)
        return;
    route->backoff_ns = 0;
    route->refused = false;
    announce(route);
}

int64_t route_send(struct route *route, unsigned flags)
{
    int64_t request = mqd_send(route->mq, flags);

    if (mqd_unsent(route->mq) > UNSENT_MAX)
        mqd_flush(route->mq); /* a failure comes as an event too */
    return request;
}

static void lose(struct route *route, const char *what, const char *why)
{
    struct problem problem;

    problem_set(&problem, 0, "lost %s%s%s", what, why ? ": " : "", why ? why : "");
    route->refused = false;
    route->backoff_ns = 0;
    route->logged_ns = route->now_ns - REMINDER_NS;
    back_off(route, &problem);
}

static void close_mqd(struct route *route)
{
    if (route->mq)
        route->type->detach(route);
    mqd_close(route->mq);
    route->mq = NULL;
}

/* Only an answer shows that mqd is there, and has room for one more client. */
static int greet_mqd(struct route *route, struct problem *problem)
{
    const struct mqd_event *pong;

    mqd_begin(route->mq, "ping");
    int r = mqd_call(route->mq, &pong);
    if (r < 0)
        return problem_set(problem, r, "cannot ping mqd: %s", mqd_error_detail(route->mq));
    return route->type->attach(route, pong, problem);
}

/* Without MQD_RECONNECT: a new daemon must be asked who it is before it hands out a message. */
static int open_mqd(struct route *route, struct problem *problem)
{
    int r = mqd_open(&route->mq, route->options->socket, 0);

    if (r == 0)
        r = MIN(mqd_fd(route->mq), 0);
    if (r < 0)
        problem_set(problem, r, "cannot connect to mqd at %s: %s", route->options->socket,
                    strerror(-r));
    else
        r = greet_mqd(route, problem);
    if (r < 0)
        close_mqd(route);
    return r;
}

static int start(struct route *route, struct problem *problem)
{
    hub_was_lost(&route->hub);
    int r = hub_connect(&route->hub, problem);
    if (r == 0)
        r = stream_ensure(&route->hub, route->options, route->rule, &route->stream_bytes, problem);
    if (r == 0)
        r = route->type->start(route, problem);
    if (r < 0)
        return r;

    route->running = true;
    if (!route->refused)
        announce(route);
    return 0;
}

/* Takes one step a pass, so that what mqd sent in answer to the last has been dealt with. */
static void recover(struct route *route)
{
    struct problem problem;
    int r = route->mq ? start(route, &problem) : open_mqd(route, &problem);

    if (r < 0)
        back_off(route, r == -EAGAIN && route->mq ? NULL : &problem);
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

/* The window bounds how much this can find. */
static void read_mqd(struct route *route)
{
    const struct mqd_event *event;
    int r;

    while (route->mq && (r = mqd_process(route->mq, &event)) != 0) {
        const char *why = r < 0 ? mqd_error_detail(route->mq) : end_of_mqd(event);
        if (why) {
            lose(route, "mqd", why);
            close_mqd(route);
        } else {
            route->type->take_event(route, event);
        }
    }
}

static void read_hub(struct route *route)
{
    hub_collect(&route->hub);
    for (natsMsg *msg; (msg = hub_next(&route->hub));) {
        route->type->take_msg(route, msg);
        natsMsg_Destroy(msg);
    }
    if (hub_was_lost(&route->hub) && route->running)
        lose(route, "NATS", NULL);
}

static void wait_until(struct route *route, int64_t deadline_ns)
{
    struct pollfd fds[] = {
        { .fd = route->hub.wake_fd, .events = POLLIN },
        { .fd = route->mq ? mqd_fd(route->mq) : -1, .events = POLLIN },
    };
    int64_t wait_ms = ns_to_ms(deadline_ns - clock_now_ns()) + 1;

    poll(fds, ARRAY_LEN(fds), (int)MIN(MAX(wait_ms, 0), INT32_MAX));
}

static bool has_stopped(struct route *route)
{
    return route->stop_ns && (!route->type->is_busy(route) || route->stop_requests > 1 ||
                              route->now_ns >= route->stop_ns);
}

/* Returns when the next pass is due. */
static int64_t run_pass(struct route *route)
{
    route->now_ns = clock_now_ns();
    read_mqd(route);
    route->now_ns = clock_now_ns();
    read_hub(route);
    if (route->stop_requests && !route->stop_ns) {
        route->stop_ns = route->now_ns + STOP_GRACE_NS;
        route->type->wind_down(route);
        read_hub(route);
    }
    if (!route->running && !route->stop_ns && route->now_ns >= route->retry_ns)
        recover(route);

    route->now_ns = clock_now_ns();
    int64_t next_ns = route->type->tick(route);
    if (route->stop_ns)
        return MIN(next_ns, route->stop_ns);
    return route->running ? next_ns : MIN(next_ns, route->retry_ns);
}

void *route_run(void *context)
{
    struct route *route = context;

    for (int64_t next_ns = run_pass(route); !has_stopped(route); next_ns = run_pass(route))
        wait_until(route, next_ns);

    if (route->running)
        route->type->halt(route);
    route->running = false;
    read_mqd(route); /* a lease that is left unread would fail with the connection */
    if (route->mq)
        mqd_flush(route->mq);
    close_mqd(route);
    nats_ReleaseThreadMemory();
    return NULL;
}

void route_stop(struct route *route)
{
    route->stop_requests++;
    hub_wake(&route->hub);
}
