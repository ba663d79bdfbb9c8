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

struct snapstack_error *layout_follow_stacks(struct capture *capture)
{
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads)
        if ((*thread)->has_moved && threads_has_unknown_stack(capture->snapshot, *thread))
            return layout_read(capture);
    return NULL;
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

struct snapstack_error *live_recheck_layout(struct snapshot *snapshot, bool may_retake)
{
    struct capture *capture = capture_from(snapshot->reader);
    CLEANUP(vector_free) mapping_vector fresh = {0};
    if (layout_may_be_stale(capture))
        TRY(maps_list(snapshot, capture->process.proc_fd, &fresh));
    if (!fresh.count || maps_have_same_code(&snapshot->mappings, &fresh))
        return NULL;
    /* An exit cuts the list short, and an execve gives another program's. */
    if (live_check(snapshot) != LIVE_SAME_PROGRAM)
        return NULL;
    CLEANUP(vector_free) thread_vector doubted = {0};
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if (cut_at_change(&(*thread)->stack, &snapshot->mappings, &fresh) && !VECTOR_PUSH(&doubted, *thread))
            return error_no_memory();
    if (!may_retake)
        return NULL;
    if (capture->options.with_usage)
        TRY(layout_read(capture));
    else
        adopt(snapshot, &fresh);
    VECTOR_FOR_EACH (thread, &doubted)
        (*thread)->has_moved = retake_if_moved(capture, *thread);
    return NULL;
}
