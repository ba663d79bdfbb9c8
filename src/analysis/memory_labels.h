/* What threads, modules and arenas claim of each mapping. */
#pragma once

#include "analysis/memory.h"

/* What is known of a mapping. The kernel merges like neighbours, so a stack, an arena or a module's zeroed
 * data may be only some of it: the claim. */
struct label {
    uint64_t claim_start; /* both 0 while nothing has claimed it */
    uint64_t claim_end;
    uint64_t claim_used_bytes; /* how much of the claim to count as resident, if it is not the whole */
    enum memory_kind kind;     /* of the claim */
    const char *name;

    const struct thread *thread; /* the first that runs on it */
    const struct thread *latest_thread;
    uint32_t thread_count;
    uint64_t lowest_sp;
    uint64_t highest_sp;
    bool has_whole_stack; /* highest_sp is that of an outermost frame, and not a goroutine's */
};

/* One for each mapping, from malloc; NULL when memory runs out. */
struct label *memory_label_mappings(struct snapshot *snapshot);
