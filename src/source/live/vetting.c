/* The kernel does not say what a running thread is doing. But a call that a stop can cut short is one that
 * blocks, so a thread that makes such calls is soon seen in one. */
#include "source/live/vetting.h"

#include "base/clock.h"
#include "source/live/blocked.h"

/* A thread is watched for this many of its usual runs between two waits: a long write waits many times in a
 * row, so the run before it is far longer than the mean. */
#define RUNS_TO_WATCH 64
#define SHORTEST_WATCH_NS (3 * NS_PER_MS)
#define LONGEST_WATCH_NS (100 * NS_PER_MS)
/* It needs no watching if it has hardly ever waited. */
#define FEW_WAITS 2
/* On a crowded machine it may get only one part in this many of a CPU. */
#define CROWDING 4
#define NAP_NS (10 * NS_PER_US)

struct watch {
    struct thread *thread;
    uint64_t first_cpu_time_ns;
    uint64_t length_ns;
};

static uint64_t read_cpu_time_ns(const struct capture *capture, const struct thread *thread)
{
    struct task_progress progress;
    return task_read_progress(&capture_of(thread)->task, capture->process.has_schedstat, &progress)
               ? progress.cpu_time_ns
               : UNKNOWN_AMOUNT;
}

static struct watch plan(const struct capture *capture, struct thread *thread)
{
    struct watch watch = {thread, read_cpu_time_ns(capture, thread), LONGEST_WATCH_NS};
    uint64_t waits;
    if (watch.first_cpu_time_ns == UNKNOWN_AMOUNT ||
        !task_read_status_number(&capture_of(thread)->task, "voluntary_ctxt_switches:", &waits))
        return watch;
    const uint64_t run_ns = watch.first_cpu_time_ns / MAX(waits, 1);
    if (run_ns > LONGEST_WATCH_NS || (waits <= FEW_WAITS && run_ns > SHORTEST_WATCH_NS))
        watch.length_ns = 0;
    else
        watch.length_ns = MIN(MAX(RUNS_TO_WATCH * run_ns, SHORTEST_WATCH_NS), LONGEST_WATCH_NS);
    return watch;
}

/* Whether the watch is over. */
static bool look(const struct capture *capture, const struct watch *watch, uint64_t watched_ns)
{
    struct thread_capture *own = capture_of(watch->thread);
    struct task_position position;
    const enum sighting sighting = blocked_look(capture, watch->thread, &position);
    if (sighting == SIGHTING_GONE || own->is_fragile)
        return true;
    /* Time for which it has waited for a CPU tells nothing. */
    own->is_vetted =
        watched_ns >= watch->length_ns &&
        (sighting == SIGHTING_BLOCKED || watched_ns >= CROWDING * watch->length_ns ||
         read_cpu_time_ns(capture, watch->thread) - watch->first_cpu_time_ns >= watch->length_ns);
    return own->is_vetted;
}

struct snapstack_error *vetting_watch(const struct capture *capture, struct thread *const *threads,
                                      size_t count)
{
    CLEANUP(vector_free) VECTOR(struct watch) watches = {0};
    for (size_t i = 0; i < count; i++) {
        struct thread_capture *own = capture_of(threads[i]);
        if (!own->is_vetted && !own->is_fragile && !VECTOR_PUSH(&watches, plan(capture, threads[i])))
            return error_no_memory();
        task_close(&own->task, capture->fd_limit);
    }
    for (const uint64_t began_ns = clock_now_ns(); watches.count && clock_now_ns() < capture->deadline_ns;) {
        size_t left = 0;
        VECTOR_FOR_EACH (watch, &watches) {
            const bool is_over = look(capture, watch, clock_now_ns() - began_ns);
            task_close(&capture_of(watch->thread)->task, capture->fd_limit);
            if (!is_over)
                watches.items[left++] = *watch;
        }
        watches.count = left;
        if (left)
            clock_sleep_until(clock_now_ns() + NAP_NS);
    }
    return NULL;
}
