/* What is wrong with a process: what its threads wait for, its deadlocks, and why it crashed. */
#pragma once

#include "snapshot/snapshot.h"

struct symbol_scope;
struct unwinder;

/* Threads that each wait for the next one: for a lock that it holds, or for its end. */
struct deadlock {
    struct thread **cycle;
    size_t cycle_count;
    struct thread **behind; /* not in the cycle, but stuck on it */
    size_t behind_count;
};

/* Lives in the snapshot's arena. */
struct diagnosis {
    struct deadlock *deadlocks;
    size_t deadlock_count;
};

/* Fills in each thread's wait and the snapshot's crash. The stacks have been walked and named. */
struct snapstack_error *diagnosis_examine(struct snapshot *snapshot, struct unwinder *unwinder,
                                          struct symbol_scope *symbols);

/* Finds the deadlocks among the waits, which a saved snapshot has too. */
struct snapstack_error *diagnosis_conclude(struct snapshot *snapshot, struct diagnosis *ret);

/* Whether the thread is in a cycle. */
bool diagnosis_is_deadlocked(const struct diagnosis *diagnosis, const struct thread *thread);
