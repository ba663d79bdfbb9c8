/* How glibc (2.25 and later) and musl (1.2) lay out their locks and thread records. Which of the two it is
 * shows in the futex call and the object's bytes. Memory is read afresh each time. */
#pragma once

#include "snapshot/snapshot.h"

/* The arguments of a futex call. */
struct futex {
    uint64_t addr;
    uint32_t command; /* without its flags */
    uint32_t value;
    bool is_shared;
};

bool futex_inherits_priority(const struct futex *futex);

struct lock_state {
    uint64_t addr;    /* of the object, which the futex lies in */
    pid_t owner;      /* in the target's PID namespace; 0 if there is none, or the library does not tell */
    bool is_shared;   /* with other processes */
    bool has_readers; /* and so no owner */
    /* To read it again. */
    struct futex futex;
    bool (*read)(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret);
};

/* False if the call and the memory do not fit such a lock. */
bool lock_layout_mutex(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret);
bool lock_layout_read_lock(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret);
bool lock_layout_write_lock(struct snapshot *snapshot, const struct futex *futex, struct lock_state *ret);
/* Whether addr is in a held priority-inheriting mutex that a thread has asked the kernel for. */
bool lock_layout_refused_mutex(struct snapshot *snapshot, uint64_t addr, struct lock_state *ret);
bool lock_layout_is_semaphore(struct snapshot *snapshot, const struct futex *futex);

/* The ids that the joined thread may have, or 0. lock_layout_is_record_of tells which is right. */
#define LOCK_JOIN_CANDIDATES 2
void lock_layout_joined(struct snapshot *snapshot, const struct futex *futex,
                        pid_t ret[LOCK_JOIN_CANDIDATES]);
bool lock_layout_is_record_of(const struct snapshot *snapshot, const struct futex *futex,
                              const struct thread *thread);

/* The id that the thread writes into the locks it takes. */
pid_t lock_layout_own_tid(struct snapshot *snapshot, const struct thread *thread);
