/* Decides how many samples a thread is charged in a CPU profile.
 *
 * The kernel shows a thread as running whether it is on a CPU or waits for one. So a look only says where a
 * thread is; how much it is charged follows the CPU time that the kernel has counted for it. */
#pragma once

#include "snapshot/thread.h"

struct cpu_account {
    uint64_t cpu_time_ns; /* as of the last look, like cpu_wait_ns */
    uint64_t cpu_wait_ns;
    int64_t owed_ns;         /* CPU time that has been used and not yet charged */
    uint64_t queued_ns;      /* waiting for a CPU that no look has been put down to yet */
    uint64_t sleeping_calls; /* a bit, by number, for each system call that it has been seen asleep in */
    bool has_been_seen;
    bool has_been_caught;
};

struct cpu_look {
    uint64_t period_ns;   /* the time that a sample stands for */
    uint64_t interval_ns; /* between looks: the period, or more if the rate is not held */
    uint64_t tick_ns;     /* by which the kernel's count for a thread on a CPU can lag */
    double chance;        /* a random number from 0 up to 1 */
};

struct cpu_charge {
    uint64_t here;      /* samples for the thread's present stack */
    uint64_t elsewhere; /* samples for time that it keeps spending where no look finds it */
};

/* Whether a look found it running, and has its stack or a reason why not. */
bool profile_is_caught_running(const struct thread *thread);

/* A zeroed account is that of a thread not seen before. */
struct cpu_charge profile_charge_cpu(struct cpu_account *account, const struct thread *thread,
                                     const struct cpu_look *look);
