#include "analysis/profile_cpu.h"

/* Looks at random times miss so many intervals of CPU time in a row once in 3,000 times. */
#define MOST_OWED_INTERVALS 8

/* A thread that has just been woken, and waits for a CPU, still stands in the call where it slept. One that
 * was preempted stands where it was working. */
static bool is_at_work(const struct cpu_account *account, const struct thread *thread)
{
    return thread->state == 'R' && !(thread->call.present && account->has_slept);
}

struct cpu_charge profile_charge_cpu(struct cpu_account *account, const struct thread *thread,
                                     const struct cpu_look *look)
{
    if (thread->cpu_time_ns == UNKNOWN_AMOUNT)
        return (struct cpu_charge){.here = thread->state == 'R'};
    if (account->has_been_seen && thread->cpu_time_ns > account->counted_ns)
        account->owed_ns += thread->cpu_time_ns - account->counted_ns;
    account->counted_ns = thread->cpu_time_ns;
    account->has_been_seen = true;
    account->has_slept |= thread->state != 'R';

    struct cpu_charge charge = {0};
    if (is_at_work(account, thread)) {
        /* The first catch stands for a whole interval, not for the time used so far: it also speaks for what
         * follows the last catch, and for the short-lived threads that no look finds. The chance rounds
         * fairly. */
        if (!TAKE_AND_SET(account->has_been_caught, true))
            account->owed_ns = (uint64_t)((double)look->interval_ns + (double)look->period_ns * look->chance);
        charge.here = account->owed_ns / look->period_ns;
    } else if (account->owed_ns > MOST_OWED_INTERVALS * look->interval_ns) {
        charge.elsewhere = (account->owed_ns - MOST_OWED_INTERVALS * look->interval_ns) / look->period_ns;
    }
    account->owed_ns -= (charge.here + charge.elsewhere) * look->period_ns;
    return charge;
}
