/* The inside of a handle, shared by the files of the API. */
#pragma once

#include "analysis/report.h"
#include "base/message.h"
#include "source/live/live.h"

/* A snapshot, with all that is needed to walk and name it. */
struct target {
    struct snapshot *snapshot;
    struct module_map *modules;
    struct jit_index *jit;
    struct unwinder *unwinder;
    struct symbol_scope *symbols;
    struct process_report report;
    uint64_t taken_ns;  /* by clock_now_ns */
    uint64_t walked_ns; /* until then, a walk may have taken a thread again */
};

struct listed_thread {
    const struct process_report *process;
    const struct thread *thread;
};

/* A frame of a stack, and its number when inlined calls count as frames. */
struct frame_position {
    const struct thread *thread;
    size_t frame_index;
    size_t first_call_index;
};

struct snapstack {
    struct snapstack_options options; /* with defaults filled in, and strings in the arena */
    uint32_t filter;                  /* options.filter, if that is set */
    bool has_written_cut_stacks;
    struct arena arena;
    struct messenger messenger;

    /* Shared by all targets. */
    struct crew crew; /* has helpers only during a call */
    struct image_cache *images;
    struct rule_cache *rules;
    struct symbolizer *symbolizer;

    VECTOR(struct target *) targets;
    struct report report;
    struct target *earlier; /* options.since */

    /* What snapstack_get_thread and snapstack_get_frame have found, so that a loop over them is linear. */
    VECTOR(struct listed_thread) listed_threads;
    struct frame_position last_frame;
};

/* Copies a caller's struct that begins with its size, or NULL, over ours. What it lacks is left zero; a
 * field that we do not know must be zero. */
struct snapstack_error *handle_copy_options(void *ours, size_t our_size, const void *theirs);

/* The handle's options, as the live source takes them. */
struct live_options handle_live_options(struct snapstack *handle);

/* Takes over the snapshot, even on failure. */
struct snapstack_error *target_new(struct snapstack *handle, struct snapshot *snapshot, struct target **ret);
void target_free(struct target *target);
DEFINE_CLEANUP(struct target *, target_free)

/* Walks, names and examines, as the options ask, and fills in the target's report. */
struct snapstack_error *target_analyse(struct snapstack *handle, struct target *target);

/* Drops what inspect.c remembers, when the report changes. */
void handle_forget_listing(struct snapstack *handle);

/* Walks a core or saved snapshot with libunwind, to replace or to check the stacks that it has, as the
 * options ask. */
struct snapstack_error *target_second_opinion(struct snapstack *handle, struct target *target);
