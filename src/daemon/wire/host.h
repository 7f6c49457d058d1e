/* Where what the core reports goes: to clients, to the store, and to the log. */
#pragma once
#include "daemon/wire/wire.h"

/* For a broker whose owner is a struct wire. */
extern const struct host wire_host;
extern const struct protocol wire_protocol;
