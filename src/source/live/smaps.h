/* /proc/PID/smaps. */
#pragma once

#include "snapshot/snapshot.h"

/* Appends the mappings that fd lists to the snapshot, each with its usage. Fields and flags that we do not
 * know are passed over. */
struct snapstack_error *smaps_read(int fd, struct snapshot *snapshot);
