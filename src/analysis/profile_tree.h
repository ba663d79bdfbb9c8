/* A profile by function: addresses and lines are merged, and inlined calls are calls like any other. */
#pragma once

#include "analysis/profile.h"

struct profile_function {
    size_t index;
    /* Not escaped. Code without a name is "libc.so.6+0x1234" or "[jit]". */
    const char *name;
    size_t bare_length; /* of the name without C++ parameters */
    const char *module; /* a path or a label; NULL for the root of incomplete stacks, which is no function */
    const char *file;   /* or NULL */
    uint64_t self_samples;
    uint64_t total_samples; /* a stack counts once, however often the function is on it */
    const struct profile_call *last_counted;
};

/* A function with all its callers. */
struct profile_call {
    size_t index;                /* higher than the caller's */
    struct profile_call *caller; /* NULL for the outermost */
    struct profile_function *function;
    uint64_t self_samples;
};

/* How often one thread was seen in one call. */
struct profile_tally {
    const struct profile_thread *thread;
    const struct profile_call *call;
    bool is_running;
    uint64_t samples;
};

/* A zeroed one is empty. The tables are in the order of their indexes. */
struct profile_tree {
    struct table functions;
    struct table calls;
    struct table tallies;
};

/* The profile's locations have been resolved. Free the tree even on failure, and before the profile. */
struct snapstack_error *profile_tree_build(struct profile_tree *tree, const struct profile *profile,
                                           bool raw_names);
void profile_tree_free(struct profile_tree *tree);

/* All functions but the roots of incomplete stacks, by falling self and then total share. The array is in
 * the arena; NULL when memory runs out. */
const struct profile_function **profile_tree_rank(const struct profile_tree *tree, struct arena *arena,
                                                  size_t *count);

/* These two give a profile_function's name. It may be in the arena; NULL when memory runs out. */
const char *profile_call_name(struct arena *arena, const struct location *location,
                              const struct source_call *call, bool raw_names);
const char *profile_root_name(struct arena *arena, const struct profile_frame *root);
