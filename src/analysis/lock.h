/* What a wait on a futex means: a mutex, rwlock, condition variable or join of glibc or musl.
 *
 * Any bytes can look like a mutex. So the thread's frames must first show that the C library itself is
 * waiting; only then is memory read as one of its objects. */
#pragma once

#include "snapshot/snapshot.h"

struct symbol_scope;
struct unwinder;

/* Set the first three, and leave the rest zero. */
struct lock_finder {
    struct snapshot *snapshot;
    struct unwinder *unwinder;
    struct symbol_scope *symbols;
    struct table roles;   /* by location */
    struct table waits;   /* by futex and role */
    struct table threads; /* by the id that the target itself knows them by; filled when first needed */
};

void lock_finder_free(struct lock_finder *finder);

/* The wait of a thread whose system call has futex's arguments. */
struct wait lock_examine(struct lock_finder *finder, struct thread *thread);

/* Whether the thread's frames name one of the C library's ways to wait on a futex. */
bool lock_is_library_wait(struct lock_finder *finder, const struct thread *thread);
