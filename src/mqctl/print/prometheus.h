/* The daemon's figures in Prometheus's text format. */
#pragma once
#include "mqctl/text/record.h"

/* Prints the reply to `stats` with `groups`. */
void prometheus_print(const struct record *stats);
