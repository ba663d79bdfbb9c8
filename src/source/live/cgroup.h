/* The memory limit of a process's cgroup, in version 1 or 2. */
#pragma once

#include "base/cursor.h"
#include "snapshot/usage.h"

/* membership is the text of the process's /proc/PID/cgroup, and mounts that of our own mountinfo. Fills in
 * the cgroup fields that can be read, from the group or ancestor with the least room left. */
void cgroup_read_memory(struct cursor membership, struct cursor mounts, struct process_usage *usage);
