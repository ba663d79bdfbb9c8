/* The second look that tells stuck threads from busy ones. */
#include "api/handle.h"
#include "base/clock.h"

static struct snapstack_error *note_cpu_times(const struct snapshot *snapshot, struct table *cpu_ns_by_tid)
{
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        uint64_t *cpu_ns = table_intern(cpu_ns_by_tid, &(*thread)->tid, sizeof(pid_t), sizeof *cpu_ns, NULL);
        if (!cpu_ns)
            return error_no_memory();
        *cpu_ns = (*thread)->cpu_time_ns;
    }
    return NULL;
}

static void mark_motion(struct thread *thread, const struct table *cpu_ns_by_tid, uint64_t elapsed_ns)
{
    const uint64_t *noted_ns = table_find(cpu_ns_by_tid, &thread->tid, sizeof thread->tid);
    const uint64_t before_ns = noted_ns ? *noted_ns : 0;
    thread->motion = thread->has_moved ? THREAD_BUSY : THREAD_UNMOVED;
    thread->cpu_share = 0;
    /* The kernel's count lags by up to a tick, which can put a share slightly above one. */
    if (thread->cpu_time_ns != UNKNOWN_AMOUNT && thread->cpu_time_ns > before_ns)
        thread->cpu_share = MIN((double)(thread->cpu_time_ns - before_ns) / (double)elapsed_ns, 1.0);
}

static struct snapstack_error *look_again(struct snapstack *handle, struct target *target)
{
    struct snapshot *snapshot = target->snapshot;
    CLEANUP(table_free) struct table cpu_ns_by_tid = {0};
    TRY(note_cpu_times(snapshot, &cpu_ns_by_tid));
    const uint64_t due_ns = target->walked_ns + handle->options.watch_ms * NS_PER_MS;
    while (clock_now_ns() < due_ns)
        clock_sleep_until(due_ns);

    enum live_status status = live_check(snapshot);
    if (status != LIVE_SAME_PROGRAM) {
        snapshot_note(snapshot, "process %d %s before the second look; this is the first", snapshot->pid,
                      status == LIVE_EXITED ? "exited" : "ran another program");
        snapshot->is_partial = true;
        return NULL;
    }
    /* A refresh frees threads, to which the diagnosis points. */
    target->report.diagnosis = (struct diagnosis){0};
    TRY(live_refresh_mappings(snapshot));
    TRY(live_refresh(snapshot, &status));
    snapshot_forget_memory(snapshot);
    const uint64_t before_ns = TAKE_AND_SET(target->taken_ns, clock_now_ns());
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        mark_motion(*thread, &cpu_ns_by_tid, target->taken_ns - before_ns);
    TRY(target_analyse(handle, target));
    if (status == LIVE_EXECUTED || live_check(snapshot) == LIVE_EXECUTED)
        return error_new(SNAPSTACK_ERR_TIMEOUT, "process %d ran another program while it was read; try again",
                         snapshot->pid);
    return NULL;
}

struct snapstack_error *snapstack_watch(struct snapstack *handle)
{
    if (!handle->options.watch_ms)
        return error_new(SNAPSTACK_ERR_USAGE, "this handle was not made for watching; set watch_ms");
    CREW_DISMISS_ON_RETURN(&handle->crew);
    handle_forget_listing(handle);
    VECTOR_FOR_EACH (target, &handle->targets) {
        if ((*target)->snapshot->origin != SNAPSHOT_LIVE)
            continue;
        CLEANUP(snapstack_error_freep) struct snapstack_error *error = look_again(handle, *target);
        if (!error)
            continue;
        /* Half of a second look is not to be shown, and must not spoil the other processes. */
        struct snapshot *snapshot = (*target)->snapshot;
        snapshot_note(snapshot, "%s", error->message);
        snapshot->is_partial = true;
        (*target)->report.diagnosis = (struct diagnosis){0};
        VECTOR_FOR_EACH (thread, &snapshot->threads)
            (*thread)->has_exited = true;
    }
    return NULL;
}
