#include "mqctl/daemon/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/list.h"
#include "base/utf8.h"
#include "mqctl/run/signals.h"
#include "mqctl/text/body.h"

/* A refused touch is the only sign of a lost lease, so touch more often than renewal needs. */
#define TOUCH_NS NS_PER_SEC
/* timeout(1) and others send SIGTERM twice: to the process, then to its group. */
#define ECHO_NS NS_PER_SEC
/* However short the lease, a worker that is merely slow does not lose its jobs to their guards. */
#define SILENCE_MIN_NS (2 * NS_PER_SEC)

/* A lease waits for a free place, runs its job, and lasts until its ack or nack is answered. */
struct lease {
    struct list link;
    int64_t id; /* 0 once it is lost */
    int64_t msg, attempt;
    char *to;
    char *reason;          /* of its failure */
    struct buffer message; /* its line, until the job starts */
    struct job job;
    int64_t touch, report;    /* the requests that await their replies, or 0 */
    bool reported, succeeded; /* what the daemon has been told */
    bool interrupted;         /* by a `remove` */
    bool hopeless;            /* its failure gives the message up */
};

struct worker {
    struct connection *conn;
    const struct worker_plan *plan;
    struct list leases;
    size_t running;
    int64_t subscription;
    int64_t remaining;  /* of the plan's count */
    int64_t touch_ns;   /* when to renew the leases next */
    int64_t sigterm_ns; /* when the first came, or 0 */
    bool stopping;
    int status, fatal_signal;
};

static void lease_new(struct worker *worker, const struct mqd_event *message)
{
    struct lease *lease = must(malloc(sizeof(*lease)));

    *lease = (struct lease){
        .id = mqd_get_int(message, "lease"),
        .msg = mqd_get_int(message, "msg"),
        .attempt = mqd_get_int(message, "attempt"),
        .to = must(strdup(event_text(message, "to"))),
    };
    job_init(&lease->job);
    buffer_append(&lease->message, event_line(message));
    list_append(&worker->leases, &lease->link);
}

static void lease_free(struct lease *lease)
{
    list_unlink(&lease->link);
    job_deinit(&lease->job);
    buffer_deinit(&lease->message);
    free(lease->to);
    free(lease->reason);
    free(lease);
}

static int64_t touch_interval_ns(const struct worker *worker)
{
    return MIN(TOUCH_NS, worker->plan->lease_ns / 3);
}

static void send_report(struct worker *worker, struct lease *lease, bool succeeded)
{
    mqd_add_int(worker->conn->mq, "lease", lease->id);
    lease->report = connection_send(worker->conn);
    lease->reported = true;
    lease->succeeded = succeeded;
    buffer_deinit(&lease->job.output.kept);
}

static void release(struct worker *worker, struct lease *lease)
{
    mqd_begin(worker->conn->mq, "nack");
    mqd_add_bool(worker->conn->mq, "release", true);
    send_report(worker, lease, false);
}

static void release_ended(struct worker *worker, struct lease *lease, const char *cause)
{
    say("message %" PRId64 " to %s is released: %s", lease->msg, lease->to, cause);
    release(worker, lease);
}

static void send_failure(struct worker *worker, struct lease *lease)
{
    CLEANUP(buffer_deinit) struct buffer detail = { 0 };
    struct mqd *mq = worker->conn->mq;

    tap_text(&lease->job.errors, &detail);
    mqd_begin(mq, "nack");
    mqd_add_text(mq, "reason", lease->reason);
    if (must_span(&detail).size)
        mqd_add_text_n(mq, "detail", buffer_span(&detail).data, buffer_size(&detail));
    if (lease->hopeless)
        mqd_add_bool(mq, "dead", true);
    send_report(worker, lease, false);
}

static void fail(struct worker *worker, struct lease *lease, const char *what, const char *cause)
{
    char reason[512];

    snprintf(reason, sizeof(reason), "%s%s", what, cause);
    say("message %" PRId64 " to %s failed attempt %" PRId64 "%s: %s", lease->msg, lease->to,
        lease->attempt, lease->hopeless ? " and is given up" : "", reason);
    lease->reason = must(strndup(reason, utf8_valid_size(span_of(reason))));
    send_failure(worker, lease);
}

static void acknowledge(struct worker *worker, struct lease *lease)
{
    CLEANUP(buffer_deinit) struct buffer result = { 0 };
    struct body_problem problem;

    if (worker->plan->replies &&
        !body_encode(&result, body_trim(must_span(&lease->job.output.kept)), BODY_GUESS,
                     &problem)) {
        fail(worker, lease, "the output is ", problem.text);
        return;
    }
    if (lease->job.output.overflowed ||
        mqd_unsent(worker->conn->mq) + buffer_size(&result) > TAP_OUTPUT_MAX) {
        fail(worker, lease, "the output is ", "too large for a result");
        return;
    }
    mqd_begin(worker->conn->mq, "ack");
    connection_add_json(worker->conn, "result", &result);
    send_report(worker, lease, true);
}

static void lose(struct lease *lease, const char *cause)
{
    if (lease->id && (job_is_running(&lease->job) || lease->succeeded))
        say("lost the lease on message %" PRId64 " (%s); %s", lease->msg, cause,
            job_is_running(&lease->job) ? "terminating its job" : "it may be run again");
    lease->id = 0;
    guard_order(&lease->job.guard, GUARD_TERMINATE);
    if (!job_is_running(&lease->job))
        lease_free(lease);
}

static void lose_all(struct worker *worker, const char *cause)
{
    LIST_FOR_EACH_SAFE(lease, &worker->leases, struct lease, link)
        lose(lease, cause);
}

static void stop(struct worker *worker, int status)
{
    if (worker->stopping)
        return;
    worker->stopping = true;
    worker->status = status;
    mqd_unsubscribe(worker->conn->mq, worker->subscription);
}

static void set_variables(struct child_plan *command, const struct record *message)
{
    static const char *const numbers[][2] = {
        { "MQD_MSG", "msg" },   { "MQD_ATTEMPT", "attempt" }, { "MQD_WHAT", "what" },
        { "MQD_WHEN", "when" }, { "MQD_MISSED", "missed" },
    };

    child_set_variable(command, "MQD_TO", record_text(message, "to"));
    child_set_variable(command, "MQD_TAG", record_text(message, "tag"));
    child_set_variable(command, "MQD_KEY", record_text(message, "key"));
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        child_set_variable(command, numbers[i][0],
                           words("%" PRId64, record_int(message, numbers[i][1])).text);
}

static void start_job(struct worker *worker, struct lease *lease, const struct job_plan *job)
{
    const struct worker_plan *plan = worker->plan;
    int r = job_start(&lease->job, job);

    if (r == 0) {
        worker->running++;
    } else if (!plan->program || r == -EAGAIN || r == -ENOMEM || r == -EMFILE || r == -ENFILE ||
               r == -ETXTBSY) {
        fail(worker, lease, "cannot start the command: ", strerror(-r));
    } else {
        /* Every message would fail alike, and none is to blame. */
        child_report(plan->program[0], r);
        stop(worker, STATUS_USAGE);
        release(worker, lease);
    }
}

static void start(struct worker *worker, struct lease *lease)
{
    const struct worker_plan *plan = worker->plan;
    CLEANUP(buffer_deinit) struct buffer input = { 0 }, scratch = { 0 };
    struct record message;

    record_parse(&message, must_span(&lease->message));
    buffer_append(&input, body_text(record_value(&message, "body"), &scratch));
    buffer_append(&input, SPAN("\n"));
    must_span(&scratch);

    struct job_plan job = {
        .command.argv = plan->program,
        .input = must_span(&input),
        .taps_output = plan->replies,
        .taps_errors = plan->keeps_stderr,
        .deadline_ns = ns_add(now_ns(), plan->job_timeout_ns),
        .patience = { 2 * touch_interval_ns(worker), MAX(plan->lease_ns, SILENCE_MIN_NS) },
    };
    set_variables(&job.command, &message);
    const char *refusal = plan->choose ? plan->choose(plan->context, &message, &job) : NULL;

    lease->hopeless = refusal;
    if (refusal)
        fail(worker, lease, "", refusal);
    else
        start_job(worker, lease, &job);
    buffer_deinit(&job.command.variables);
    buffer_deinit(&lease->message);
}

static bool has_room(const struct worker *worker)
{
    return worker->running < worker->plan->max_jobs && !output_is_backed_up() &&
           !(worker->plan->keeps_stderr && output_errors_are_backed_up());
}

/* An attempt whose lease was lost may take a while to die. The daemon no longer keeps the others of
 * its address from starting beside it. */
static bool runs_already(const struct worker *worker, const struct lease *next)
{
    LIST_FOR_EACH(lease, &worker->leases, struct lease, link)
        if (job_is_running(&lease->job) &&
            (lease->msg == next->msg || (!lease->id && strcmp(lease->to, next->to) == 0)))
            return true;
    return false;
}

static void start_waiting(struct worker *worker)
{
    LIST_FOR_EACH_SAFE(lease, &worker->leases, struct lease, link) {
        if (job_is_running(&lease->job) || lease->reported)
            continue;
        if (lease->interrupted) {
            fail(worker, lease, "", "interrupted");
        } else if (worker->stopping) {
            release(worker, lease);
        } else if (has_room(worker) && !runs_already(worker, lease)) {
            start(worker, lease);
            if (now_ns() >= worker->touch_ns)
                return; /* the leases come first */
        }
    }
}

static void fail_by_status(struct worker *worker, struct lease *lease, int wait_status)
{
    lease->hopeless = WIFEXITED(wait_status) && worker->plan->dead_on[WEXITSTATUS(wait_status)];
    fail(worker, lease, "", child_describe(wait_status).text);
}

static void finish(struct worker *worker, struct lease *lease, int wait_status)
{
    wait_status = job_ended(&lease->job, wait_status);
    worker->running--;
    if (!lease->id)
        lease_free(lease);
    else if (lease->interrupted)
        fail(worker, lease, "", "interrupted");
    else if (lease->job.timed_out)
        fail(worker, lease, "timed out after ",
             words_duration(worker->plan->job_timeout_ns / NS_PER_MS).text);
    else if (wait_status == GUARD_ABANDONED)
        release_ended(worker, lease, "mqctl was stopped for longer than the lease time");
    else if (wait_status != 0 && job_was_signalled(&lease->job, wait_status))
        release_ended(worker, lease, child_describe(wait_status).text);
    else if (wait_status != 0)
        fail_by_status(worker, lease, wait_status);
    else
        acknowledge(worker, lease);
}

/* Waits for any child, since as process 1 of a container mqctl inherits orphans too. */
static void reap(struct worker *worker)
{
    int wait_status;

    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;)
        LIST_FOR_EACH_SAFE(lease, &worker->leases, struct lease, link)
            if (lease->job.guard.pid == pid)
                finish(worker, lease, wait_status);
}

static void pass_on(struct worker *worker, int number)
{
    LIST_FOR_EACH(lease, &worker->leases, struct lease, link)
        job_signal(&lease->job, number);
    if (number == SIGUSR1 || number == SIGUSR2)
        return;
    if (worker->stopping && !worker->running)
        die_of_signal(number); /* all that is left is a daemon that does not answer */
    if (number != SIGTERM)
        worker->fatal_signal = number;
    stop(worker, STATUS_DONE);
}

/* The jobs go on when the daemon has confirmed their leases. */
static void suspend(struct worker *worker)
{
    LIST_FOR_EACH(lease, &worker->leases, struct lease, link)
        guard_order(&lease->job.guard, GUARD_SUSPEND);
    signals_stop(SIGTSTP);
    worker->touch_ns = 0;
}

static void on_signal(struct worker *worker, int number)
{
    if (number == SIGCHLD) {
        reap(worker);
    } else if (number == SIGTSTP) {
        suspend(worker);
    } else if (number == SIGHUP && worker->plan->on_hangup) {
        worker->plan->on_hangup(worker->plan->context);
    } else if (number == SIGPIPE) {
        stop(worker, STATUS_DONE);
    } else if (number == SIGTERM && !worker->sigterm_ns) {
        worker->sigterm_ns = now_ns();
        output_hurry();
        stop(worker, STATUS_DONE);
        if (worker->running)
            say("finishing %s first", words_count((int64_t)worker->running, "job", "jobs").text);
    } else if (number != SIGTERM || now_ns() - worker->sigterm_ns > ECHO_NS) {
        pass_on(worker, number);
    }
}

static void on_reply(struct worker *worker, const struct mqd_event *reply)
{
    int64_t request = mqd_event_request(reply);
    bool refused = !mqd_get_bool(reply, "ok");

    LIST_FOR_EACH_SAFE(lease, &worker->leases, struct lease, link) {
        if (!request || (request != lease->touch && request != lease->report))
            continue;
        if (event_is(reply, "error", "not_found") || event_is_cut_off(reply)) {
            lose(lease, event_text(reply, "detail"));
        } else if (request == lease->touch) {
            lease->touch = 0;
            guard_order(&lease->job.guard, GUARD_RESUME);
        } else if (refused && lease->succeeded) {
            fail(worker, lease, "the result was refused: ", event_text(reply, "detail"));
        } else if (refused && lease->reason && buffer_size(&lease->job.errors.kept)) {
            buffer_deinit(&lease->job.errors.kept); /* it may be too long for `max_line` */
            send_failure(worker, lease);
        } else {
            lease_free(lease);
        }
    }
}

static void interrupt(struct worker *worker, int64_t id)
{
    LIST_FOR_EACH(lease, &worker->leases, struct lease, link) {
        if (lease->id != id)
            continue;
        lease->interrupted = true;
        guard_order(&lease->job.guard, GUARD_TERMINATE);
    }
}

static void on_event(struct worker *worker, const struct mqd_event *event)
{
    enum mqd_kind kind = mqd_event_kind(event);

    if (kind != MQD_REPLY)
        connection_echo(worker->conn, event);
    if (kind == MQD_MESSAGE) {
        lease_new(worker, event);
        worker->remaining--;
        /* With every place taken, a new lease means that one has run out. A touch tells which. */
        if (worker->running == worker->plan->max_jobs)
            worker->touch_ns = 0;
    } else if (kind == MQD_REPLY) {
        on_reply(worker, event);
    } else if (kind == MQD_DISCONNECTED) {
        lose_all(worker, "the connection ended");
    } else if (kind == MQD_QUIT) {
        lose_all(worker, "the looper quit");
        stop(worker, STATUS_DONE);
    } else if (kind == MQD_UNGROUPED) {
        say("the group '%s' was removed", event_text(event, "group"));
        lose_all(worker, "its group is gone");
        stop(worker, STATUS_DONE);
    } else if (kind == MQD_ENDED) {
        event_say_refusal(event);
        stop(worker, STATUS_REFUSED);
    } else if (kind == MQD_INTERRUPT) {
        interrupt(worker, mqd_get_int(event, "lease"));
    }
    if (worker->plan->on_event)
        worker->plan->on_event(worker->plan->context, event);
}

static void keep_leases(struct worker *worker)
{
    if (now_ns() < worker->touch_ns)
        return;
    worker->touch_ns = now_ns() + touch_interval_ns(worker);
    LIST_FOR_EACH(lease, &worker->leases, struct lease, link) {
        guard_order(&lease->job.guard, GUARD_BEAT);
        if (!lease->id || lease->touch || lease->reported)
            continue;
        mqd_begin(worker->conn->mq, "touch");
        mqd_add_int(worker->conn->mq, "lease", lease->id);
        lease->touch = connection_send(worker->conn);
    }
}

/* Waits until there is something to do, and collects the jobs' output. */
static void wait_turn(struct worker *worker, struct pollfd *fds)
{
    int64_t now = now_ns(), until_ns = NS_NEVER;
    size_t count = CONNECTION_FDS;

    output_flush();
    const bool taps = !output_errors_are_backed_up();

    LIST_FOR_EACH(lease, &worker->leases, struct lease, link) {
        job_enforce(&lease->job, now);
        until_ns = MIN(until_ns, MIN(lease->job.deadline_ns, worker->touch_ns));
        if (lease->job.output.fd >= 0)
            fds[count++] = (struct pollfd){ lease->job.output.fd, POLLIN, 0 };
        if (lease->job.errors.fd >= 0 && taps)
            fds[count++] = (struct pollfd){ lease->job.errors.fd, POLLIN, 0 };
    }
    connection_wait(worker->conn, fds, count, until_ns);
    count = CONNECTION_FDS;
    LIST_FOR_EACH(lease, &worker->leases, struct lease, link) {
        if (lease->job.output.fd >= 0 && fds[count++].revents)
            tap_read(&lease->job.output);
        if (lease->job.errors.fd >= 0 && taps && fds[count++].revents)
            tap_read(&lease->job.errors);
    }
}

/* Jobs that write to a closed pipe would fail one message after another. */
static void on_closed_output(void)
{
    signals_post(SIGPIPE);
}

int worker_run(struct connection *conn, const struct worker_plan *plan)
{
    struct worker worker = { conn, plan, .remaining = plan->count };
    CLEANUP(freep)
    struct pollfd *fds = must(calloc(CONNECTION_FDS + 2 * plan->max_jobs, sizeof(*fds)));

    list_init(&worker.leases);
    child_widen_own_limit(); /* a job may take two pipes */
    signals_catch(
        (const int[]){ SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, 0 });
    output_never_block();
    output_on_close(on_closed_output);
    worker.subscription = plan->join(plan->context);
    mqd_set_timeout(conn->mq, CONNECTION_GRACE_MS);
    while (!list_is_empty(&worker.leases) || (worker.remaining && !worker.stopping)) {
        wait_turn(&worker, fds);
        for (int number; (number = signals_take());)
            on_signal(&worker, number);
        for (const struct mqd_event *event; (event = connection_take(conn));)
            on_event(&worker, event);
        keep_leases(&worker);
        start_waiting(&worker);
    }
    signals_uncatch();
    if (worker.fatal_signal)
        die_of_signal(worker.fatal_signal);
    return worker.status;
}
