/* A host that stores nothing and logs nothing, for a test to add its own callbacks to. */
#pragma once
#include "core/host.h"

extern const struct host idle_host;
