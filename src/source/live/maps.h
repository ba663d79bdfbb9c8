/* /proc/PID/maps. proc_fd is the process's folder in /proc. */
#pragma once

#include "snapshot/snapshot.h"

/* Adds a line of maps, or a heading of smaps, in place of what it overlaps. *ret is the new mapping, or NULL
 * if the line is of another kind. */
struct snapstack_error *maps_add_line(struct snapshot *snapshot, int proc_fd, struct cursor line,
                                      mapping_vector *mappings, struct mapping **ret);

/* Replaces the snapshot's mappings with those of now, and raises layout_version if those of code differ. A
 * process that has exited keeps the old ones. */
struct snapstack_error *maps_read(struct snapshot *snapshot, int proc_fd);
