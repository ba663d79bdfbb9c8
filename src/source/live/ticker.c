#include "source/live/ticker.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "source/live/capture.h"

/* Each tick costs the thread a few microseconds, whether or not we come to pick it up. */
#define SHORTEST_PERIOD_NS (150 * NS_PER_US)
/* Without a tick for this many periods, a thread gives up its slot. */
#define QUIET_PERIODS 200
/* A new period after about so many ticks keeps work from falling into step with them. Setting one starts the
 * count anew, at a time of our choosing, so it is not done for each. */
#define TICKS_PER_PERIOD 16

void ticker_set_period(struct tickers *tickers, uint64_t period_ns)
{
    const uint64_t now_ns = clock_now_ns();
    if (!tickers->period_ns)
        memcpy(tickers->dice, &now_ns, sizeof tickers->dice);
    tickers->period_ns = period_ns ? MAX(period_ns, SHORTEST_PERIOD_NS) : 0;
    for (const struct sampler *slot = tickers->pool.slots; slot < tickers->pool.slots + MOST_SAMPLERS; slot++)
        if (slot->thread && now_ns - slot->armed_ns >= QUIET_PERIODS * tickers->period_ns)
            sampler_forget(&tickers->pool, slot->thread);
}

static void draw_period(struct tickers *tickers, const struct sampler *sampler)
{
    const uint64_t period_ns =
        (uint64_t)((0.75 + 0.25 * erand48(tickers->dice)) * (double)tickers->period_ns);
    ioctl(sampler->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

static void start(struct capture *capture, const struct thread *thread)
{
    struct sampler *sampler = sampler_open(&capture->tickers.pool, thread, capture->fd_limit);
    if (!sampler)
        return;
    /* It keeps its slot. */
    sampler->is_armed = true;
    draw_period(&capture->tickers, sampler);
    ioctl(sampler->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void ticker_take(struct capture *capture, struct thread *thread)
{
    struct tickers *tickers = &capture->tickers;
    struct thread_capture *own = capture_of(thread);
    if (!tickers->period_ns || thread->has_exited || own->runs_no_user_code)
        return;
    struct sampler *sampler = sampler_find(&tickers->pool, thread);
    if (own->outgrows_samples || (tickers->pool.reach == SAMPLER_USER_CODE && own->is_kernel_bound)) {
        sampler_forget(&tickers->pool, thread);
    } else if (sampler) {
        own->is_pending = false;
        if (!sampler_collect(sampler, capture->snapshot->arch, capture->options.stack_bytes, thread))
            return;
        /* The stack that it has now is not the one in the sample. */
        own->is_parked = false;
        sampler->armed_ns = clock_now_ns();
        if (nrand48(tickers->dice) % TICKS_PER_PERIOD == 0)
            draw_period(tickers, sampler);
    } else if (!own->unticked_cpu_time_ns) {
        own->unticked_cpu_time_ns = thread->cpu_time_ns;
    } else if (thread->cpu_time_ns - own->unticked_cpu_time_ns >= tickers->period_ns / 2) {
        own->unticked_cpu_time_ns = 0;
        start(capture, thread);
    }
}
