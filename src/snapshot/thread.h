/* One thread at one instant. */
#pragma once

#include "base/number.h"
#include "snapshot/findings.h"
#include "snapshot/stack.h"

/* A copy of some of the target's memory. */
struct region {
    uint64_t start;
    size_t size;
    uint8_t *bytes; /* from malloc */
};

/* The kernel's own threads can have 63 bytes; others have 15. */
#define THREAD_NAME_BYTES 64

enum thread_motion { THREAD_NOT_WATCHED, THREAD_UNMOVED, THREAD_BUSY };

struct thread {
    pid_t tid;
    pid_t inner_tid; /* in the target's own PID namespace */
    char name[THREAD_NAME_BYTES];
    char state; /* the kernel's letter, such as R, S or D; 0 if unknown */

    struct registers registers;
    struct system_call call;
    uint64_t thread_pointer;   /* 0 if unknown */
    const char *why_not_taken; /* a phrase, when no register is known */
    /* Stack memory, all from the instant of the registers. */
    VECTOR(struct region) regions;

    uint64_t pause_ns;         /* for how long we held it */
    uint64_t cpu_time_ns;      /* or UNKNOWN_AMOUNT */
    uint64_t cpu_wait_ns;      /* for how long it has waited for a CPU; 0 if unknown */
    const char *kernel_frames; /* function names, innermost first, one a line; or NULL */
    bool has_moved;            /* it is new, or has run, since the capture before this one */
    bool has_exited;           /* while we looked; such a thread is left out of reports */
    enum thread_motion motion; /* between the two looks of a watch */
    double cpu_share;          /* of one CPU, over that time */

    struct stack stack; /* from unwind, with locations from symbol */
    struct wait wait;   /* from analysis */

    void *source_data; /* the source's own */
};

typedef VECTOR(struct thread *) thread_vector;

/* NULL when memory runs out. */
struct thread *thread_new(pid_t tid);
void thread_free(struct thread *thread);

/* Adds a region of size bytes for the caller to fill in, and to shrink if need be. NULL when memory runs
 * out. */
struct region *thread_add_region(struct thread *thread, uint64_t start, size_t size);
void thread_drop_regions(struct thread *thread);

/* The copy of these bytes, if one region holds them all; or NULL. */
static inline const uint8_t *thread_find_bytes(const struct thread *thread, uint64_t addr, size_t size)
{
    /* The latest region is the one that a walk is in. */
    for (size_t i = thread->regions.count; i-- > 0;) {
        const struct region *region = &thread->regions.items[i];
        if (range_contains(region->start, region->size, addr, size))
            return region->bytes + (addr - region->start);
    }
    return NULL;
}

/* "running", "sleeping" and so on; NULL if unknown. */
const char *thread_state_name(const struct thread *thread);
/* "complete", or why the stack is not. */
const char *thread_end_text(const struct thread *thread);
