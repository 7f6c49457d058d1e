/* The memory that the kernel lets this process's control group have. */
#pragma once
#include <stdint.h>

#define CGROUP_LIST "/proc/self/cgroup"
#define CGROUP_ROOT "/sys/fs/cgroup"

/* Returns the lowest limit of the groups in the file @list and of those above them, in either
 * version of the hierarchy under @root; or UINT64_MAX. */
uint64_t cgroup_memory_limit(const char *list, const char *root);
