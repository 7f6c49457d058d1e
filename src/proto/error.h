/* Why a request is refused: one of the protocol's codes, and a sentence. */
#pragma once
#include "base/macros.h"

#define WIRE_DETAIL_MAX 1280

#define WIRE_ERRORS(X)              \
    X(BAD_JSON, "bad_json")         \
    X(BAD_REQUEST, "bad_request")   \
    X(UNKNOWN_OP, "unknown_op")     \
    X(BAD_ADDRESS, "bad_address")   \
    X(BAD_FD, "bad_fd")             \
    X(TOO_LARGE, "too_large")       \
    X(NOT_FOUND, "not_found")       \
    X(FULL, "full")                 \
    X(QUITTING, "quitting")         \
    X(DENIED, "denied")             \
    X(STALE, "stale")               \
    X(NO_STORE, "no_store")         \
    X(STORE_FAILED, "store_failed") \
    X(BAD_CONFIG, "bad_config")     \
    X(UPGRADE_FAILED, "upgrade_failed")

#define WIRE_NAME(name, ...) WIRE_##name,

enum wire_code {
    WIRE_OK,
    WIRE_ERRORS(WIRE_NAME)
};

struct wire_error {
    enum wire_code code;
    char detail[WIRE_DETAIL_MAX];
};

/* Fills @error, and returns -EINVAL. */
int wire_refuse(struct wire_error *error, enum wire_code code, const char *format, ...)
    PRINTF(3, 4);
const char *wire_code_name(enum wire_code code);
