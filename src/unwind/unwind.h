/* From a thread's registers and stack memory to its frames. */
#pragma once

#include "snapshot/snapshot.h"

struct jit_index;
struct module_map;

/* Decoded rules, by file and address in it, shared by all processes of a report. */
struct rule_cache;
struct rule_cache *rule_cache_new(void);
void rule_cache_free(struct rule_cache *cache);

#define UNWIND_DEFAULT_MAX_FRAMES 10000000

struct unwind_options {
    uint64_t max_frames;
    bool ignore_cfi; /* to measure how well the other methods do */
};

/* Walks the threads of one snapshot. It follows the snapshot's layout_version. */
struct unwinder;
/* All four objects must outlive it. NULL when memory runs out. */
struct unwinder *unwinder_new(struct rule_cache *rules, struct snapshot *snapshot, struct module_map *modules,
                              struct jit_index *jit, const struct unwind_options *options);
void unwinder_free(struct unwinder *unwinder);

/* Replaces thread->stack, asking the source for more of the thread as needed. A walk that ends early is no
 * error. */
struct snapstack_error *unwind_thread(struct unwinder *unwinder, struct thread *thread);

/* The registers as they were in one frame of a thread that has been walked. */
bool unwind_registers_at(struct unwinder *unwinder, struct thread *thread, size_t frame_index,
                         struct registers *ret);
