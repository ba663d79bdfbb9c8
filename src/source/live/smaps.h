/* /proc/PID/smaps. */
#pragma once

#include "snapshot/snapshot.h"

/* Appends the mappings that fd lists to the snapshot, each with its usage. Fields and flags that we do not
 * know are passed over. proc_fd is the process's folder in /proc. */
struct snapstack_error *smaps_read(struct snapshot *snapshot, int proc_fd, int fd);
