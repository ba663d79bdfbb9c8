/* Takes a running thread with no stop: a perf timer copies its registers and the top of its stack from inside
 * an interrupt, which no system call notices. */
#pragma once

#include "snapshot/snapshot.h"

/* Each locks 68 KiB of memory. */
#define MOST_SAMPLERS 64

/* A record's size is a 16-bit number, which leaves this much for the stack. */
#define SAMPLE_STACK_BYTES (63 * KIB)

enum sampler_reach {
    SAMPLER_ANYWHERE,
    SAMPLER_USER_CODE, /* no sample comes while the thread is in the kernel */
    SAMPLER_DENIED,
};

struct sampler {
    const struct thread *thread; /* NULL in a free slot */
    int fd;
    struct perf_event_mmap_page *ring;
    bool is_armed;
    bool has_credit; /* the kernel still owes a sample from the last time that it was armed */
    uint64_t armed_ns;
};

/* A zeroed pool is empty. Its reach narrows as the kernel refuses. */
struct sampler_pool {
    enum sampler_reach reach;
    struct sampler slots[MOST_SAMPLERS];
};

/* The thread's sampler, which lasts until the next call unless it is armed. NULL if the pool is denied, if
 * the thread is gone, or while all that there is room for are armed. Descriptors stay below fd_limit, but for
 * the first. */
struct sampler *sampler_open(struct sampler_pool *pool, const struct thread *thread, int fd_limit);
/* The same, if it is open already. */
struct sampler *sampler_find(struct sampler_pool *pool, const struct thread *thread);

/* Asks for one sample, as soon as the thread is on a CPU. */
void sampler_arm(struct sampler *sampler);

/* If the sample has come, makes it the thread's registers and only region. */
bool sampler_collect(struct sampler *sampler, const struct arch *arch, uint64_t stack_bytes,
                     struct thread *thread);

/* Ends what sampler_arm began, with or without a sample. */
void sampler_disarm(struct sampler *sampler);

/* Closes the thread's sampler, if it has one. */
void sampler_forget(struct sampler_pool *pool, const struct thread *thread);
