/* The process's CPU clock is the exact sum of its threads' times. Less those of the few that move, it stands
 * still unless a quiet one has run.
 *
 * The kernel adds to a thread's time only at a tick or when it leaves the CPU, so a short burst of work shows
 * when it is over, too late to be sampled. Hence each thread is looked at for a while after any such
 * surprise: what can be missed is a burst shorter than a tick, once in that while. */
#include "source/live/quiet.h"

#include "base/clock.h"
#include "source/live/capture.h"

#define DOUBT_NS NS_PER_SECOND
/* For how long a thread that has moved must rest to be quiet again. */
#define REST_NS (10 * NS_PER_SECOND)
/* It pays only where there are this many, and this many times more than of the others. */
#define FEWEST_QUIET 64
#define QUIET_RATIO 8
/* A read is spoilt if one of the others runs meanwhile. */
#define MOST_READS 3

static bool sort_threads(struct capture *capture, uint64_t now_ns, thread_vector *others)
{
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads) {
        struct thread_capture *own = capture_of(*thread);
        const bool is_quiet = own->is_parked && (!own->moved_ns || now_ns - own->moved_ns > REST_NS);
        if (is_quiet != TAKE_AND_SET(own->is_quiet, is_quiet))
            capture->quiet.cpu_time_ns = 0;
        if (!is_quiet && !VECTOR_PUSH(others, *thread))
            return false;
    }
    return capture->snapshot->threads.count - others->count >= MAX(FEWEST_QUIET, QUIET_RATIO * others->count);
}

static bool add_up(const struct capture *capture, const thread_vector *threads, uint64_t *ret)
{
    *ret = 0;
    VECTOR_FOR_EACH (thread, threads) {
        struct task_progress progress;
        if (!task_read_progress(&capture_of(*thread)->task, true, &progress))
            return false;
        capture_put_away(capture, *thread);
        *ret += progress.cpu_time_ns;
    }
    return true;
}

bool quiet_holds(struct capture *capture)
{
    struct quiet_watch *watch = &capture->quiet;
    const uint64_t now_ns = clock_now_ns();
    CLEANUP(vector_free) thread_vector others = {0};
    clockid_t clock;
    uint64_t others_ns, floor_ns = 0;
    if (!capture->options.repeated || !capture->process.has_schedstat ||
        !sort_threads(capture, now_ns, &others) || now_ns < watch->doubt_until_ns ||
        clock_getcpuclockid(capture->snapshot->pid, &clock) != 0 || !add_up(capture, &others, &others_ns))
        return false;
    /* All times only rise. So the difference is a ceiling where the others were read before the clock, and a
     * floor where after. */
    for (int reads = 0; reads < MOST_READS; reads++) {
        const uint64_t total_ns = clock_read_ns(clock);
        if (watch->cpu_time_ns && total_ns - others_ns == watch->cpu_time_ns)
            return true;
        const uint64_t before_ns = others_ns;
        if (!add_up(capture, &others, &others_ns))
            return false;
        floor_ns = MAX(floor_ns, total_ns - MIN(others_ns, total_ns));
        if (others_ns == before_ns)
            break;
    }
    watch->cpu_time_ns = MAX(watch->cpu_time_ns, floor_ns);
    return false;
}

void quiet_disturbed(struct quiet_watch *watch)
{
    watch->doubt_until_ns = clock_now_ns() + DOUBT_NS;
}
