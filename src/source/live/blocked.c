#include "source/live/blocked.h"

#include "arch/host.h"
#include "source/live/calls.h"
#include "source/live/copy.h"

/* One part in this many of a thread's CPU time. */
#define KERNEL_BOUND_SHARE 20

static enum sighting lose(struct thread *thread)
{
    if (errno == ESRCH || errno == ENOENT)
        thread->has_exited = true;
    else
        capture_of(thread)->errnum = errno;
    return SIGHTING_GONE;
}

void blocked_forget(struct thread *thread)
{
    thread->registers.known = 0;
    thread->call.present = false;
    thread->why_not_taken = NULL;
    thread->kernel_frames = NULL;
    thread->has_moved = true;
    thread_drop_regions(thread);
    capture_of(thread)->is_parked = false;
}

bool blocked_begin(struct thread *thread)
{
    struct thread_capture *own = capture_of(thread);
    blocked_forget(thread);
    struct task_stat stat;
    if (!task_read_stat(&own->task, &stat)) {
        lose(thread);
        return false;
    }
    memcpy(thread->name, stat.name, sizeof thread->name);
    thread->state = stat.state;
    /* One that hangs on its way out, as in closing a file, is worth seeing. */
    thread->has_exited = stat.state == 'Z' || stat.state == 'X' || (stat.is_exiting && stat.state == 'R');
    own->is_kernel_bound = stat.system_ticks * KERNEL_BOUND_SHARE > stat.user_ticks + stat.system_ticks;
    own->runs_no_user_code = stat.is_io_worker;
    if (stat.is_io_worker)
        thread->why_not_taken = "an io_uring worker, which runs in the kernel alone";
    return !thread->has_exited && !stat.is_io_worker;
}

/* Such a call takes no notice of a stop. No file may be opened here, since other threads may be held. */
static bool waits_for_disk(const struct capture *capture, const struct thread *thread,
                           const struct system_call *call)
{
    struct task *task = &capture_of(thread)->task;
    struct task_stat stat = {.state = thread->state};
    if (task->fds[TASK_STAT] >= 0)
        task_read_stat(task, &stat);
    return stat.state == 'D' && calls_may_be_on_file(&capture->process, call);
}

static void learn(const struct capture *capture, struct thread *thread, const struct system_call *call)
{
    struct thread_capture *own = capture_of(thread);
    if (own->is_fragile)
        return;
    if (calls_stop_cuts_short(&capture->process, call)) {
        own->is_fragile = !waits_for_disk(capture, thread, call);
    } else if (!host_shows_interrupted_call()) {
        const enum stop_effect effect = calls_stop_effect(&capture->process, call);
        own->is_fragile = effect == STOP_IS_HIDEABLE || effect == STOP_RESETS_TIMER;
    }
}

static enum sighting read_position(struct thread *thread, struct task_position *ret)
{
    if (!task_read_position(&capture_of(thread)->task, ret))
        return lose(thread);
    if (ret->is_running)
        return SIGHTING_RUNNING;
    thread->has_exited = !ret->sp && !ret->pc;
    return thread->has_exited ? SIGHTING_GONE : SIGHTING_BLOCKED;
}

enum sighting blocked_look(const struct capture *capture, struct thread *thread, struct task_position *ret)
{
    const enum sighting sighting = read_position(thread, ret);
    if (sighting == SIGHTING_BLOCKED)
        learn(capture, thread, &ret->call);
    return sighting;
}

static bool read_runs(const struct capture *capture, struct thread *thread, uint64_t *ret)
{
    struct task_progress progress;
    if (!task_read_progress(&capture_of(thread)->task, capture->process.has_schedstat, &progress))
        return false;
    thread->cpu_time_ns = progress.cpu_time_ns;
    thread->cpu_wait_ns = progress.cpu_wait_ns;
    capture_of(thread)->has_never_run = capture->process.has_schedstat && progress.runs == 0;
    *ret = progress.runs;
    return true;
}

static bool has_not_run(const struct capture *capture, struct thread *thread, uint64_t runs_before)
{
    /* Without schedstat a run is counted only when it ends. */
    struct task_position position;
    if (!capture->process.has_schedstat && read_position(thread, &position) != SIGHTING_BLOCKED)
        return false;
    uint64_t runs;
    return read_runs(capture, thread, &runs) && runs == runs_before;
}

static void set_registers(const struct arch *arch, const struct task_position *position,
                          struct thread *thread)
{
    thread->registers.known = 0;
    thread->call = position->call;
    for (size_t i = 0; position->call.present && i < SYSCALL_ARG_COUNT; i++)
        registers_set(&thread->registers, arch->syscall_args[i], position->call.args[i]);
    registers_set(&thread->registers, arch->sp, position->sp);
    registers_set(&thread->registers, arch->pc, position->pc);
}

enum sighting blocked_take(const struct capture *capture, struct thread *thread)
{
    struct thread_capture *own = capture_of(thread);
    struct task_position position;
    uint64_t runs;
    if (!read_runs(capture, thread, &runs))
        return lose(thread);
    const enum sighting sighting = read_position(thread, &position);
    if (sighting != SIGHTING_BLOCKED)
        return sighting;
    if (!capture->options.running_only)
        copy_stack(capture, thread, position.sp, false);
    const bool is_whole = has_not_run(capture, thread, runs);
    learn(capture, thread, &position.call);
    if (!is_whole && !capture->options.running_only)
        return SIGHTING_RUNNING;
    if (capture->options.running_only)
        thread->call = position.call;
    else
        set_registers(capture->snapshot->arch, &position, thread);
    if (thread->state == 'R')
        thread->state = 'S';
    own->is_parked = true;
    own->runs = runs;
    return SIGHTING_BLOCKED;
}

bool blocked_is_unmoved(const struct capture *capture, struct thread *thread)
{
    const struct thread_capture *own = capture_of(thread);
    return own->is_parked && has_not_run(capture, thread, own->runs);
}
