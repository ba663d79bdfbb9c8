/* /proc/PID/maps. proc_fd is the process's folder in /proc. */
#pragma once

#include "snapshot/snapshot.h"

/* Adds a line of maps, or a heading of smaps, in place of what it overlaps. *ret is the new mapping, or NULL
 * if the line is of another kind. */
struct snapstack_error *maps_add_line(struct snapshot *snapshot, int proc_fd, struct cursor line,
                                      mapping_vector *mappings, struct mapping **ret);

/* The mappings of now, with names that last as long as the snapshot. A process that has exited has none. */
struct snapstack_error *maps_list(struct snapshot *snapshot, int proc_fd, mapping_vector *ret);

bool maps_have_same_code(const mapping_vector *old, const mapping_vector *fresh);
/* Whether an address in both is the same place in the same file. */
bool maps_show_same_bytes(const struct mapping *a, const struct mapping *b);
