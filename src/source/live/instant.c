/* Most threads sleep through it all, which their counts of runs prove before and after. The rest, the lively,
 * are held together, or read while those are held. A round fails if a thread slipped through, and the next
 * one knows it for lively. */
#include "source/live/instant.h"

#include <poll.h>

#include "base/clock.h"
#include "source/live/blocked.h"
#include "source/live/running.h"
#include "source/live/tracer.h"
#include "source/live/vetting.h"

#define MOST_ROUNDS 12
/* From this round on, a lively thread is also held while it waits, where that is harmless. */
#define FIRST_STERN_ROUND 2
#define MOST_HELD 1024
/* For how long the held wait for the others to be read. */
#define OTHERS_PATIENCE_NS (2 * NS_PER_MS)

struct round {
    struct capture *capture;
    thread_vector lively;
    VECTOR(struct hold) holds;
    thread_vector others; /* the lively that are not held */
    bool is_alone;        /* one thread moves, and needs only to be sampled */
    bool is_one_instant;
};

static void round_free(struct round *round)
{
    vector_free(&round->lively);
    vector_free(&round->holds);
    vector_free(&round->others);
}

static bool is_in_play(const struct thread *thread)
{
    return !thread->has_exited && !capture_of(thread)->runs_no_user_code;
}

/* Marks the threads that have moved. *has_new says whether any was not known for lively. */
static bool find_lively(struct round *round, bool *has_new)
{
    *has_new = false;
    VECTOR_FOR_EACH (thread, &round->capture->snapshot->threads) {
        struct thread_capture *own = capture_of(*thread);
        if (own->is_lively || !is_in_play(*thread))
            continue;
        own->is_lively = !blocked_is_unmoved(round->capture, *thread);
        capture_put_away(round->capture, *thread);
        if (own->is_lively && !VECTOR_PUSH(&round->lively, *thread))
            return false;
        *has_new |= own->is_lively;
    }
    return true;
}

/* One thread that goes on running can be sampled: its instant is then that of all. */
static bool sample(struct capture *capture, struct thread *thread, uint64_t deadline_ns)
{
    struct sampler *sampler = sampler_find(&capture->samplers, thread);
    if (!sampler)
        return false;
    sampler_arm(sampler);
    bool is_taken = false;
    struct task_position position;
    while (!is_taken && clock_now_ns() < deadline_ns &&
           blocked_look(capture, thread, &position) == SIGHTING_RUNNING) {
        const struct timespec timeout = clock_timespec(10 * NAP_NS);
        ppoll(&(struct pollfd){.fd = sampler->fd, .events = POLLIN}, 1, &timeout, NULL);
        is_taken = sampler_collect(sampler, capture->snapshot->arch, capture->options.stack_bytes, thread);
    }
    sampler_disarm(sampler);
    return is_taken;
}

static bool try_others(struct round *round, uint64_t deadline_ns)
{
    struct thread *const *runner = NULL;
    VECTOR_FOR_EACH (thread, &round->others) {
        if ((*thread)->has_exited || blocked_is_unmoved(round->capture, *thread))
            continue;
        blocked_forget(*thread);
        if (blocked_take(round->capture, *thread) != SIGHTING_RUNNING)
            continue;
        if (runner)
            return false;
        runner = thread;
    }
    if (runner && !sample(round->capture, *runner, deadline_ns))
        return false;
    /* The sample may have cut its stack, which a hold would not. */
    if (runner && round->is_alone && (*runner)->regions.count &&
        (*runner)->regions.items[0].size == SAMPLE_STACK_BYTES)
        return false;
    VECTOR_FOR_EACH (thread, &round->others)
        if (thread != runner && !(*thread)->has_exited && !blocked_is_unmoved(round->capture, *thread))
            return false;
    return true;
}

static void read_others(void *context)
{
    struct round *round = context;
    /* prepare has made room. */
    VECTOR_FOR_EACH (hold, &round->holds) {
        if (hold->result == HOLD_TAKEN)
            capture_of(hold->thread)->is_parked = false;
        else
            round->others.items[round->others.count++] = hold->thread;
    }
    const uint64_t deadline_ns = clock_now_ns() + OTHERS_PATIENCE_NS;
    while (!(round->is_one_instant = try_others(round, deadline_ns)) && clock_now_ns() < deadline_ns)
        clock_sleep_until(clock_now_ns() + NAP_NS);
}

/* Sorts the lively into those to hold and the others, and opens all that will be read meanwhile. */
static struct snapstack_error *prepare(struct round *round, int number)
{
    struct capture *capture = round->capture;
    round->holds.count = round->others.count = 0;
    if (!VECTOR_RESERVE(&round->holds, round->lively.count) ||
        !VECTOR_RESERVE(&round->others, round->lively.count))
        return error_no_memory();
    round->is_alone = round->lively.count == 1 && number == 0 && capture->samplers.reach != SAMPLER_DENIED;
    if (!round->is_alone)
        TRY(vetting_watch(capture, round->lively.items, round->lively.count));
    VECTOR_FOR_EACH (each, &round->lively) {
        struct thread *thread = *each;
        const struct thread_capture *own = capture_of(thread);
        const enum sighting sighting = blocked_begin(thread) ? blocked_take(capture, thread) : SIGHTING_GONE;
        if (sighting == SIGHTING_GONE)
            continue;
        const unsigned mode = HOLD_IF_RUNNING | (number >= FIRST_STERN_ROUND ? HOLD_IF_BLOCKED : 0);
        if (!round->is_alone && own->is_vetted && !own->is_fragile && round->holds.count < MOST_HELD) {
            round->holds.items[round->holds.count++] = (struct hold){.thread = thread, .mode = mode};
            continue;
        }
        round->others.items[round->others.count++] = thread;
        sampler_open(&capture->samplers, thread, capture->fd_limit);
    }
    return NULL;
}

/* The files of the lively stay open through a round. */
static bool has_room(const struct round *round)
{
    return round->lively.count * (TASK_FILE_COUNT + 1) <= (size_t)MAX(round->capture->fd_limit, 8);
}

/* Leaves no thread untaken after rounds that failed. */
static struct snapstack_error *end_rounds(struct round *round)
{
    round->others.count = 0;
    VECTOR_FOR_EACH (thread, &round->lively) {
        capture_of(*thread)->is_lively = false;
        capture_put_away(round->capture, *thread);
        if (is_in_play(*thread) && !(*thread)->registers.known && !VECTOR_PUSH(&round->others, *thread))
            return error_no_memory();
    }
    return running_take(round->capture, round->others.items, round->others.count);
}

struct snapstack_error *instant_take(struct capture *capture)
{
    CLEANUP(round_free) struct round round = {.capture = capture};
    bool has_new;
    if (!find_lively(&round, &has_new))
        return error_no_memory();
    round.is_one_instant = !has_new;
    for (int number = 0; !round.is_one_instant && number < MOST_ROUNDS && has_room(&round) &&
                         clock_now_ns() < capture->deadline_ns;
         number++) {
        TRY(prepare(&round, number));
        tracer_take(capture, round.holds.items, round.holds.count, read_others, &round);
        VECTOR_FOR_EACH (hold, &round.holds)
            round.is_one_instant &= !hold->was_let_go_early;
        if (!find_lively(&round, &has_new))
            return error_no_memory();
        round.is_one_instant &= !has_new;
    }
    if (!round.is_one_instant)
        snapshot_note(capture->snapshot, "the threads are not all from one instant: %s",
                      has_room(&round) ? "some could not be held without harm, and kept moving"
                                       : "there are too few file descriptors; raise ulimit -n");
    return end_rounds(&round);
}
