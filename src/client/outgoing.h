/* The request that the caller is building with mqd_begin() and mqd_add_*(). */
#pragma once
#include "base/buffer.h"

enum claim_kind {
    CLAIM_NONE,
    CLAIM_SUBSCRIPTION,
    CLAIM_MONITOR,
    CLAIM_BARRIER,
    CLAIM_IDLE,
    CLAIM_WATCH,
    CLAIM_HOLD,
    CLAIM_WILL, /* a post whose `on_close` is "post" */
    CLAIM_TIE,  /* all those to one looper whose `on_close` is "remove" */
};

/* What the library has to know about an op. Most need nothing, and have no name here. */
struct outgoing_op {
    const char *name;
    enum claim_kind claim; /* what it may make or end */
    bool ends;
    bool bound; /* it names something that belongs to the connection */
};

struct outgoing {
    const struct outgoing_op *op; /* NULL unless a request is begun */
    struct buffer text;           /* `{"op":…`, not closed */
    int fd;                       /* owned, or -1 */
    int error;                    /* the first mistake */
    char detail[160];
};

/* Forgets the request. */
void outgoing_clear(struct outgoing *outgoing);
void outgoing_deinit(struct outgoing *outgoing);

/* Closes the text's object. Returns 0, or the first mistake, which `detail` then describes. */
int outgoing_finish(struct outgoing *outgoing);
