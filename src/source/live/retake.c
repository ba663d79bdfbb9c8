#include "source/live/retake.h"

#include "base/clock.h"
#include "source/live/blocked.h"
#include "source/live/calls.h"
#include "source/live/copy.h"
#include "source/live/running.h"
#include "source/live/tracer.h"

#define MOST_RETAKES 8
/* On a crowded machine a released thread may wait long for a CPU. A profile cannot wait with it. */
#define RETURN_PATIENCE_NS (250 * NS_PER_MS)
#define PROFILE_RETURN_PATIENCE_NS (2 * NS_PER_MS)

/* Takes the thread again, or leaves it as it was. */
static bool retake(struct capture *capture, struct thread *thread)
{
    struct thread old = *thread;
    memset(&thread->regions, 0, sizeof thread->regions);
    blocked_forget(thread);
    if (blocked_take(capture, thread) == SIGHTING_RUNNING)
        snapstack_error_free(running_take(capture, &thread, 1));
    const bool is_taken = thread->registers.known;
    struct thread *loser = is_taken ? &old : thread;
    thread_drop_regions(loser);
    vector_free(&loser->regions);
    if (!is_taken) {
        old.has_exited = thread->has_exited;
        *thread = old;
        capture_of(thread)->is_parked = false;
    }
    if (is_taken && capture->options.stop == SNAPSTACK_STOP_ALL)
        snapshot_note(capture->snapshot,
                      "the threads are not all from one instant: one had to be read again");
    return is_taken;
}

bool retake_if_moved(struct capture *capture, struct thread *thread)
{
    const bool is_current = blocked_is_unmoved(capture, thread) ||
                            (clock_now_ns() <= capture->deadline_ns && retake(capture, thread));
    capture_put_away(capture, thread);
    return is_current;
}

static bool add_while_unmoved(const struct capture *capture, struct thread *thread, uint64_t addr)
{
    const size_t region_count = thread->regions.count;
    copy_wished(capture, thread, addr);
    if (blocked_is_unmoved(capture, thread))
        return true;
    copy_undo(thread, region_count);
    return false;
}

static enum stack_read read_stack(struct capture *capture, struct thread *thread, uint64_t addr, size_t size,
                                  enum stack_end *why)
{
    struct thread_capture *own = capture_of(thread);
    const uint64_t sp = thread->registers.values[capture->snapshot->arch->sp];
    /* A sample lacks the red zone, and a stop for it would lose the instant that was sampled. */
    *why = STACK_END_UNKNOWN_REGISTER;
    if (!own->is_parked && addr < sp && sp - addr <= RED_ZONE_BYTES)
        return STACK_READ_FAILED;
    if (!copy_wish(capture, thread, addr, size, why))
        return STACK_READ_FAILED;
    if (own->is_parked && add_while_unmoved(capture, thread, addr)) {
        *why = STACK_END_UNREADABLE;
        return thread_find_bytes(thread, addr, size) ? STACK_READ_OK : STACK_READ_FAILED;
    }
    own->outgrows_samples |= !own->is_parked;
    *why = STACK_END_MOVED;
    if (own->retakes++ >= MOST_RETAKES)
        return STACK_READ_FAILED;
    if (clock_now_ns() > capture->deadline_ns)
        *why = STACK_END_TIMEOUT;
    return *why == STACK_END_MOVED && retake(capture, thread) ? STACK_READ_RETAKEN : STACK_READ_FAILED;
}

enum stack_read retake_read_stack(struct capture *capture, struct thread *thread, uint64_t addr, size_t size,
                                  enum stack_end *why)
{
    const enum stack_read result = read_stack(capture, thread, addr, size, why);
    capture_put_away(capture, thread);
    return result;
}

/* Unlike its runs, these do not rise when it is preempted. */
static uint64_t count_waits(const struct thread *thread)
{
    uint64_t waits = UNKNOWN_AMOUNT;
    task_read_status_number(&capture_of(thread)->task, "voluntary_ctxt_switches:", &waits);
    return waits;
}

/* Our stop has made the thread run. Once it is back in its call it counts as unmoved, or a profile would stop
 * it for every sample, and its deadlock could not be confirmed. It has waited twice at most: in the stop, and
 * in the call again. */
static void await_return(const struct capture *capture, struct thread *thread, uint64_t waits_before)
{
    struct thread_capture *own = capture_of(thread);
    struct task_position position = {.is_running = true};
    struct task_progress progress;
    const uint64_t deadline_ns =
        MIN(capture->deadline_ns,
            clock_now_ns() + (capture->options.repeated ? PROFILE_RETURN_PATIENCE_NS : RETURN_PATIENCE_NS));
    while (task_read_position(&own->task, &position) && position.is_running && clock_now_ns() < deadline_ns)
        clock_sleep_until(clock_now_ns() + NS_PER_US);
    own->is_parked = !position.is_running &&
                     position.sp == thread->registers.values[capture->snapshot->arch->sp] &&
                     memcmp(position.call.args, thread->call.args, sizeof position.call.args) == 0 &&
                     task_read_progress(&own->task, capture->process.has_schedstat, &progress) &&
                     count_waits(thread) <= waits_before + 2;
    if (own->is_parked)
        own->runs = progress.runs;
}

bool retake_registers(struct capture *capture, struct thread *thread)
{
    struct thread_capture *own = capture_of(thread);
    /* Other threads have all their registers already. A stop would not reach one in state D. */
    if (!own->is_parked || own->retakes >= MOST_RETAKES || capture->options.stop == SNAPSTACK_STOP_NEVER ||
        clock_now_ns() > capture->deadline_ns || (thread->state != 'S' && thread->state != 'T') ||
        thread->registers.known == REGISTER_BIT(capture->snapshot->arch->register_count) - 1 ||
        (thread->state == 'S' && calls_stop_effect(&capture->process, &thread->call) > STOP_IS_HIDEABLE))
        return false;
    own->retakes++;
    struct hold hold = {.thread = thread, .mode = HOLD_IF_BLOCKED};
    const uint64_t waits_before = count_waits(thread);
    tracer_take(capture, &hold, 1, NULL, NULL);
    if (hold.result == HOLD_TAKEN)
        await_return(capture, thread, waits_before);
    capture_put_away(capture, thread);
    return hold.result == HOLD_TAKEN;
}
