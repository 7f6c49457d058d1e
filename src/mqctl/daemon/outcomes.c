#include "mqctl/daemon/outcomes.h"

#include <inttypes.h>
#include <search.h>

#include "mqctl/daemon/event.h"
#include "mqctl/print/output.h"
#include "mqctl/text/words.h"

struct awaited {
    int64_t msg;
    uint64_t line;
    bool finished;
    char *result;
    size_t result_size;
    struct list link;
};

static int compare(const void *a, const void *b)
{
    int64_t left = ((const struct awaited *)a)->msg, right = ((const struct awaited *)b)->msg;
    return (left > right) - (left < right);
}

static void print_and_free(struct outcomes *outcomes, struct awaited *awaited)
{
    if (!awaited->finished)
        tdelete(awaited, &outcomes->unfinished, compare);
    if (awaited->result)
        output_line((struct span){ awaited->result, awaited->result_size }, '\n');
    list_unlink(&awaited->link);
    free(awaited->result);
    free(awaited);
}

void outcomes_init(struct outcomes *outcomes)
{
    *outcomes = (struct outcomes){ 0 };
    list_init(&outcomes->unprinted);
}

void outcomes_deinit(struct outcomes *outcomes)
{
    LIST_FOR_EACH_SAFE(awaited, &outcomes->unprinted, struct awaited, link)
        print_and_free(outcomes, awaited);
}

void outcomes_expect(struct outcomes *outcomes, int64_t msg, uint64_t line)
{
    struct awaited *awaited = must(malloc(sizeof(*awaited)));

    *awaited = (struct awaited){ .msg = msg, .line = line };
    if (*(struct awaited **)must(tsearch(awaited, &outcomes->unfinished, compare)) != awaited) {
        free(awaited);
        return;
    }
    list_append(&outcomes->unprinted, &awaited->link);
    outcomes->waiting++;
}

static void judge(struct outcomes *outcomes, const struct awaited *awaited,
                  const struct mqd_event *done)
{
    const char *outcome = event_text(done, "outcome"), *reason = event_text(done, "reason");

    outcomes->waiting--;
    if (strcmp(outcome, "acked") == 0 || strcmp(outcome, "delivered") == 0 ||
        strcmp(outcome, "retained") == 0) {
        outcomes->succeeded++;
        return;
    }
    const char *verb = strcmp(outcome, "dead") == 0      ? "is "
                       : strcmp(outcome, "expired") == 0 ? ""
                                                         : "was ";
    outcomes->failed++;
    say("%smessage %" PRId64 " %s%s%s%s",
        awaited->line ? words("line %" PRIu64 ": ", awaited->line).text : "", awaited->msg, verb,
        outcome, *reason ? ": " : "", reason);
}

void outcomes_finish(struct outcomes *outcomes, const struct mqd_event *done, bool print)
{
    struct awaited key = { .msg = mqd_get_int(done, "msg") };
    struct awaited **found = tfind(&key, &outcomes->unfinished, compare);
    if (!found)
        return;

    struct awaited *awaited = *found;
    struct span result = event_body(done, "result");
    tdelete(awaited, &outcomes->unfinished, compare);
    awaited->finished = true;
    if (print && result.data) {
        awaited->result = must(malloc(result.size + 1));
        awaited->result_size = result.size;
        span_copy(awaited->result, result);
    }
    judge(outcomes, awaited, done);
    LIST_FOR_EACH_SAFE(first, &outcomes->unprinted, struct awaited, link) {
        if (!first->finished)
            break;
        print_and_free(outcomes, first);
    }
}
