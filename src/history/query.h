/* A question about one looper's history, and its answer. */
#pragma once
#include "base/buffer.h"
#include "history/archive.h"

/* An absent text, or a `msg` of 0, matches anything. */
struct question {
    struct span pattern; /* written out */
    struct span kind, tag, key;
    int64_t msg, what;
    bool has_what;
    bool with_results;
    int64_t since_ms, until_ms; /* both included */
    int64_t before;
    size_t limit, max_bytes;
};

struct answer {
    struct buffer entries; /* the elements of a JSON array, newest first */
    int64_t before;        /* to go on with; 0 if there is no more */
};

/* Answers from @archive, unless that is closed, and from the @gap that it lacks, unless that is
 * NULL. Leaves out what has expired by @now_ms. */
int query_run(struct archive *archive, const struct total *gap, const struct question *question,
              int64_t now_ms, struct answer *answer);
