/* /proc/PID/maps. */
#pragma once

#include "snapshot/snapshot.h"

/* Parses one line of maps, or a heading line of smaps, without its newline. The name goes in the arena. */
bool maps_parse_line(struct cursor line, struct arena *arena, struct mapping *ret);

/* Replaces the snapshot's mappings with those of now, and raises layout_version if those of code differ.
 * names keeps each name once, and must outlive the mappings. A process that has exited keeps the old ones. */
struct snapstack_error *maps_read(int proc_fd, struct table *names, struct snapshot *snapshot);

/* Cuts off the " (deleted)" that the kernel adds to the path of such a file, and tells whether it was there.
 */
bool maps_drop_deleted_suffix(struct cursor *name);
