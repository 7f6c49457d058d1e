/* Three NATS servers and three machines, of which one also posts the jobs. While those flow, the
 * stream's leader, the bridges and each kind of mqd are killed. */
#include <mqd.h>
#include <unistd.h>

#include "bridge/bridge.h"
#include "support/suite.h"

#define NODES 3
#define MACHINES 3
#define JOBS 10000
/* Posting stays this far ahead of the workers, so that every kill meets jobs at every stage. */
#define BACKLOG 1500
/* An election takes up to 9 s, and may need several rounds. */
#define STALL_MS 60000

struct machine {
    struct daemon *mqd;
    struct process *bridge;
    struct mqd *worker;
    unsigned done;
};

static struct node *nodes[NODES];
static struct machine machines[MACHINES];
static const char *urls;
static unsigned runs[JOBS], posted, distinct, duplicates;

static void start_cluster(void)
{
    int ports[NODES] = { port_reserve(), port_reserve(), port_reserve() };

    for (size_t i = 0; i < NODES; i++)
        nodes[i] = node_start(node_new(scratch_printf(
            "cluster { name: test, listen: 127.0.0.1:%d, routes: [ nats://127.0.0.1:%d, "
            "nats://127.0.0.1:%d ] }",
            ports[i], ports[(i + 1) % NODES], ports[(i + 2) % NODES])));
    urls = scratch_printf("%s,%s,%s", nodes[0]->url, nodes[1]->url, nodes[2]->url);
}

static void start_bridge(struct machine *machine)
{
    machine->bridge =
        BRIDGE_SPAWN(machine->mqd, urls, "--export", "out/**", "--import", "out/**=jobs", "--share",
                     "render", "--window", "64", "--ack-wait", "2s");
}

static void start_machine(struct machine *machine)
{
    machine->mqd = DAEMON_START(.state = true);
    ck_assert_int_eq(mqd_open(&machine->worker, machine->mqd->socket_path, MQD_RECONNECT), 0);
    mqd_begin(machine->worker, "subscribe");
    mqd_add_text(machine->worker, "to", "jobs");
    mqd_add_text(machine->worker, "group", "workers");
    mqd_add_int(machine->worker, "window", 64);
    mqd_add_int(machine->worker, "lease_time", 10 * STALL_MS);
    ck_assert_int_eq(mqd_call(machine->worker, NULL), 0);
    start_bridge(machine);
}

static void post_more(void)
{
    struct mqd *mq = machines[0].worker;

    if (posted == JOBS || posted > distinct + BACKLOG)
        return;
    for (unsigned batch = 100; batch--;) {
        mqd_begin(mq, "post");
        mqd_add_text(mq, "to", "out/frame");
        mqd_add_bool(mq, "durable", true);
        mqd_add_int(mq, "body", posted++);
        /* The last reply confirms the batch; work() would see a refusal. */
        ck_assert_int_ge(batch ? mqd_send(mq, MQD_QUIET) : mqd_call(mq, NULL), 0);
    }
}

static bool work(struct machine *machine)
{
    const struct mqd_event *event;

    if (mqd_process(machine->worker, &event) <= 0)
        return false;
    if (mqd_event_kind(event) == MQD_REPLY)
        ck_abort_msg("%s", mqd_event_line(event, NULL));
    if (mqd_event_kind(event) != MQD_MESSAGE)
        return true;
    int64_t job = mqd_get_int(event, "body");
    ck_assert(job >= 0 && job < posted);
    *(runs[job]++ ? &duplicates : &distinct) += 1;
    machine->done++;
    mqd_begin(machine->worker, "ack");
    mqd_add_int(machine->worker, "lease", mqd_get_int(event, "lease"));
    ck_assert_int_gt(mqd_send(machine->worker, MQD_QUIET), 0);
    return true;
}

static void flow_until(unsigned goal)
{
    for (int64_t progress_ms = scratch_now_ms(); distinct < goal;) {
        bool busy = false;
        post_more();
        for (size_t i = 0; i < MACHINES; i++)
            busy |= work(&machines[i]);
        if (busy)
            progress_ms = scratch_now_ms();
        else if (scratch_now_ms() - progress_ms > STALL_MS)
            ck_abort_msg("stuck at %u jobs: %.3000s", distinct, process_errors(machines[0].bridge));
        else
            usleep(5000);
    }
}

static struct node *kill_leader(void)
{
    const cJSON *cluster = NULL;

    WAIT_UNTIL(cJSON_HasObjectItem(
        cluster = cJSON_GetObjectItem(node_try(nodes[0], "STREAM.INFO.mqd", ""), "cluster"),
        "leader"));
    for (size_t i = 0; i < NODES; i++) {
        if (strcmp(nodes[i]->name, TEXT_OF(cluster, "leader")) == 0) {
            node_kill(nodes[i]);
            return nodes[i];
        }
    }
    ck_abort_msg("an unknown leader: %s", match_show(cluster));
}

static void crash_bridge(struct machine *machine)
{
    bridge_kill(machine->bridge);
    start_bridge(machine);
}

static void crash_mqd(struct machine *machine)
{
    const struct mqd_event *event;

    daemon_kill(machine->mqd);
    daemon_restart(machine->mqd);
    /* The jobs that the worker had been sent die with the machine. */
    do
        ck_assert_int_eq(mqd_next(machine->worker, PATIENCE_MS, &event), 1);
    while (mqd_event_kind(event) != MQD_RENEWED);
}

START_TEST(every_job_is_done_through_the_kills)
{
    start_cluster();
    for (size_t i = 0; i < MACHINES; i++)
        start_machine(&machines[i]);
    NODE_AWAIT(nodes[0], "STREAM.INFO.mqd", "{'config':{'num_replicas':3}}");
    /* A pull that an election loses is made again only after seconds, enough for all the jobs. */
    NODE_AWAIT(nodes[0], "CONSUMER.LIST.mqd", "{'consumers':[{'num_waiting':%d}]}", MACHINES);

    flow_until(1500);
    crash_bridge(&machines[0]);
    flow_until(3000);
    struct node *dead = kill_leader();
    flow_until(5500);
    crash_mqd(&machines[0]);
    flow_until(7000);
    crash_mqd(&machines[1]);
    flow_until(8000);
    bridge_kill(machines[2].bridge); /* for good, with its worker */
    mqd_close(machines[2].worker);
    ck_assert_int_eq(mqd_open(&machines[2].worker, machines[2].mqd->socket_path, 0), 0);
    flow_until(JOBS);

    const cJSON *info = NODE_DO(nodes[dead == nodes[0]], "STREAM.INFO.mqd", "");
    printf("%d jobs were done, with %u duplicates; the stream holds %lld messages\n", JOBS,
           duplicates, INT_OF(cJSON_GetObjectItem(info, "state"), "messages"));
    fflush(stdout);
    for (size_t i = 0; i < MACHINES; i++) {
        ck_assert_uint_gt(machines[i].done, 0);
        mqd_close(machines[i].worker);
    }
}

/* Nine processes on a busy machine can outlast the usual limit; STALL_MS catches a hang. */
Suite *test_suite(void)
{
    Suite *suite = suite_of("cluster", NULL, 0);
    TCase *tcase = tcase_create("kills");

    tcase_set_timeout(tcase, 600);
    tcase_add_test(tcase, every_job_is_done_through_the_kills);
    suite_add_tcase(suite, tcase);
    return suite;
}
