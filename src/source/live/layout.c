#include "source/live/layout.h"

#include "base/clock.h"
#include "source/live/maps.h"
#include "source/live/retake.h"
#include "source/live/threads.h"
#include "source/live/usage.h"

/* 0 if unknown. */
static uint64_t read_cpu_time_ns(const struct capture *capture)
{
    clockid_t clock;
    return clock_getcpuclockid(capture->snapshot->pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

struct snapstack_error *layout_begin(struct capture *capture, bool may_be_locked)
{
    if (may_be_locked)
        process_try_lock(&capture->process, capture->stalls.patience_ns);
    TRY(process_read_command(&capture->process));
    capture->layout_cpu_time_ns = read_cpu_time_ns(capture);
    return layout_read(capture);
}

/* Leaves the old ones in fresh. */
static void adopt(struct snapshot *snapshot, mapping_vector *fresh)
{
    if (!fresh->count)
        return;
    if (snapshot->mappings.count && !maps_have_same_code(&snapshot->mappings, fresh))
        snapshot->layout_version++;
    *fresh = TAKE_AND_SET(snapshot->mappings, *fresh);
}

struct snapstack_error *layout_read(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    if (capture->process.is_memory_locked)
        return NULL;
    if (snapshot->mappings.count)
        process_find_living_thread(&capture->process);
    if (capture->options.with_usage) {
        snapshot->layout_version += snapshot->mappings.count > 0;
        snapshot->mappings.count = 0;
        return usage_read(capture->process.proc_fd, snapshot);
    }
    CLEANUP(vector_free) mapping_vector fresh = {0};
    TRY(maps_list(snapshot, capture->process.proc_fd, &fresh));
    adopt(snapshot, &fresh);
    return NULL;
}

bool layout_lacks_stack(const struct snapshot *snapshot)
{
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if ((*thread)->has_moved && threads_has_unknown_stack(snapshot, *thread))
            return true;
    return false;
}

bool layout_may_be_stale(const struct capture *capture)
{
    /* A profile keeps its own watch on the layout. */
    if (capture->options.repeated || capture->process.is_memory_locked)
        return false;
    /* The clock lags for a thread that is on a CPU. */
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads)
        if (!capture_of(*thread)->is_parked)
            return true;
    return !capture->layout_cpu_time_ns || read_cpu_time_ns(capture) != capture->layout_cpu_time_ns;
}

static const struct mapping *find_code(const mapping_vector *mappings, uint64_t addr)
{
    const struct mapping *mapping = mapping_find(mappings, addr);
    return mapping && (mapping->flags & MAPPING_EXEC) ? mapping : NULL;
}

/* Runtimes close and open their generated code all the time, so of that only the arrival counts. */
static bool has_changed(uint64_t addr, const mapping_vector *old, const mapping_vector *fresh)
{
    const struct mapping *before = find_code(old, addr), *after = find_code(fresh, addr);
    const bool is_of_file = (before && mapping_has_file(before)) || (after && mapping_has_file(after));
    return is_of_file ? !before || !after || !maps_show_same_bytes(before, after) : !before && after;
}

/* Ends the stack before its first frame in code that has changed, and tells whether there was one. */
static bool cut_at_change(struct stack *stack, const mapping_vector *old, const mapping_vector *fresh)
{
    VECTOR_FOR_EACH (frame, &stack->frames) {
        if (has_changed(frame_lookup_addr(frame), old, fresh)) {
            stack->frames.count = (size_t)(frame - stack->frames.items);
            stack->end = STACK_END_MOVED;
            return true;
        }
    }
    return false;
}

/* A return address into code that was not known gives no frame, and only an early end. */
static bool may_need_new_layout(const struct thread *thread)
{
    if (thread->has_moved)
        return thread->registers.known;
    return thread->stack.end == STACK_END_BAD_RETURN_ADDRESS || thread->stack.end == STACK_END_NO_RULE;
}

/* Lists the mappings of now, and tells whether they show other code. */
static bool has_other_code(struct capture *capture, mapping_vector *fresh)
{
    struct snapshot *snapshot = capture->snapshot;
    if (!layout_may_be_stale(capture) || !process_find_living_thread(&capture->process))
        return false;
    CLEANUP(snapstack_error_freep)
    struct snapstack_error *error = maps_list(snapshot, capture->process.proc_fd, fresh);
    /* An exit cuts the list short, and an execve gives another program's. */
    return !error && fresh->count && !maps_have_same_code(&snapshot->mappings, fresh) &&
           live_check(snapshot) == LIVE_SAME_PROGRAM;
}

struct snapstack_error *live_recheck_layout(struct snapshot *snapshot, bool may_retake)
{
    struct capture *capture = capture_from(snapshot->reader);
    CLEANUP(vector_free) mapping_vector fresh = {0};
    if (!has_other_code(capture, &fresh))
        return NULL;
    CLEANUP(vector_free) thread_vector doubted = {0};
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if ((cut_at_change(&(*thread)->stack, &snapshot->mappings, &fresh) || may_need_new_layout(*thread)) &&
            !VECTOR_PUSH(&doubted, *thread))
            return error_no_memory();
    if (!may_retake)
        return NULL;
    if (capture->options.with_usage)
        TRY(layout_read(capture));
    else
        adopt(snapshot, &fresh);
    snapshot_forget_memory(snapshot);
    VECTOR_FOR_EACH (thread, &doubted)
        if (retake_if_moved(capture, *thread))
            (*thread)->has_moved = true;
    return NULL;
}
