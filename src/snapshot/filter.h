/* The kernel's rule for what goes into a core, as set by /proc/PID/coredump_filter. */
#pragma once

#include "snapshot/snapshot.h"

/* Reads a mask: hex as in /proc, or the names of systemd's CoredumpFilter=. */
struct snapstack_error *filter_parse(const char *text, uint32_t *ret);

/* How many bytes from the start of the mapping a core would hold under the mask. */
uint64_t filter_dump_bytes(struct snapshot *snapshot, const struct mapping *mapping, uint32_t mask);
