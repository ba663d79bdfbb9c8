/* A thread that shows as running may be in the middle of a long write, which any stop cuts short. So a stop
 * is the last resort, and only for a thread that has been watched and not seen in such a call. */
#include "source/live/running.h"

#include <poll.h>

#include "base/clock.h"
#include "source/live/blocked.h"
#include "source/live/tracer.h"

#define SHORTEST_NAP_NS (10 * NS_PER_US)
#define LONGEST_NAP_NS NS_PER_MS

/* A thread is watched for this many of its usual runs between two waits: a long write waits many times in a
 * row, so the run before it is far longer than the mean. */
#define RUNS_TO_WATCH 64
#define SHORTEST_WATCH_NS (3 * NS_PER_MS)
#define LONGEST_WATCH_NS (100 * NS_PER_MS)
/* It needs no watching if it has hardly ever waited. */
#define FEW_WAITS 2

/* For how much of its CPU time we wait for a thread that we will not stop. A profile cannot wait for one to
 * block, or all its samples would be of waits. */
#define PATIENCE_NS (250 * NS_PER_MS)
#define PROFILE_PATIENCE_NS (10 * NS_PER_MS)
#define PROFILE_BLOCK_PATIENCE_NS (100 * NS_PER_US)

/* With more threads to stop than this, most are waiting for a CPU, and each would keep us a time slice. */
#define MOST_STOPPED_IN_TURN 8
#define MOST_STOPPED_TOGETHER 32

struct quarry {
    struct thread *thread;
    struct sampler *sampler; /* while one is armed */
    uint64_t first_cpu_time_ns;
    uint64_t watch_ns;
    bool is_refused; /* by ptrace */
    bool is_done;
};

struct hunt {
    struct capture *capture;
    struct quarry *quarries;
    size_t count;
    uint64_t began_ns;
};

enum method { METHOD_SAMPLE, METHOD_STOP, METHOD_CATCH };

static bool hunt_begin(struct hunt *hunt, struct capture *capture, struct thread *const *threads,
                       size_t count)
{
    *hunt = (struct hunt){capture, calloc(MAX(count, 1), sizeof *hunt->quarries), count, clock_now_ns()};
    for (size_t i = 0; hunt->quarries && i < count; i++)
        hunt->quarries[i] =
            (struct quarry){.thread = threads[i], .first_cpu_time_ns = threads[i]->cpu_time_ns};
    return hunt->quarries;
}

static void hunt_free(struct hunt *hunt)
{
    free(hunt->quarries);
}

/* Drops those that are done, and tells whether any are left. */
static bool hunt_goes_on(struct hunt *hunt)
{
    size_t left = 0;
    for (size_t i = 0; i < hunt->count; i++)
        if (!hunt->quarries[i].is_done)
            hunt->quarries[left++] = hunt->quarries[i];
    hunt->count = left;
    return left;
}

/* Sleeping rather than spinning lets the target run where it shares our CPU. */
static void nap(const struct hunt *hunt)
{
    struct pollfd events[MOST_SAMPLERS];
    size_t count = 0;
    for (size_t i = 0; i < hunt->count; i++)
        if (hunt->quarries[i].sampler)
            events[count++] = (struct pollfd){.fd = hunt->quarries[i].sampler->fd, .events = POLLIN};
    const uint64_t nap_ns = MIN((clock_now_ns() - hunt->began_ns) / 8, LONGEST_NAP_NS);
    const struct timespec timeout =
        clock_timespec(count ? MAX(nap_ns, 10 * SHORTEST_NAP_NS) : SHORTEST_NAP_NS);
    ppoll(events, count, &timeout, NULL);
}

static uint64_t watch_time_ns(struct thread *thread)
{
    uint64_t waits;
    if (thread->cpu_time_ns == UNKNOWN_AMOUNT ||
        !task_read_status_number(&capture_of(thread)->task, "voluntary_ctxt_switches:", &waits))
        return LONGEST_WATCH_NS;
    const uint64_t run_ns = thread->cpu_time_ns / MAX(waits, 1);
    if (run_ns > LONGEST_WATCH_NS || (waits <= FEW_WAITS && run_ns > SHORTEST_WATCH_NS))
        return 0;
    return MIN(MAX(RUNS_TO_WATCH * run_ns, SHORTEST_WATCH_NS), LONGEST_WATCH_NS);
}

/* Whether it has been watched for long enough. Time for which it had no CPU tells nothing. */
static bool is_watched_enough(const struct hunt *hunt, struct quarry *quarry, bool is_blocked)
{
    const uint64_t waited_ns = clock_now_ns() - hunt->began_ns;
    if (waited_ns < quarry->watch_ns)
        return false;
    struct task_progress progress;
    return is_blocked || waited_ns >= 4 * quarry->watch_ns ||
           !task_read_progress(&capture_of(quarry->thread)->task, hunt->capture->process.has_schedstat,
                               &progress) ||
           progress.cpu_time_ns - quarry->first_cpu_time_ns >= quarry->watch_ns;
}

struct snapstack_error *running_vet(struct capture *capture, struct thread *const *threads, size_t count)
{
    CLEANUP(hunt_free) struct hunt hunt;
    if (!hunt_begin(&hunt, capture, threads, count))
        return error_no_memory();
    for (struct quarry *quarry = hunt.quarries; quarry < hunt.quarries + count; quarry++) {
        const struct thread_capture *own = capture_of(quarry->thread);
        quarry->is_done = own->is_vetted || own->is_fragile;
        quarry->watch_ns = quarry->is_done ? 0 : watch_time_ns(quarry->thread);
        task_close(&capture_of(quarry->thread)->task, capture->fd_limit);
    }
    for (bool is_first = true; hunt_goes_on(&hunt) && clock_now_ns() < capture->deadline_ns;
         is_first = false) {
        if (!is_first)
            nap(&hunt);
        for (struct quarry *quarry = hunt.quarries; quarry < hunt.quarries + hunt.count; quarry++) {
            struct thread_capture *own = capture_of(quarry->thread);
            struct task_position position;
            const enum sighting sighting = blocked_look(capture, quarry->thread, &position);
            own->is_vetted = is_watched_enough(&hunt, quarry, sighting == SIGHTING_BLOCKED);
            quarry->is_done = own->is_vetted || own->is_fragile || sighting == SIGHTING_GONE;
            task_close(&own->task, capture->fd_limit);
        }
    }
    return NULL;
}

static enum method choose_method(const struct capture *capture, const struct quarry *quarry)
{
    const struct thread_capture *own = capture_of(quarry->thread);
    const bool may_stop =
        capture->options.stop != SNAPSTACK_STOP_NEVER && !own->is_fragile && !quarry->is_refused;
    if (capture->samplers.reach == SAMPLER_DENIED)
        return may_stop ? METHOD_STOP : METHOD_CATCH;
    if (own->outgrows_samples && (may_stop || own->retakes))
        return may_stop ? METHOD_STOP : METHOD_CATCH;
    /* Samples of user code alone would charge a profile's time in the kernel to what comes after it. */
    const bool would_mislead =
        capture->options.repeated && capture->samplers.reach == SAMPLER_USER_CODE && own->is_kernel_bound;
    return may_stop && would_mislead ? METHOD_STOP : METHOD_SAMPLE;
}

static void finish(const struct capture *capture, struct quarry *quarry)
{
    if (quarry->sampler)
        sampler_disarm(TAKE(quarry->sampler));
    capture_put_away(capture, quarry->thread);
    quarry->is_done = true;
}

static const char *why_not_taken(const struct hunt *hunt, const struct quarry *quarry, enum method method)
{
    const struct capture *capture = hunt->capture;
    const uint64_t now_ns = clock_now_ns(), waited_ns = now_ns - hunt->began_ns;
    const bool is_profile = capture->options.repeated;
    if (now_ns > capture->deadline_ns)
        return "running, and it got no CPU in time: raise --timeout";
    if (method == METHOD_SAMPLE && quarry->sampler &&
        quarry->thread->cpu_time_ns - quarry->first_cpu_time_ns >
            (is_profile ? PROFILE_PATIENCE_NS : PATIENCE_NS))
        return "running in the kernel, where only root can read it without harm";
    if (method != METHOD_CATCH)
        return NULL;
    const bool is_forbidden = capture->options.stop == SNAPSTACK_STOP_NEVER;
    if (waited_ns < (is_profile ? PROFILE_BLOCK_PATIENCE_NS : is_forbidden ? SHORTEST_WATCH_NS : PATIENCE_NS))
        return NULL;
    if (is_forbidden)
        return "running, and --stop never forbids stopping it";
    return quarry->is_refused
               ? "running, and it cannot be stopped: it has another tracer, or ptrace is denied"
               : "running, and not stopped since that could cut one of its system calls short";
}

static bool collect(const struct capture *capture, const struct quarry *quarry)
{
    if (!quarry->sampler || !sampler_collect(quarry->sampler, capture->snapshot->arch,
                                             capture->options.stack_bytes, quarry->thread))
        return false;
    quarry->thread->call.present = false;
    quarry->thread->state = 'R';
    return true;
}

/* Tries what needs no stop. */
static void pursue(const struct hunt *hunt, struct quarry *quarry, bool is_first_try)
{
    struct capture *capture = hunt->capture;
    struct thread *thread = quarry->thread;
    if (!is_first_try && (collect(capture, quarry) || blocked_take(capture, thread) != SIGHTING_RUNNING)) {
        finish(capture, quarry);
        return;
    }
    if (!quarry->sampler && choose_method(capture, quarry) == METHOD_SAMPLE) {
        quarry->sampler = sampler_arm(&capture->samplers, thread, capture->fd_limit);
        quarry->first_cpu_time_ns = thread->cpu_time_ns;
    }
    const enum method method = choose_method(capture, quarry);
    if (quarry->sampler && method != METHOD_SAMPLE)
        sampler_disarm(TAKE(quarry->sampler));
    thread->why_not_taken = why_not_taken(hunt, quarry, method);
    if (thread->why_not_taken) {
        thread->state = 'R';
        finish(capture, quarry);
    }
    task_close(&capture_of(thread)->task, capture->fd_limit);
}

static void stop_batch(const struct hunt *hunt, struct quarry **batch, size_t count)
{
    struct hold holds[MOST_STOPPED_TOGETHER];
    for (size_t i = 0; i < count; i++)
        holds[i] = (struct hold){.thread = batch[i]->thread, .mode = HOLD_IF_RUNNING};
    tracer_take(hunt->capture, holds, count, NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        batch[i]->is_refused = holds[i].result == HOLD_REFUSED;
        task_close(&capture_of(batch[i]->thread)->task, hunt->capture->fd_limit);
        if (holds[i].result == HOLD_TAKEN)
            finish(hunt->capture, batch[i]);
    }
}

static bool is_to_be_stopped(const struct hunt *hunt, const struct quarry *quarry)
{
    return !quarry->is_done && choose_method(hunt->capture, quarry) == METHOD_STOP;
}

static struct snapstack_error *stop_those_that_need_it(const struct hunt *hunt)
{
    CLEANUP(vector_free) thread_vector threads = {0};
    for (size_t i = 0; i < hunt->count; i++)
        if (is_to_be_stopped(hunt, &hunt->quarries[i]) && !VECTOR_PUSH(&threads, hunt->quarries[i].thread))
            return error_no_memory();
    if (!threads.count)
        return NULL;
    TRY(running_vet(hunt->capture, threads.items, threads.count));

    struct quarry *batch[MOST_STOPPED_TOGETHER];
    size_t count = 0;
    for (struct quarry *quarry = hunt->quarries; quarry < hunt->quarries + hunt->count; quarry++) {
        if (is_to_be_stopped(hunt, quarry) && capture_of(quarry->thread)->is_vetted)
            batch[count++] = quarry;
        if (count == (threads.count > MOST_STOPPED_IN_TURN ? MOST_STOPPED_TOGETHER : 1))
            stop_batch(hunt, batch, TAKE_AND_SET(count, 0));
    }
    if (count)
        stop_batch(hunt, batch, count);
    return NULL;
}

struct snapstack_error *running_take(struct capture *capture, struct thread *const *threads, size_t count)
{
    CLEANUP(hunt_free) struct hunt hunt;
    if (!hunt_begin(&hunt, capture, threads, count))
        return error_no_memory();
    for (bool is_first_try = true; hunt_goes_on(&hunt); is_first_try = false) {
        if (!is_first_try)
            nap(&hunt);
        for (size_t i = 0; i < hunt.count; i++)
            pursue(&hunt, &hunt.quarries[i], is_first_try);
        TRY(stop_those_that_need_it(&hunt));
    }
    return NULL;
}
