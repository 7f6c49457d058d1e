/* The daemon's figures in Prometheus's text format. */
#pragma once
#include "mqctl/text/record.h"

/* Prints the reply to `stats`. */
void prometheus_print(const struct record *stats);
