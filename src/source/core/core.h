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
