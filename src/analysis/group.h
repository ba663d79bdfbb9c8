/* Threads whose stacks read the same, across all processes of a report, most telling first. */
#pragma once

#include "analysis/report.h"

/* Frames that read the same are one pointer: same module, functions and lines, and same marks. */
struct frame_shape {
    const struct location *location;
    bool is_scanned;
    bool is_signal_trampoline;
};

/* Likewise for whole stacks. */
struct stack_shape {
    size_t index; /* from 0, without gaps */
    const struct frame_shape *const *frames;
    size_t frame_count;
};

/* In the order in which groups are shown. */
enum group_rank {
    GROUP_CRASHED,
    GROUP_DEADLOCKED,
    GROUP_BUSY,
    GROUP_RUNNING,
    GROUP_UNINTERRUPTIBLE,
    GROUP_WAITING,
};

struct group_member {
    const struct snapshot *snapshot;
    const struct thread *thread;
};

/* Threads with one stack, end, state, system call and kernel stack. */
struct group {
    const struct stack_shape *stack;
    enum group_rank rank;
    VECTOR(struct group_member) members;
    double cpu_share; /* of all members, when watched */
    size_t arrival;   /* which keeps the sort stable */
};

struct grouping {
    VECTOR(struct group) groups;
    struct table frame_shapes; /* of struct frame_shape */
    struct table stack_shapes; /* of struct stack_shape */
};

/* Fills a zeroed grouping, which the caller frees even on failure. With apart, each thread is a group of its
 * own, and those of one rank keep their order. */
struct snapstack_error *group_threads(const struct report *report, bool apart, struct grouping *grouping);
void grouping_free(struct grouping *grouping);

/* A run of frames that comes several times in a row. */
struct repetition {
    size_t period;
    size_t times;
};

/* The repetition that folds the most frames from index on; one frame once, if there is none. */
struct repetition group_find_repetition(const struct stack_shape *stack, size_t index);
