/* What /proc and the cgroup file system say of a process's memory. proc_fd is its folder in /proc. */
#pragma once

#include "snapshot/snapshot.h"

/* Fills in the mappings, which are empty, with their usage, from smaps; and the snapshot's filter and
 * limits. The snapshot has its reader, architecture and page size by now. */
struct snapstack_error *usage_read(int proc_fd, struct snapshot *snapshot);
