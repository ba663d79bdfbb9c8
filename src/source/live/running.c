/* A thread that shows as running may be in the middle of a long write, which any stop cuts short. So a stop
 * is the last resort, and only for a thread that has been watched and not seen in such a call. */
#include "source/live/running.h"

#include <poll.h>

#include "base/clock.h"
#include "source/live/blocked.h"
#include "source/live/tracer.h"
#include "source/live/vetting.h"

/* A sample ends the nap when it comes. */
#define SAMPLE_NAP_NS (100 * NS_PER_US)
#define LONGEST_NAP_NS NS_PER_MS

/* For how long we wait for a thread that we will not stop to block or to leave the kernel. A profile cannot
 * wait for one to block, or all its samples would be of waits. */
#define PATIENCE_NS (250 * NS_PER_MS)
#define STOP_NEVER_PATIENCE_NS (3 * NS_PER_MS)
#define PROFILE_KERNEL_PATIENCE_NS (10 * NS_PER_MS)
#define PROFILE_BLOCK_PATIENCE_NS (100 * NS_PER_US)

/* With more threads to stop than this, most are waiting for a CPU, and each would keep us a time slice. */
#define MOST_STOPPED_IN_TURN 8
#define MOST_STOPPED_TOGETHER 32

struct quarry {
    struct thread *thread;
    struct sampler *sampler; /* while one is armed */
    uint64_t armed_cpu_time_ns;
    uint64_t catching_since_ns; /* 0 until nothing is left but to wait for it to block */
    bool is_refused;            /* by ptrace */
    bool is_done;
};

enum method { METHOD_SAMPLE, METHOD_STOP, METHOD_CATCH };

static enum method choose_method(const struct capture *capture, const struct quarry *quarry)
{
    const struct thread_capture *own = capture_of(quarry->thread);
    const bool may_stop =
        capture->options.stop != SNAPSTACK_STOP_NEVER && !own->is_fragile && !quarry->is_refused;
    if (capture->samplers.reach == SAMPLER_DENIED || (own->outgrows_samples && (may_stop || own->retakes)))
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

static const char *why_not_caught(const struct capture *capture, struct quarry *quarry, uint64_t now_ns)
{
    const bool is_forbidden = capture->options.stop == SNAPSTACK_STOP_NEVER;
    uint64_t patience_ns = is_forbidden ? STOP_NEVER_PATIENCE_NS : PATIENCE_NS;
    if (capture->options.repeated)
        patience_ns = PROFILE_BLOCK_PATIENCE_NS;
    if (!quarry->catching_since_ns)
        quarry->catching_since_ns = now_ns;
    if (now_ns - quarry->catching_since_ns < patience_ns)
        return NULL;
    if (is_forbidden)
        return "running, and --stop never forbids stopping it";
    return quarry->is_refused
               ? "running, and it cannot be stopped: it has another tracer, or ptrace is denied"
               : "running, and not stopped since that could cut one of its system calls short";
}

/* NULL while there is hope. */
static const char *why_not_taken(const struct capture *capture, struct quarry *quarry, enum method method)
{
    const uint64_t now_ns = clock_now_ns();
    if (now_ns > capture->deadline_ns)
        return "running, and time ran out before it could be read: raise --timeout";
    if (method == METHOD_CATCH)
        return why_not_caught(capture, quarry, now_ns);
    const uint64_t patience_ns = capture->options.repeated ? PROFILE_KERNEL_PATIENCE_NS : PATIENCE_NS;
    if (quarry->sampler && capture->samplers.reach == SAMPLER_USER_CODE &&
        quarry->thread->cpu_time_ns - quarry->armed_cpu_time_ns > patience_ns)
        return "running in the kernel, where only root can read it without harm";
    return NULL;
}

static void arm_if_need_be(struct capture *capture, struct quarry *quarry)
{
    if (quarry->sampler || choose_method(capture, quarry) != METHOD_SAMPLE)
        return;
    quarry->sampler = sampler_open(&capture->samplers, quarry->thread, capture->fd_limit);
    if (quarry->sampler)
        sampler_arm(quarry->sampler);
    quarry->armed_cpu_time_ns = UNKNOWN_AMOUNT;
}

static bool collect(const struct capture *capture, const struct quarry *quarry)
{
    return quarry->sampler && sampler_collect(quarry->sampler, capture->snapshot->arch,
                                              capture->options.stack_bytes, quarry->thread);
}

/* Tries what needs no stop. */
static void pursue(struct capture *capture, struct quarry *quarry)
{
    struct thread *thread = quarry->thread;
    if (collect(capture, quarry) || blocked_take(capture, thread) != SIGHTING_RUNNING) {
        finish(capture, quarry);
        return;
    }
    quarry->armed_cpu_time_ns = MIN(quarry->armed_cpu_time_ns, thread->cpu_time_ns);
    const char *why = why_not_taken(capture, quarry, choose_method(capture, quarry));
    if (!why) {
        arm_if_need_be(capture, quarry);
    } else {
        /* The sample may have come while we were kept from a CPU. */
        thread->why_not_taken = collect(capture, quarry) ? NULL : why;
        thread->state = 'R';
        finish(capture, quarry);
    }
    task_close(&capture_of(thread)->task, capture->fd_limit);
}

static void stop_together(struct capture *capture, struct quarry **batch, size_t count)
{
    struct hold holds[MOST_STOPPED_TOGETHER];
    for (size_t i = 0; i < count; i++)
        holds[i] = (struct hold){.thread = batch[i]->thread, .mode = HOLD_IF_RUNNING};
    tracer_take(capture, holds, count, NULL, NULL);
    for (size_t i = 0; i < count; i++) {
        batch[i]->is_refused = holds[i].result == HOLD_REFUSED;
        task_close(&capture_of(batch[i]->thread)->task, capture->fd_limit);
        if (holds[i].result == HOLD_TAKEN)
            finish(capture, batch[i]);
    }
}

static bool is_to_be_stopped(const struct capture *capture, const struct quarry *quarry)
{
    return !quarry->is_done && !quarry->sampler && choose_method(capture, quarry) == METHOD_STOP;
}

static struct snapstack_error *stop_those_that_need_it(const struct hunt *hunt)
{
    struct capture *capture = hunt->capture;
    CLEANUP(vector_free) thread_vector threads = {0};
    VECTOR_FOR_EACH (quarry, &hunt->quarries)
        if (is_to_be_stopped(capture, quarry) && !VECTOR_PUSH(&threads, quarry->thread))
            return error_no_memory();
    TRY(vetting_watch(capture, threads.items, threads.count));

    const bool is_in_turn = threads.count <= MOST_STOPPED_IN_TURN && !capture->options.repeated;
    struct quarry *batch[MOST_STOPPED_TOGETHER];
    size_t count = 0;
    VECTOR_FOR_EACH (quarry, &hunt->quarries) {
        if (is_to_be_stopped(capture, quarry) && capture_of(quarry->thread)->is_vetted)
            batch[count++] = quarry;
        if (count == (is_in_turn ? 1 : MOST_STOPPED_TOGETHER))
            stop_together(capture, batch, TAKE_AND_SET(count, 0));
    }
    if (count)
        stop_together(capture, batch, count);
    return NULL;
}

/* Drops those that are done, and tells whether any are left. */
static bool goes_on(struct hunt *hunt)
{
    size_t left = 0;
    VECTOR_FOR_EACH (quarry, &hunt->quarries)
        if (!quarry->is_done)
            hunt->quarries.items[left++] = *quarry;
    hunt->quarries.count = left;
    return left;
}

static void nap(const struct hunt *hunt, size_t looks)
{
    struct pollfd events[MOST_SAMPLERS];
    size_t count = 0;
    VECTOR_FOR_EACH (quarry, &hunt->quarries)
        if (quarry->sampler)
            events[count++] = (struct pollfd){.fd = quarry->sampler->fd, .events = POLLIN};
    if (!count && looks % LOOKS_PER_NAP)
        return;
    const uint64_t sample_nap_ns =
        MAX(MIN((clock_now_ns() - hunt->began_ns) / 8, LONGEST_NAP_NS), SAMPLE_NAP_NS);
    const struct timespec timeout = clock_timespec(count ? sample_nap_ns : NAP_NS);
    ppoll(events, count, &timeout, NULL);
}

struct snapstack_error *running_add(struct hunt *hunt, struct thread *thread)
{
    struct capture *capture = hunt->capture;
    if (!hunt->quarries.count)
        hunt->began_ns = clock_now_ns();
    if (!VECTOR_PUSH(&hunt->quarries, (struct quarry){.thread = thread}))
        return error_no_memory();
    struct quarry *quarry = &hunt->quarries.items[hunt->quarries.count - 1];
    arm_if_need_be(capture, quarry);
    /* Where several run, each stop may wait for a CPU, so they are made together. */
    if (capture->last_running_count <= 1 && capture_of(thread)->is_vetted &&
        is_to_be_stopped(capture, quarry))
        stop_together(capture, &quarry, 1);
    return NULL;
}

struct snapstack_error *running_finish(struct hunt *hunt)
{
    hunt->capture->last_running_count = hunt->quarries.count;
    for (size_t looks = 1;; looks++) {
        TRY(stop_those_that_need_it(hunt));
        if (!goes_on(hunt))
            return NULL;
        nap(hunt, looks);
        VECTOR_FOR_EACH (quarry, &hunt->quarries)
            pursue(hunt->capture, quarry);
    }
}

void running_free(struct hunt *hunt)
{
    VECTOR_FOR_EACH (quarry, &hunt->quarries)
        if (quarry->sampler)
            sampler_disarm(quarry->sampler);
    vector_free(&hunt->quarries);
}

struct snapstack_error *running_take(struct capture *capture, struct thread *const *threads, size_t count)
{
    CLEANUP(running_free) struct hunt hunt = {.capture = capture};
    for (size_t i = 0; i < count; i++)
        TRY(running_add(&hunt, threads[i]));
    return running_finish(&hunt);
}
