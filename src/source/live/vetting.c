/* The kernel does not say what a running thread is doing. But it counts the bytes that it writes, and most
 * calls that a stop can cut short also block, so a thread that makes them is soon seen in one. */
#include "source/live/vetting.h"

#include <limits.h>

#include "base/clock.h"
#include "source/live/blocked.h"
#include "source/live/calls.h"

/* A thread is watched for this many of its usual runs between two waits: a long write waits many times in a
 * row, so the run before it is far longer than the mean. */
#define RUNS_TO_WATCH 64
#define SHORTEST_WATCH_NS (3 * NS_PER_MS)
#define LONGEST_WATCH_NS (100 * NS_PER_MS)
/* A crowded machine gives it, and us, only a part of a CPU. */
#define PATIENCE_NS (400 * NS_PER_MS)
/* One that has hardly ever waited has made no long write. */
#define FEW_WAITS 2
/* So many of its waits tell enough about the rest. */
#define WAITS_TO_SEE 16

struct history {
    uint64_t runs, cpu_time_ns, waits;
};

struct watch {
    struct thread *thread;
    struct history first;
    uint64_t length_ns;
    bool makes_long_writes; /* or did, earlier in its life */
    uint64_t first_writes;
    uint64_t waits_seen;
    uint64_t last_seen_runs;
};

static struct history read_history(const struct capture *capture, const struct thread *thread)
{
    struct task *task = &capture_of(thread)->task;
    struct task_progress progress = {0};
    uint64_t waits = 0;
    task_read_progress(task, capture->process.has_schedstat, &progress);
    task_read_status_number(task, "voluntary_ctxt_switches:", &waits);
    return (struct history){progress.runs, progress.cpu_time_ns, waits};
}

static struct watch plan(const struct capture *capture, struct thread *thread)
{
    struct watch watch = {thread, read_history(capture, thread), LONGEST_WATCH_NS};
    const uint64_t run_ns = watch.first.cpu_time_ns / MAX(watch.first.waits, 1);
    /* Opens the file that will tell a wait for a disk from others. */
    task_read_stat(&capture_of(thread)->task, &(struct task_stat){0});
    const struct task_transfers transfers = task_read_transfers(&capture_of(thread)->task);
    capture_of(thread)->is_fragile = transfers.mean_read_bytes > PIPE_BUF &&
                                     capture_of(thread)->is_kernel_bound &&
                                     calls_has_endless_device(&capture->process);
    watch.makes_long_writes = transfers.mean_write_bytes > PIPE_BUF;
    watch.first_writes = transfers.writes;
    if (watch.makes_long_writes || watch.first.cpu_time_ns == UNKNOWN_AMOUNT)
        return watch;
    if (watch.first.waits <= FEW_WAITS)
        watch.length_ns = SHORTEST_WATCH_NS - MIN(watch.first.cpu_time_ns, SHORTEST_WATCH_NS);
    else if (run_ns > LONGEST_WATCH_NS)
        watch.length_ns = 0;
    else
        watch.length_ns = MIN(MAX(RUNS_TO_WATCH * run_ns, SHORTEST_WATCH_NS), LONGEST_WATCH_NS);
    return watch;
}

static void count_wait(const struct capture *capture, struct watch *watch)
{
    struct task_progress progress;
    if (task_read_progress(&capture_of(watch->thread)->task, capture->process.has_schedstat, &progress) &&
        progress.runs != TAKE_AND_SET(watch->last_seen_runs, progress.runs))
        watch->waits_seen++;
}

/* Time for which it has waited for a CPU tells nothing, nor do the waits that we have missed. */
static void judge(const struct capture *capture, const struct watch *watch, bool is_blocked,
                  bool is_last_look)
{
    struct thread_capture *own = capture_of(watch->thread);
    const struct history now = read_history(capture, watch->thread);
    const bool has_missed_waits = watch->waits_seen < MIN(now.waits - watch->first.waits, WAITS_TO_SEE);
    const bool has_worked = is_blocked || now.cpu_time_ns - watch->first.cpu_time_ns >= watch->length_ns;
    /* One that has not waited at all may only be between two writes. */
    const bool is_early = watch->makes_long_writes && watch->waits_seen < WAITS_TO_SEE && !is_last_look;
    own->is_vetted = !has_missed_waits && has_worked && !is_early;
    if (!own->is_vetted && is_last_look) {
        own->is_fragile = watch->makes_long_writes;
        own->is_vetted = !own->is_fragile;
    }
}

/* Whether the watch is over. */
static bool look(const struct capture *capture, struct watch *watch, uint64_t watched_ns, bool may_judge)
{
    struct thread_capture *own = capture_of(watch->thread);
    /* Where its reader takes over its CPU whenever the pipe is full, a writer never blocks. */
    if (may_judge && watch->makes_long_writes && task_read_transfers(&own->task).writes > watch->first_writes)
        own->is_fragile = true;
    struct task_position position;
    const enum sighting sighting = blocked_look(capture, watch->thread, &position);
    if (sighting == SIGHTING_GONE || own->is_fragile)
        return true;
    if (sighting == SIGHTING_BLOCKED)
        count_wait(capture, watch);
    if (watch->waits_seen >= WAITS_TO_SEE && !watch->makes_long_writes)
        watch->length_ns = MIN(watch->length_ns, SHORTEST_WATCH_NS);
    if (may_judge && watched_ns >= watch->length_ns)
        judge(capture, watch, sighting == SIGHTING_BLOCKED, watched_ns >= PATIENCE_NS);
    return own->is_vetted || own->is_fragile;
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
    const uint64_t began_ns = clock_now_ns();
    for (size_t looks = 0; watches.count && clock_now_ns() < capture->deadline_ns; looks++) {
        const bool is_first_in_burst = looks % LOOKS_PER_NAP == 0;
        if (looks && is_first_in_burst)
            clock_sleep_until(clock_now_ns() + NAP_NS);
        size_t left = 0;
        VECTOR_FOR_EACH (watch, &watches) {
            const bool is_over = look(capture, watch, clock_now_ns() - began_ns, is_first_in_burst);
            task_close(&capture_of(watch->thread)->task, capture->fd_limit);
            if (!is_over)
                watches.items[left++] = *watch;
        }
        watches.count = left;
    }
    return NULL;
}
