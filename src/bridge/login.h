/* How to reach NATS: servers, credentials and TLS, as libnats takes them. */
#pragma once
#include "bridge/options.h"
#include "bridge/problem.h"

/* Sets them in @nats, reading the files that @options names. Returns 0 or a negative errno. */
int login_configure(natsOptions *nats, const struct options *options, struct problem *problem);
