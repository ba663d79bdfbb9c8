/* Decides how many samples a thread is charged in a CPU profile.
 *
 * The kernel shows a thread as running whether it is on a CPU or waits for one. So a look only says where a
 * thread is; how much it is charged follows the CPU time that the kernel has counted for it. */
#pragma once

#include "snapshot/thread.h"

struct cpu_account {
    uint64_t counted_ns; /* the thread's CPU time at the last look */
    uint64_t owed_ns;    /* used and not yet charged */
    bool has_been_seen;
    bool has_been_caught;
    bool has_slept;
};

struct cpu_look {
    uint64_t period_ns;   /* the time that a sample stands for */
    uint64_t interval_ns; /* between looks: the period, or more if the rate is not held */
    double chance;        /* a random number from 0 up to 1 */
};

struct cpu_charge {
    uint64_t here;      /* samples for the thread's present stack */
    uint64_t elsewhere; /* samples for time that it keeps spending where no look finds it */
};

/* A zeroed account is that of a thread not seen before. */
struct cpu_charge profile_charge_cpu(struct cpu_account *account, const struct thread *thread,
                                     const struct cpu_look *look);
