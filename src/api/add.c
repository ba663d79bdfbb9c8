/* Adding processes and cores to a report. */
#include "api/handle.h"
#include "source/core/core.h"

/* A process that runs a new program this often in a row, while we read it, will not hold still. */
#define MOST_TRIES 20

static struct snapstack_error *read_core(struct snapstack *handle, const char *path, struct target **ret)
{
    const struct core_options options = {
        .stack_bytes = handle->options.stack_bytes,
        .messenger = &handle->messenger,
    };
    struct snapshot *snapshot;
    TRY(core_open(path, &options, &snapshot));
    CLEANUP(target_freep) struct target *target = NULL;
    TRY(target_new(handle, snapshot, &target));
    TRY(target_analyse(handle, target));
    *ret = TAKE(target);
    return NULL;
}

/* Leaves *ret alone if the process ran another program meanwhile: a report never mixes two. */
static struct snapstack_error *read_process(struct snapstack *handle, pid_t pid, struct target **ret)
{
    struct live_options options = handle_live_options(handle);
    /* These need all stacks at once, or would let the threads drift apart in time. */
    options.in_batches = !handle->options.for_saving && !handle->options.watch_ms &&
                         options.stop != SNAPSTACK_STOP_ALL && !options.kernel_frames &&
                         !handle->options.debuginfod;
    struct snapshot *snapshot;
    TRY(live_open(pid, &options, &snapshot));
    CLEANUP(target_freep) struct target *target = NULL;
    TRY(target_new(handle, snapshot, &target));
    TRY(target_analyse(handle, target));
    const enum live_status status = live_check(snapshot);
    if (status == LIVE_EXITED)
        snapshot_note(snapshot, "process %d exited while it was being read", snapshot->pid);
    if (status != LIVE_EXECUTED)
        *ret = TAKE(target);
    return NULL;
}

static struct snapstack_error *prepare(struct snapstack *handle)
{
    if (handle->report.profile)
        return error_new(SNAPSTACK_ERR_USAGE, "this handle holds a profile; make another for more inputs");
    if (!VECTOR_RESERVE(&handle->targets, 1) || !VECTOR_RESERVE(&handle->report.processes, 1))
        return error_no_memory();
    if (handle->options.since && !handle->earlier)
        return read_core(handle, handle->options.since, &handle->earlier);
    return NULL;
}

/* So that a report on a thousand inputs holds neither their descriptors nor their stack memory. */
static void release_source(struct snapshot *snapshot)
{
    snapshot->reader->ops->free(snapshot->reader);
    snapshot->reader = NULL;
    snapshot_forget_memory(snapshot);
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        thread_drop_regions(*thread);
}

/* prepare has made room. */
static void keep(struct snapstack *handle, struct target *target)
{
    if (!handle->options.for_saving && !handle->options.watch_ms)
        release_source(target->snapshot);
    handle->targets.items[handle->targets.count++] = target;
    handle->report.processes.items[handle->report.processes.count++] = &target->report;
    handle_forget_listing(handle);
}

/* Ids of several threads of one process, as from a list of tasks, name it once. */
static bool is_known(const struct snapstack *handle, pid_t tid)
{
    VECTOR_FOR_EACH (target, &handle->targets)
        if ((*target)->snapshot->origin == SNAPSHOT_LIVE && snapshot_find_thread((*target)->snapshot, tid))
            return true;
    return false;
}

struct snapstack_error *snapstack_add_process(struct snapstack *handle, pid_t pid)
{
    CREW_DISMISS_ON_RETURN(&handle->crew);
    TRY(prepare(handle));
    if (is_known(handle, pid))
        return NULL;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct target *target = NULL;
        TRY(read_process(handle, pid, &target));
        if (target) {
            keep(handle, target);
            return NULL;
        }
    }
    return error_new(SNAPSTACK_ERR_TIMEOUT, "process %d keeps calling execve while it is read; try again",
                     pid);
}

struct snapstack_error *snapstack_add_core(struct snapstack *handle, const char *path)
{
    CREW_DISMISS_ON_RETURN(&handle->crew);
    TRY(prepare(handle));
    struct target *target;
    TRY(read_core(handle, path, &target));
    keep(handle, target);
    return NULL;
}
