/* Taking many threads for the first time: in batches, of which the crew takes the next while the caller works
 * on the last. */
#pragma once

#include "base/crew.h"
#include "snapshot/thread.h"

#define CROWD_FEWEST_THREADS 128

struct capture;

struct batch {
    const struct capture *capture;
    size_t number;
    struct crew_jobs jobs;
};

/* A zeroed one is over. */
struct crowd {
    size_t batch_count;
    size_t finished_count;
    size_t window_bytes;     /* how much of each stack is copied at first */
    struct batch batches[2]; /* the even and the odd */
};

/* Lets the crew help with the jobs, where that pays. Either way the caller finishes them. */
void crowd_share(const struct capture *capture, struct crew_jobs *jobs);

/* Until it is over, the snapshot's mappings and its list of threads may not change. */
void crowd_begin(struct capture *capture);

static inline bool crowd_is_over(const struct crowd *crowd)
{
    return crowd->finished_count == crowd->batch_count;
}

/* Finishes a batch, and adds to taken, unless that is NULL, the threads that can be walked now. Those that
 * were running are left pending. False when memory runs out. */
bool crowd_take_batch(struct capture *capture, thread_vector *taken);

/* Waits for the crew to leave the threads alone. */
void crowd_abandon(struct capture *capture);
