/* Taking threads that were found running: by a sample, by catching them blocked, or last by a stop. */
#pragma once

#include "source/live/capture.h"

/* The running threads of one capture. It starts with nothing but its capture set. */
struct hunt {
    struct capture *capture;
    VECTOR(struct quarry) quarries;
    uint64_t began_ns;
};

/* Begins to take a thread. This must follow closely on seeing it run: a delay gives it time to block, and
 * would tilt a profile towards waits. */
struct snapstack_error *running_add(struct hunt *hunt, struct thread *thread);
/* Leaves each thread taken, or with why_not_taken or has_exited set. */
struct snapstack_error *running_finish(struct hunt *hunt);
void running_free(struct hunt *hunt);

/* All three, for threads that are known beforehand. */
struct snapstack_error *running_take(struct capture *capture, struct thread *const *threads, size_t count);
