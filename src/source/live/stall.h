/* Finding out, without hanging, whether something would hang. A thread of ours tries it first, and is left
 * behind if it does not come back in time. proc_fd is the target's folder in /proc. */
#pragma once

#include "snapshot/snapshot.h"

/* Whether the target's address space is locked, as when a page fault waits for a dead server. All that reads
 * its memory, mappings or command line would then wait too. */
bool stall_is_memory_locked(int memory_fd, uint64_t patience_ns);

/* The file systems that have been tried. Set all but devices. */
struct stall_record {
    struct snapshot *snapshot;
    uint64_t patience_ns;
    struct table devices;
};

/* Whether the mapping's file is on a file system that does not answer, which is noted in the snapshot. */
bool stall_affects_mapping(struct stall_record *record, int proc_fd, const struct mapping *mapping);
/* Whether the path is that of such a mapping, or lies in the same folder. */
bool stall_affects_path(struct stall_record *record, int proc_fd, const char *path);
