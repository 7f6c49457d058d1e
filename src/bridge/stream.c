#include "bridge/stream.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/nanos.h"
#include "bridge/api.h"
#include "bridge/subject.h"
#include "proto/encode.h"

/* Marks a stream as ours to change. Any other is used as it is. */
#define OURS "Made by mqd-bridge"
#define DEFAULT_MAX_BYTES (INT64_C(1) << 30)
#define DEFAULT_REPLICAS 3
#define DEFAULT_ACK_WAIT_NS (30 * NS_PER_SEC)
/* Each machine of a share has one request waiting. The server's default is 512. */
#define SHARE_MACHINES_MAX 65536
/* The server's defaults. */
#define SERVER_DUPLICATE_WINDOW_NS (120 * NS_PER_SEC)
#define SERVER_MAX_ACK_PENDING 1000

/* Puts @doing before the cause of the failed call, and returns -EIO. */
static int failed(struct api *api, const char *doing)
{
    struct problem cause = *api->problem;

    return problem_set(api->problem, -EIO, "%s: %s", doing, cause.text);
}

static int64_t limit_of(struct span config, const char *name)
{
    int64_t limit = api_number(config, name);

    return limit > 0 ? limit : INT64_MAX;
}

static bool has_text(struct span config, const char *name, const char *text)
{
    char scratch[SUBJECT_ROOM];

    return span_equal(api_text(api_member(config, name), scratch, sizeof(scratch)), span_of(text));
}

/* Writes the member "subjects", with those of the array @old and then @subject. */
static void add_subject(struct buffer *out, struct span old, const char *subject)
{
    encode_open(out, "subjects", '[');
    if (old.size > 2)
        buffer_append(out, (struct span){ old.data + 1, old.size - 2 });
    encode_text(out, NULL, span_of(subject));
    encode_close(out, ']');
}

static int create(struct api *api, const char *subject, int64_t replicas)
{
    const struct options *options = api->options;
    CLEANUP(buffer_deinit) struct buffer config = { 0 };

    encode_begin(&config);
    encode_text(&config, "name", span_of(options->stream));
    encode_text(&config, "description", SPAN(OURS));
    add_subject(&config, SPAN(""), subject);
    encode_text(&config, "storage", SPAN("file"));
    encode_text(&config, "discard", SPAN("new"));
    encode_text(&config, "retention", span_of(options->retention));
    encode_int(&config, "max_bytes", options->max_bytes ? options->max_bytes : DEFAULT_MAX_BYTES);
    encode_int(&config, "max_age", options->max_age_ns);
    encode_int(&config, "num_replicas", replicas);
    encode_end(&config);
    return api_call(api, "STREAM.CREATE", NULL, &config);
}

static bool takes(struct span config, const char *filter)
{
    struct span subjects = api_member(config, "subjects");
    struct json_reader reader = json_reader(subjects, JSON_DEPTH_REQUEST);
    struct json_value subject;
    char scratch[SUBJECT_ROOM];

    while (subjects.size && json_read_element(&reader, &subject) > 0)
        if (subject_covers(api_text(subject.text, scratch, sizeof(scratch)), span_of(filter)))
            return true;
    return false;
}

/* The duplicate window may not outlast the age. If an earlier age cut it short, 0 has the server
 * choose it afresh. */
static void change_age(struct buffer *changes, struct span config, int64_t age_ns)
{
    int64_t window_ns = api_number(config, "duplicate_window");
    bool cut = window_ns == api_number(config, "max_age") && window_ns < SERVER_DUPLICATE_WINDOW_NS;

    encode_int(changes, "max_age", age_ns);
    encode_int(changes, "duplicate_window", cut ? 0 : MIN(window_ns, age_ns));
}

/* Adds @subject unless it is NULL, and applies the limits that were given, to the stream that
 * the latest answer describes. */
static int update(struct api *api, const char *subject)
{
    CLEANUP(buffer_deinit) struct buffer changes = { 0 }, request = { 0 };
    const struct options *options = api->options;
    struct span config = api->config;

    encode_begin(&changes);
    if (subject)
        add_subject(&changes, api_member(config, "subjects"), subject);
    if (options->max_bytes && options->max_bytes != api_number(config, "max_bytes"))
        encode_int(&changes, "max_bytes", options->max_bytes);
    if (options->max_age_ns && options->max_age_ns != api_number(config, "max_age"))
        change_age(&changes, config, options->max_age_ns);
    if (span_equal(buffer_span(&changes), SPAN("{")))
        return 0;
    encode_end(&changes);

    encode_begin(&request);
    api_merge(&request, config, buffer_span(&changes));
    encode_end(&request);
    request.failed |= changes.failed;
    return api_call(api, "STREAM.UPDATE", NULL, &request);
}

static int ensure(struct api *api, const struct rule *rule)
{
    const struct options *options = api->options;
    char filter[SUBJECT_ROOM], looper[SUBJECT_ROOM];

    subject_of(filter, span_of(rule->pattern));
    subject_of(looper, address_looper(span_of(rule->pattern)));
    int r = api_call(api, "STREAM.INFO", NULL, NULL);
    if (r < 0 && api->code != JSStreamNotFoundErr)
        return failed(api, "cannot look up the stream");
    if (r < 0)
        r = create(api, looper, options->replicas ? options->replicas : DEFAULT_REPLICAS);
    if (api->code == JSStreamReplicasNotSupportedErr && !options->replicas)
        r = create(api, looper, 1);
    if (r < 0)
        return failed(api, "cannot make the stream");

    bool taken = takes(api->config, filter);
    bool fed = api_member(api->config, "mirror").data || api_member(api->config, "sources").data;
    if (has_text(api->config, "description", OURS))
        r = update(api, taken ? NULL : looper);
    else if (!taken && !(rule->import && fed))
        return problem_set(api->problem, -ENOENT, "the stream %s does not take the subject %s",
                           options->stream, filter);
    return r < 0 ? failed(api, "cannot change the stream") : 0;
}

int stream_ensure(struct hub *hub, const struct options *options, const struct rule *rule,
                  int64_t *max_bytes, struct problem *problem)
{
    /* An update replaces all subjects. Where another machine's update undoes ours, the next
     * publication finds no stream and comes back here. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    CLEANUP(api_deinit) struct api api = { .hub = hub, .options = options, .problem = problem };

    pthread_mutex_lock(&lock);
    int r = ensure(&api, rule);
    pthread_mutex_unlock(&lock);
    *max_bytes = limit_of(api.config, "max_bytes");
    return r;
}

/* Makes or changes the consumer @name: it gets @config, but with the wait and the unanswered
 * messages of @limits. The server, the account and the stream may each allow fewer of those, and
 * end their refusal with that number. Where it can't be read, 0 asks for the server's default. */
static int put_consumer(struct api *api, const char *name, struct span config,
                        struct consumer_limits limits)
{
    CLEANUP(buffer_deinit) struct buffer request = { 0 };
    char changes[96];

    for (;;) {
        snprintf(changes, sizeof(changes),
                 "{\"ack_wait\":%" PRId64 ",\"max_ack_pending\":%" PRId64 "}", limits.ack_wait_ns,
                 limits.unanswered);
        buffer_truncate(&request, 0);
        buffer_printf(&request, "{\"stream_name\":\"%s\",\"config\":{", api->options->stream);
        api_merge(&request, config, span_of(changes));
        buffer_append(&request, SPAN("}}"));
        int r = api_call(api, "CONSUMER.DURABLE.CREATE", name, &request);
        if (api->code != JSConsumerMaxPendingAckExcessErr)
            return r;

        const char *last_word = strrchr(api->problem->text, ' ');
        int64_t allowed = last_word ? strtoll(last_word, NULL, 10) : 0;
        if (allowed < 0 || allowed >= limits.unanswered)
            return r;
        limits.unanswered = allowed;
    }
}

static int create_consumer(struct api *api, const char *name, const char *filter)
{
    const struct options *options = api->options;
    struct consumer_limits limits = {
        .ack_wait_ns = options->ack_wait_ns ? options->ack_wait_ns : DEFAULT_ACK_WAIT_NS,
        .unanswered = INT32_MAX, /* the machines' windows bound it */
    };
    char config[SUBJECT_ROOM + 256];

    /* Neither a name nor a subject of ours has anything to escape. */
    snprintf(config, sizeof(config),
             "{\"durable_name\":\"%s\",\"filter_subject\":\"%s\",\"deliver_policy\":\"all\","
             "\"ack_policy\":\"explicit\",\"max_waiting\":%d}",
             name, filter, options->share ? SHARE_MACHINES_MAX : 0);
    return put_consumer(api, name, span_of(config), limits);
}

static struct consumer_limits limits_of(struct span config)
{
    return (struct consumer_limits){ .ack_wait_ns = api_number(config, "ack_wait"),
                                     .batch = limit_of(config, "max_batch"),
                                     .unanswered = limit_of(config, "max_ack_pending") };
}

/* Applies --ack-wait, and lifts the server's default bound on unanswered messages. Any other bound
 * is somebody's choice. A bridge that may not change consumers can do without the lifting. */
static int update_consumer(struct api *found, const char *name, struct consumer_limits *limits)
{
    CLEANUP(api_deinit)
    struct api api = { .hub = found->hub, .options = found->options, .problem = found->problem };
    struct consumer_limits wanted = *limits;
    bool required = api.options->ack_wait_ns && api.options->ack_wait_ns != limits->ack_wait_ns;

    wanted.unanswered = api_number(found->config, "max_ack_pending");
    if (wanted.unanswered == SERVER_MAX_ACK_PENDING)
        wanted.unanswered = INT32_MAX;
    else if (!required)
        return 0;
    if (required)
        wanted.ack_wait_ns = api.options->ack_wait_ns;
    if (put_consumer(&api, name, found->config, wanted) < 0)
        return required ? failed(&api, "cannot change the consumer") : 0;
    *limits = limits_of(api.config);
    return 0;
}

int stream_ensure_consumer(struct hub *hub, const struct options *options, const struct rule *rule,
                           const char *name, struct consumer_limits *limits,
                           struct problem *problem)
{
    CLEANUP(api_deinit) struct api api = { .hub = hub, .options = options, .problem = problem };
    char filter[SUBJECT_ROOM];

    subject_of(filter, span_of(rule->pattern));
    int r = api_call(&api, "CONSUMER.INFO", name, NULL);
    if (api.code == JSConsumerNotFoundErr)
        r = create_consumer(&api, name, filter);
    if (r < 0)
        return failed(&api, "cannot set up the consumer");
    if (!has_text(api.config, "filter_subject", filter) ||
        !has_text(api.config, "ack_policy", "explicit"))
        return problem_set(problem, -EEXIST,
                           "the consumer %s exists with another filter or ack policy", name);
    *limits = limits_of(api.config);
    return update_consumer(&api, name, limits);
}
