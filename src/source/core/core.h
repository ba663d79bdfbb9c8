/* ELF cores and saved snapshots as a source. */
#pragma once

#include "base/message.h"
#include "snapshot/snapshot.h"

struct core_options {
    uint64_t stack_bytes;
    const struct messenger *messenger; /* for progress; must outlive the snapshot */
};

/* Opens the core or saved snapshot at path ("-" is standard input), plain or compressed. A truncated one
 * opens; its lost memory is unreadable. The caller releases *ret with snapshot_free(). */
struct snapstack_error *core_open(const char *path, const struct core_options *options,
                                  struct snapshot **ret);

/* Sets a flag for each of count pages of a live process: whether it has them. False if unknown. */
typedef bool touched_finder(struct snapshot *snapshot, uint64_t addr, size_t count, bool *touched);

struct core_save_options {
    touched_finder *find_touched;
    bool (*has_process_changed)(struct snapshot *snapshot); /* asked at the end; may be NULL */
    const uint32_t *filter; /* the coredump_filter bits of what to add to the stacks; or NULL */
    const struct messenger *messenger;
};

struct core_save_summary {
    uint64_t stored_bytes;
    uint64_t absent_bytes; /* that the filter selects, and that could not be had without faulting them in */
    uint64_t lost_bytes;   /* that went away while we saved, and are zeros to a debugger */
    bool has_process_changed;
};

/* Saves a snapshot of any origin, whose stacks have been walked and named, and which still has its reader.
 * The path "-" is standard output; one that ends in ".zst" is compressed. */
struct snapstack_error *core_save(struct snapshot *snapshot, const char *path,
                                  const struct core_save_options *options, struct core_save_summary *ret);

/* A core in memory that holds only the registers of each thread that has frames, in order. The caller closes
 * *ret_fd. */
struct snapstack_error *core_of_registers(const struct snapshot *snapshot, int *ret_fd);
