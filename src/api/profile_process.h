/* Sampling one process, through all the programs that it runs. */
#pragma once

#include "analysis/profile.h"
#include "api/handle.h"

/* What the processes of one run share. */
struct sampling {
    struct snapstack *handle;
    struct profile *profile;
    struct live_options live;
    uint64_t interval_ns; /* between rounds, as it turns out */
    uint64_t tick_ns;     /* of the kernel's timer */
    unsigned short dice[3];
    bool follow_children;
    VECTOR(pid_t) children; /* seen in this round; some may be known already */
};

struct sampled_process;

/* On success the caller releases *ret with sampled_process_free(), which passes its notes to the profile. */
struct snapstack_error *sampled_process_open(struct sampling *sampling, pid_t pid,
                                             struct sampled_process **ret);
void sampled_process_free(struct sampled_process *process);
DEFINE_CLEANUP(struct sampled_process *, sampled_process_free)

pid_t sampled_process_id(const struct sampled_process *process);
bool sampled_process_has_exited(struct sampled_process *process);
/* Over its life, with that of its ended threads, and of the children that it has reaped if those are
 * followed. 0 once it has been reaped itself. */
uint64_t sampled_process_cpu_time_ns(const struct sampled_process *process);

/* Counts one sample of each thread. Once the process has gone, the error is SNAPSTACK_ERR_NOT_FOUND. */
struct snapstack_error *sampled_process_sample(struct sampled_process *process);
