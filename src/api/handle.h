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
};

struct snapstack {
    struct snapstack_options options; /* with defaults filled in, and strings in the arena */
    uint32_t filter;                  /* options.filter, if that is set */
    struct arena arena;
    struct messenger messenger;

    /* Shared by all targets. */
    struct image_cache *images;
    struct rule_cache *rules;
    struct symbolizer *symbolizer;

    VECTOR(struct target *) targets;
    struct report report;
};

/* Copies a caller's struct that begins with its size, or NULL, over ours. What it lacks is left zero; a
 * field that we do not know must be zero. */
struct snapstack_error *handle_copy_options(void *ours, size_t our_size, const void *theirs);

/* The handle's options, as the live source takes them. */
struct live_options handle_live_options(const struct snapstack *handle);

/* Takes over the snapshot, even on failure. */
struct snapstack_error *target_new(struct snapstack *handle, struct snapshot *snapshot, struct target **ret);
void target_free(struct target *target);
DEFINE_CLEANUP(struct target *, target_free)

/* Walks and pins the stack of each thread that has moved. */
struct snapstack_error *target_walk(struct target *target);

/* Walks a core or saved snapshot with libunwind, to replace or to check the stacks that it has, as the
 * options ask. */
struct snapstack_error *target_second_opinion(struct snapstack *handle, struct target *target);
