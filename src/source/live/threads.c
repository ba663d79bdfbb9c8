#include "source/live/threads.h"

#include "base/clock.h"
#include "source/live/blocked.h"
#include "source/live/instant.h"
#include "source/live/running.h"

/* For how long a profile goes on copying what one walk lacked. */
#define WISH_LIFE_NS NS_PER_SECOND

struct snapstack_error *threads_add(struct capture *capture, pid_t tid)
{
    CLEANUP(freep) struct thread_capture *own = calloc(1, sizeof *own);
    struct thread *thread = own ? snapshot_add_thread(capture->snapshot, tid) : NULL;
    if (!thread)
        return error_no_memory();
    own->task = task_named(capture->process.tasks_fd, tid);
    own->is_new = true;
    capture->quiet.cpu_time_ns = 0;
    thread->source_data = TAKE(own);
    return NULL;
}

struct snapstack_error *threads_add_new(struct capture *capture)
{
    CLEANUP(vector_free) tid_vector tids = {0};
    TRY(process_list_threads(&capture->process, &tids));
    /* Threads are found by their order, which adding upsets. */
    size_t new_count = 0;
    VECTOR_FOR_EACH (tid, &tids)
        if (!snapshot_find_thread(capture->snapshot, *tid))
            tids.items[new_count++] = *tid;
    for (size_t i = 0; i < new_count; i++)
        TRY(threads_add(capture, tids.items[i]));
    if (new_count)
        snapshot_sort_threads(capture->snapshot);
    return NULL;
}

void threads_release(struct capture *capture, struct thread *thread)
{
    sampler_forget(&capture->samplers, thread);
    sampler_forget(&capture->tickers.pool, thread);
    task_close(&capture_of(thread)->task, 0);
    free(TAKE(thread->source_data));
}

static void drop_exited(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    size_t kept = 0;
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        if ((*thread)->has_exited) {
            threads_release(capture, *thread);
            thread_free(*thread);
        } else {
            snapshot->threads.items[kept++] = *thread;
        }
    }
    snapshot->threads.count = kept;
}

static void survey(const struct capture *capture, struct thread *thread)
{
    struct thread_capture *own = capture_of(thread);
    if (own->wished_ns && clock_now_ns() - own->wished_ns > WISH_LIFE_NS) {
        own->wished_ns = own->wish_count = 0;
        own->outgrows_samples = false;
    }
    own->retakes = 0;
    if (capture->options.repeated)
        thread->pause_ns = 0;
    own->is_pending = blocked_begin(thread);
    if (!own->is_new)
        return;
    uint64_t inner_tid;
    if (capture->process.is_in_pid_namespace && task_read_status_number(&own->task, "NSpid:", &inner_tid))
        thread->inner_tid = (pid_t)inner_tid;
    task_close(&own->task, 0);
}

/* Leaves is_pending set if the thread is running. */
static void take_if_blocked(const struct capture *capture, struct thread *thread)
{
    struct thread_capture *own = capture_of(thread);
    own->is_pending = own->is_pending && blocked_take(capture, thread) == SIGHTING_RUNNING;
    /* One that has yet to get its first CPU would be sampled as it does, and its wait pass for work. */
    if (capture->options.running_only && own->has_never_run)
        own->is_pending = false;
    free(TAKE(own->first_window));
    /* Most threads never move again. */
    if (TAKE_AND_SET(own->is_new, false))
        task_close_all_but(&own->task, TASK_SCHEDSTAT);
    capture_put_away(capture, thread);
}

void threads_take_if_blocked(const struct capture *capture, struct thread *thread)
{
    survey(capture, thread);
    take_if_blocked(capture, thread);
}

bool threads_survey(struct capture *capture)
{
    bool has_uninterruptible = false;
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads) {
        survey(capture, *thread);
        has_uninterruptible |= (*thread)->state == 'D';
    }
    return has_uninterruptible;
}

static void add_kernel_frames(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    VECTOR_FOR_EACH (each, &snapshot->threads) {
        struct thread *thread = *each;
        if (!capture_of(thread)->is_parked || thread->kernel_frames)
            continue;
        const char *frames = task_read_kernel_frames(&capture_of(thread)->task, &snapshot->arena);
        if (!frames && (errno == EACCES || errno == EPERM)) {
            snapshot_note(snapshot,
                          "kernel frames are left out: reading them takes root, with CAP_SYS_ADMIN");
            return;
        }
        const bool is_missing = !frames && errno == ENOENT;
        if (blocked_is_unmoved(capture, thread)) {
            thread->kernel_frames = frames;
            if (is_missing)
                snapshot_note(snapshot, "kernel frames are left out: this kernel lacks CONFIG_STACKTRACE");
        }
        capture_put_away(capture, thread);
    }
}

static struct snapstack_error *add_if_pending(struct hunt *hunt, struct thread *thread)
{
    return TAKE_AND_SET(capture_of(thread)->is_pending, false) ? running_add(hunt, thread) : NULL;
}

static struct snapstack_error *complete(struct capture *capture, struct hunt *hunt)
{
    TRY(running_finish(hunt));
    if (capture->options.stop == SNAPSTACK_STOP_ALL)
        TRY(instant_take(capture));
    drop_exited(capture);
    if (capture->options.kernel_frames && !capture->options.repeated)
        add_kernel_frames(capture);
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads) {
        const int errnum = TAKE_AND_SET(capture_of(*thread)->errnum, 0);
        if (errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM)
            return error_errno(errnum, "cannot read thread %d", (*thread)->tid);
        if (errnum && !(*thread)->registers.known)
            (*thread)->why_not_taken = "the kernel refuses to say where it is: it may have changed its user";
    }
    return NULL;
}

struct snapstack_error *threads_take_pending(struct capture *capture)
{
    CLEANUP(running_free) struct hunt hunt = {.capture = capture};
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads)
        TRY(add_if_pending(&hunt, *thread));
    return complete(capture, &hunt);
}

struct snapstack_error *threads_take_surveyed(struct capture *capture)
{
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads)
        take_if_blocked(capture, *thread);
    return threads_take_pending(capture);
}

bool threads_has_unknown_stack(const struct snapshot *snapshot, const struct thread *thread)
{
    if (!thread->regions.count || !thread->regions.items[0].size)
        return false;
    const struct mapping *mapping =
        snapshot_find_mapping(snapshot, thread->registers.values[snapshot->arch->sp]);
    return !mapping || !(mapping->flags & MAPPING_READ);
}

static struct snapstack_error *take_if_moved(struct hunt *hunt, struct thread *thread)
{
    struct capture *capture = hunt->capture;
    if (blocked_is_unmoved(capture, thread)) {
        capture_put_away(capture, thread);
        return NULL;
    }
    if (capture_of(thread)->is_quiet)
        quiet_disturbed(&capture->quiet);
    capture_of(thread)->moved_ns = clock_now_ns();
    threads_take_if_blocked(capture, thread);
    ticker_take(capture, thread);
    return add_if_pending(hunt, thread);
}

static size_t count_living(const struct snapshot *snapshot)
{
    size_t count = 0;
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        count += !(*thread)->has_exited;
    return count;
}

struct snapstack_error *threads_take_newcomers(struct capture *capture)
{
    TRY(threads_add_new(capture));
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads)
        if (capture_of(*thread)->is_new)
            threads_take_if_blocked(capture, *thread);
    return NULL;
}

struct snapstack_error *threads_take_again(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    CLEANUP(running_free) struct hunt hunt = {.capture = capture};
    const bool is_quiet = quiet_holds(capture);
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        (*thread)->has_moved = false;
        if (!is_quiet || !capture_of(*thread)->is_quiet)
            TRY(take_if_moved(&hunt, *thread));
    }
    /* If there are as many as we know to be alive, there is no other. */
    snapshot->usage.thread_count = process_count_threads(&capture->process);
    if (!capture->options.one_thread && snapshot->usage.thread_count != count_living(snapshot)) {
        TRY(threads_add_new(capture));
        VECTOR_FOR_EACH (thread, &snapshot->threads)
            if (capture_of(*thread)->is_new)
                TRY(take_if_moved(&hunt, *thread));
    }
    return complete(capture, &hunt);
}

/* Whether the thread is alive and has that id in its own namespace. */
static bool answers_to(const struct capture *capture, pid_t tid, pid_t inner_tid)
{
    const struct thread *known = snapshot_find_thread(capture->snapshot, tid);
    if (known && known->inner_tid != inner_tid)
        return false;
    struct task task = task_named(capture->process.tasks_fd, tid);
    struct task_stat stat;
    uint64_t id = (uint64_t)tid;
    task_read_status_number(&task, "NSpid:", &id);
    const bool result = id == (uint64_t)inner_tid && task_read_stat(&task, &stat) && stat.state != 'Z';
    task_close(&task, 0);
    return result;
}

pid_t threads_find(const struct capture *capture, pid_t inner_tid)
{
    if (!capture->process.is_in_pid_namespace)
        return answers_to(capture, inner_tid, inner_tid) ? inner_tid : 0;
    CLEANUP(vector_free) tid_vector tids = {0};
    snapstack_error_free(process_list_threads(&capture->process, &tids));
    VECTOR_FOR_EACH (tid, &tids)
        if (answers_to(capture, *tid, inner_tid))
            return *tid;
    return 0;
}
