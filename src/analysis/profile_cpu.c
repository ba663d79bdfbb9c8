#include "analysis/profile_cpu.h"

/* Looks at random times miss so many intervals of CPU time in a row once in 3,000 times. */
#define MOST_OWED_INTERVALS 8
#define MOST_QUEUED_INTERVALS 4

bool profile_is_caught_running(const struct thread *thread)
{
    return thread->state == 'R' && (thread->registers.known || thread->why_not_taken);
}

static uint64_t call_bit(const struct thread *thread)
{
    return thread->call.present ? UINT64_C(1) << thread->call.number % 64 : 0;
}

static void update(struct cpu_account *account, const struct thread *thread, const struct cpu_look *look)
{
    /* The counts fall only if the id has passed to another thread. */
    if (TAKE_AND_SET(account->has_been_seen, true) && thread->cpu_time_ns >= account->cpu_time_ns &&
        thread->cpu_wait_ns >= account->cpu_wait_ns) {
        account->owed_ns += (int64_t)(thread->cpu_time_ns - account->cpu_time_ns);
        account->queued_ns = MIN(account->queued_ns + thread->cpu_wait_ns - account->cpu_wait_ns,
                                 MOST_QUEUED_INTERVALS * look->interval_ns);
    }
    account->cpu_time_ns = thread->cpu_time_ns;
    account->cpu_wait_ns = thread->cpu_wait_ns;
    if (thread->state != 'R')
        account->sleeping_calls |= call_bit(thread);
}

/* A thread that has been woken, and waits for a CPU, still stands in the call where it slept. So as many
 * looks at such a call are passed over as its waiting accounts for. */
static bool is_caught_at_work(struct cpu_account *account, const struct thread *thread,
                              const struct cpu_look *look)
{
    if (!profile_is_caught_running(thread))
        return false;
    if (!(account->sleeping_calls & call_bit(thread)) ||
        (double)account->queued_ns <= look->chance * (double)look->interval_ns)
        return true;
    account->queued_ns -= MIN(account->queued_ns, look->interval_ns);
    return false;
}

/* The first catch stands for a whole interval, not for the time used so far: it also speaks for what follows
 * the last catch, and for the short-lived threads that no look finds. The chance rounds fairly. */
static int64_t first_samples(struct cpu_account *account, const struct cpu_look *look)
{
    const double ready_ns = (double)account->cpu_time_ns + (double)account->cpu_wait_ns;
    /* A count of nothing has yet to see the thread leave its first CPU. */
    const double share_on_cpu = account->cpu_time_ns ? (double)account->cpu_time_ns / ready_ns : 1;
    const int64_t estimate_ns = (int64_t)((double)look->interval_ns * share_on_cpu);
    account->owed_ns = MAX(account->owed_ns, estimate_ns) + (int64_t)((double)look->period_ns * look->chance);
    return account->owed_ns / (int64_t)look->period_ns;
}

/* Within the lag of the kernel's count, each catch is one sample. Otherwise, at a high rate, the few looks
 * that follow a tick would get them all. */
static int64_t later_samples(const struct cpu_account *account, const struct cpu_look *look)
{
    const int64_t period_ns = (int64_t)look->period_ns, tick_ns = (int64_t)look->tick_ns;
    return account->owed_ns + tick_ns < period_ns ? 0 : MAX(1, (account->owed_ns - tick_ns) / period_ns);
}

struct cpu_charge profile_charge_cpu(struct cpu_account *account, const struct thread *thread,
                                     const struct cpu_look *look)
{
    if (thread->cpu_time_ns == UNKNOWN_AMOUNT)
        return (struct cpu_charge){.here = is_caught_at_work(account, thread, look)};
    update(account, thread, look);

    struct cpu_charge charge = {0};
    const int64_t most_owed_ns = (int64_t)(MOST_OWED_INTERVALS * look->interval_ns + 2 * look->tick_ns);
    if (is_caught_at_work(account, thread, look))
        charge.here = (uint64_t)(TAKE_AND_SET(account->has_been_caught, true) ? later_samples(account, look)
                                                                              : first_samples(account, look));
    else if (account->owed_ns > most_owed_ns)
        charge.elsewhere = (uint64_t)(account->owed_ns - most_owed_ns) / look->period_ns;
    account->owed_ns -= (int64_t)((charge.here + charge.elsewhere) * look->period_ns);
    return charge;
}
