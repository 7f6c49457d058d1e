/* The command line. */
#pragma once
#include <stdint.h>

#include "bridge/rule.h"

#define EXIT_USAGE 2
#define EXIT_UNREACHABLE 3

#define RULES_MAX 64
#define SERVERS_MAX 32
#define OPTIONS_NAME_MAX 64

/* NULL and 0 stand for an option that was not given, where that has no default. */
struct options {
    struct rule rules[RULES_MAX];
    size_t rule_count;

    const char *socket;
    bool user;
    const char *servers[SERVERS_MAX];
    int server_count;
    bool tls;
    const char *tls_ca, *tls_cert, *tls_key;
    const char *creds, *token_file, *login_file;

    const char *stream;
    const char *retention; /* in lower case */
    int64_t replicas, max_bytes, max_age_ns;

    const char *name, *share;
    bool in_memory;
    int64_t window, ack_wait_ns;
};

/* Exits after --help, --version or a usage error. @options points into @argv. */
void options_parse(struct options *options, int argc, char **argv);
