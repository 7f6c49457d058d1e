/* `mqctl work`: a group member that runs a job for each lease. A job waits for a free place, runs,
 * and is kept until the daemon has answered its ack or nack. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/address.h"
#include "base/utf8.h"
#include "mqctl/child.h"
#include "mqctl/input.h"
#include "mqctl/job.h"
#include "mqctl/session.h"
#include "mqctl/signals.h"

#define LEASE_TIME_NS (30 * NS_PER_SEC)
/* A refused touch is the only sign of a lost lease, so they come far oftener than it needs. */
#define TOUCH_NS NS_PER_SEC
/* timeout(1) and others send SIGTERM twice: to the process, then to its group. */
#define ECHO_NS NS_PER_SEC
/* However short the lease, a worker that is merely slow does not lose its jobs to their guards. */
#define SILENCE_MIN_NS (2 * NS_PER_SEC)

struct worker {
    struct session *session;
    struct list jobs;
    size_t running, max_running;
    int64_t subscription;
    int64_t remaining; /* messages that --count still allows */
    int64_t lease_ns;
    int64_t touch_ns;   /* when to renew the leases next */
    int64_t sigterm_ns; /* when the first came, or 0 */
    bool stopping;
    int status, fatal_signal;
};

static int64_t touch_interval_ns(const struct worker *worker)
{
    return MIN(TOUCH_NS, worker->lease_ns / 3);
}

static void send_verdict(struct worker *worker, struct job *job, bool succeeded)
{
    mqd_add_int(worker->session->mq, "lease", job->lease);
    job->verdict = session_send(worker->session);
    job->finished = true;
    job->succeeded = succeeded;
    buffer_deinit(&job->output);
}

static void release(struct worker *worker, struct job *job)
{
    mqd_begin(worker->session->mq, "nack");
    mqd_add_bool(worker->session->mq, "release", true);
    send_verdict(worker, job, false);
}

static void release_ended(struct worker *worker, struct job *job, const char *cause)
{
    say("message %" PRId64 " to %s is released: %s", job->msg, job->to, cause);
    release(worker, job);
}

static void fail(struct worker *worker, struct job *job, const char *what, const char *detail)
{
    char reason[512];

    snprintf(reason, sizeof(reason), "%s%s", what, detail);
    say("message %" PRId64 " to %s failed attempt %" PRId64 ": %s", job->msg, job->to, job->attempt,
        reason);
    mqd_begin(worker->session->mq, "nack");
    mqd_add_text_n(worker->session->mq, "reason", reason, utf8_valid_size(span_of(reason)));
    send_verdict(worker, job, false);
}

static void acknowledge(struct worker *worker, struct job *job)
{
    CLEANUP(buffer_deinit) struct buffer result = { 0 };
    struct body_problem problem;

    if (args_has(worker->session->args, OPT_REPLY) &&
        !body_encode(&result, body_trim(must_span(&job->output)), BODY_GUESS, &problem)) {
        fail(worker, job, "the output is ", problem.text);
        return;
    }
    if (job->overflowed ||
        mqd_unsent(worker->session->mq) + buffer_size(&result) > JOB_OUTPUT_MAX) {
        fail(worker, job, "the output is ", "too large for a result");
        return;
    }
    mqd_begin(worker->session->mq, "ack");
    input_add_body(worker->session->mq, "result", &result);
    send_verdict(worker, job, true);
}

static void lose(struct job *job, const char *cause)
{
    if (job->lease && (job->guard.pid || job->succeeded))
        say("lost the lease on message %" PRId64 " (%s); %s", job->msg, cause,
            job->guard.pid ? "terminating its job" : "it may be run again");
    job->lease = 0;
    guard_order(&job->guard, GUARD_TERMINATE);
    if (!job->guard.pid)
        job_free(job);
}

static void lose_all(struct worker *worker, const char *cause)
{
    LIST_FOR_EACH_SAFE(job, &worker->jobs, struct job, link)
        lose(job, cause);
}

static void stop(struct worker *worker, int status)
{
    if (worker->stopping)
        return;
    worker->stopping = true;
    worker->status = status;
    mqd_unsubscribe(worker->session->mq, worker->subscription);
}

static void start(struct worker *worker, struct job *job)
{
    const struct args *args = worker->session->args;

    job->guard.suspend_ns = 2 * touch_interval_ns(worker);
    job->guard.kill_ns = MAX(worker->lease_ns, SILENCE_MIN_NS);
    int r = job_start(job, args->program, worker->session->full_path, args_has(args, OPT_REPLY));
    if (r == 0) {
        job->deadline_ns = ns_add(now_ns(), args_number(args, OPT_JOB_TIMEOUT, NS_NEVER));
        worker->running++;
    } else if (r == -EAGAIN || r == -ENOMEM || r == -EMFILE || r == -ENFILE || r == -ETXTBSY) {
        fail(worker, job, "cannot start the command: ", strerror(-r));
    } else {
        /* Every message would fail alike, and none is to blame. */
        say("cannot run '%s': %s", args->program[0], child_problem(args->program[0], r));
        stop(worker, STATUS_USAGE);
        release(worker, job);
    }
}

/* An attempt whose lease was lost may take a while to die. */
static bool runs_already(const struct worker *worker, int64_t msg)
{
    LIST_FOR_EACH(job, &worker->jobs, struct job, link)
        if (job->guard.pid && job->msg == msg)
            return true;
    return false;
}

static void start_waiting(struct worker *worker)
{
    LIST_FOR_EACH_SAFE(job, &worker->jobs, struct job, link) {
        if (job->guard.pid || job->finished)
            continue;
        if (worker->stopping) {
            release(worker, job);
        } else if (worker->running < worker->max_running && !output_is_backed_up() &&
                   !runs_already(worker, job->msg)) {
            start(worker, job);
            if (now_ns() >= worker->touch_ns)
                return; /* the leases come first */
        }
    }
}

static void finish(struct worker *worker, struct job *job, int wait_status)
{
    wait_status = job_ended(job, wait_status);
    worker->running--;
    if (!job->lease)
        job_free(job);
    else if (job->timed_out)
        fail(worker, job, "timed out after ",
             words_duration(worker->session->args->numbers[OPT_JOB_TIMEOUT] / NS_PER_MS).text);
    else if (wait_status == GUARD_ABANDONED)
        release_ended(worker, job, "mqctl was stopped for longer than the lease time");
    else if (wait_status != 0 && job_was_signalled(job, wait_status))
        release_ended(worker, job, child_describe(wait_status).text);
    else if (wait_status != 0)
        fail(worker, job, "", child_describe(wait_status).text);
    else
        acknowledge(worker, job);
}

/* Waits for any child, since as process 1 of a container mqctl inherits orphans too. */
static void reap(struct worker *worker)
{
    int wait_status;

    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;)
        LIST_FOR_EACH_SAFE(job, &worker->jobs, struct job, link)
            if (job->guard.pid == pid)
                finish(worker, job, wait_status);
}

static void pass_on(struct worker *worker, int number)
{
    LIST_FOR_EACH(job, &worker->jobs, struct job, link)
        job_signal(job, number);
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
    LIST_FOR_EACH(job, &worker->jobs, struct job, link)
        guard_order(&job->guard, GUARD_SUSPEND);
    signals_stop(SIGTSTP);
    worker->touch_ns = 0;
}

static void on_signal(struct worker *worker, int number)
{
    if (number == SIGCHLD) {
        reap(worker);
    } else if (number == SIGTSTP) {
        suspend(worker);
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
    const char *error = event_text(reply, "error");
    bool gone = strcmp(error, "not_found") == 0 || strcmp(error, "disconnected") == 0;

    LIST_FOR_EACH_SAFE(job, &worker->jobs, struct job, link) {
        if (!request || (request != job->touch && request != job->verdict))
            continue;
        if (gone) {
            lose(job, event_text(reply, "detail"));
        } else if (request == job->touch) {
            job->touch = 0;
            guard_order(&job->guard, GUARD_RESUME);
        } else if (*error && job->succeeded) {
            fail(worker, job, "the result was refused: ", event_text(reply, "detail"));
        } else {
            job_free(job);
        }
    }
}

static void on_event(struct worker *worker, const struct mqd_event *event)
{
    enum mqd_kind kind = mqd_event_kind(event);

    if (kind != MQD_REPLY)
        session_echo(worker->session, event);
    if (kind == MQD_MESSAGE) {
        job_new(&worker->jobs, event);
        worker->remaining--;
        /* The daemon sees room that we don't: a lease has run out. Find out which. */
        if (worker->running == worker->max_running)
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
        say("%s (%s)", event_text(event, "detail"), event_text(event, "error"));
        stop(worker, STATUS_REFUSED);
    }
}

static void keep_leases(struct worker *worker)
{
    if (now_ns() < worker->touch_ns)
        return;
    worker->touch_ns = now_ns() + touch_interval_ns(worker);
    LIST_FOR_EACH(job, &worker->jobs, struct job, link) {
        guard_order(&job->guard, GUARD_BEAT);
        if (!job->lease || job->touch || job->finished)
            continue;
        mqd_begin(worker->session->mq, "touch");
        mqd_add_int(worker->session->mq, "lease", job->lease);
        job->touch = session_send(worker->session);
    }
}

/* Waits until there is something to do, and collects the jobs' output. */
static void wait_turn(struct worker *worker, struct pollfd *fds)
{
    int64_t now = now_ns(), until_ns = NS_NEVER;
    size_t count = SESSION_FDS;

    LIST_FOR_EACH(job, &worker->jobs, struct job, link) {
        if (now >= job->deadline_ns) {
            job->timed_out = true;
            job->deadline_ns = NS_NEVER;
            guard_order(&job->guard, GUARD_TERMINATE);
        }
        until_ns = MIN(until_ns, MIN(job->deadline_ns, worker->touch_ns));
        if (job->output_fd >= 0)
            fds[count++] = (struct pollfd){ job->output_fd, POLLIN, 0 };
    }
    session_wait(worker->session, fds, count, until_ns);
    count = SESSION_FDS;
    LIST_FOR_EACH(job, &worker->jobs, struct job, link)
        if (job->output_fd >= 0 && fds[count++].revents)
            job_read(job);
}

static void warn_of_overlaps(struct session *session, const char *group, struct span pattern)
{
    const struct mqd_event *reply;
    struct record other;

    request_groups(session->mq, address_looper(pattern));
    if (mqd_call(session->mq, &reply) < 0)
        return;
    for (struct json_reader list = event_list(reply, "groups"); record_next(&list, &other);)
        if (!record_is(&other, "group", group) &&
            patterns_overlap(pattern, span_of(record_text(&other, "to"))))
            say("warning: the new group '%s' overlaps the group '%s', so a message that matches "
                "both is worked on twice; 'mqctl ungroup' removes a group",
                group, record_text(&other, "group"));
}

static int64_t join_group(struct session *session)
{
    char scratch[PATTERN_MAX];
    struct span pattern = pattern_expand(span_of(session->args->operands[0]), scratch);
    CLEANUP(freep) char *unnamed = must(strndup(pattern.data, pattern.size));
    const char *group = session->args->texts[OPT_GROUP];

    session_begin(session, "subscribe");
    if (!group)
        mqd_add_text(session->mq, "group", group = unnamed);
    const struct mqd_event *reply = session_call(session);
    int64_t request = mqd_event_request(reply);
    if (mqd_get_bool(reply, "created"))
        warn_of_overlaps(session, group, pattern);
    return request;
}

/* Jobs that write to a closed pipe would fail one message after another. */
static void on_closed_output(void)
{
    signals_post(SIGPIPE);
}

int run_work(const struct args *args)
{
    int r = child_check(args->program[0]);
    if (r < 0)
        die(STATUS_USAGE, "cannot run '%s': %s", args->program[0],
            child_problem(args->program[0], r));

    SESSION session = session_open(args, MQD_RECONNECT);
    struct worker worker = {
        .session = &session,
        .max_running = (size_t)args_number(args, OPT_JOBS, 1),
        .lease_ns = args_number(args, OPT_LEASE_TIME, LEASE_TIME_NS),
        .remaining = args_number(args, OPT_COUNT, INT64_MAX),
    };
    CLEANUP(freep)
    struct pollfd *fds = must(calloc(SESSION_FDS + worker.max_running, sizeof(*fds)));

    list_init(&worker.jobs);
    signals_catch(
        (const int[]){ SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, 0 });
    output_never_block();
    output_on_close(on_closed_output);
    worker.subscription = join_group(&session);
    mqd_set_timeout(session.mq, SESSION_GRACE_MS);
    while (!list_is_empty(&worker.jobs) || (worker.remaining && !worker.stopping)) {
        wait_turn(&worker, fds);
        for (int number; (number = signals_take());)
            on_signal(&worker, number);
        for (const struct mqd_event *event; (event = session_take(&session));)
            on_event(&worker, event);
        keep_leases(&worker);
        start_waiting(&worker);
    }
    signals_uncatch();
    if (worker.fatal_signal)
        die_of_signal(worker.fatal_signal);
    return worker.status;
}
