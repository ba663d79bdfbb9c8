#include "source/live/first.h"

#include "base/clock.h"
#include "source/live/layout.h"
#include "source/live/refusal.h"
#include "source/live/threads.h"

static struct snapstack_error *take_few(struct capture *capture, pid_t pid)
{
    /* In this order the mappings hold every thread's stack. */
    TRY(capture->options.one_thread ? threads_add(capture, pid) : threads_add_new(capture));
    TRY(layout_begin(capture, threads_survey(capture)));
    return threads_take_surveyed(capture);
}

/* By now the list of threads may be old. */
static struct snapstack_error *take_rest_of_crowd(struct capture *capture)
{
    while (!crowd_is_over(&capture->crowd))
        crowd_take_batch(capture, NULL);
    if (layout_may_be_stale(capture))
        TRY(threads_take_newcomers(capture));
    TRY(threads_take_pending(capture));
    if (!layout_lacks_stack(capture->snapshot))
        return NULL;
    /* Or the new mappings would hide that code has changed. */
    TRY(live_recheck_layout(capture->snapshot, true));
    return layout_read(capture);
}

struct listing {
    struct capture *capture;
    struct snapstack_error *error;
};

static void list_threads(void *context, __attribute__((unused)) size_t index)
{
    struct listing *listing = context;
    listing->error = threads_add_new(listing->capture);
}

static struct snapstack_error *take_crowd(struct capture *capture)
{
    struct listing listing = {capture};
    struct crew_jobs jobs = {list_threads, &listing, 1};
    crowd_share(capture, &jobs);
    /* To ask so many threads for their state would take longer than to try the lock. */
    CLEANUP(snapstack_error_freep) struct snapstack_error *error = layout_begin(capture, true);
    crew_finish(capture->options.crew, &jobs);
    TRY(listing.error);
    TRY(TAKE(error));
    crowd_begin(capture);
    capture->is_in_batches = capture->options.in_batches;
    return capture->is_in_batches ? NULL : take_rest_of_crowd(capture);
}

struct snapstack_error *first_take(struct capture *capture, pid_t pid)
{
    TRY(process_open(&capture->process, pid, capture->snapshot));
    const bool is_crowd =
        !capture->options.one_thread && capture->snapshot->usage.thread_count >= CROWD_FEWEST_THREADS;
    return is_crowd ? take_crowd(capture) : take_few(capture, pid);
}

bool live_has_batch(const struct snapshot *snapshot)
{
    return snapshot->origin == SNAPSHOT_LIVE && capture_from(snapshot->reader)->is_in_batches;
}

/* What was walked before the process exited is worth keeping. */
static struct snapstack_error *end_batches(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    const size_t listed_count = snapshot->threads.count;
    capture->is_in_batches = false;
    /* The threads that are left are the lively ones, which need the mappings of now. */
    TRY(live_recheck_layout(snapshot, true));
    TRY(take_rest_of_crowd(capture));
    if (live_check(snapshot) != LIVE_EXITED || snapshot->threads.count >= listed_count)
        return NULL;
    if (!snapshot->threads.count)
        return refusal_for_no_memory(capture->process.tasks_fd, snapshot->pid);
    snapshot_note(snapshot, "only %zu of its %zu threads could be read in time", snapshot->threads.count,
                  listed_count);
    snapshot->is_partial = true;
    return NULL;
}

struct snapstack_error *live_take_batch(struct snapshot *snapshot, thread_vector *ret)
{
    struct capture *capture = capture_from(snapshot->reader);
    /* Threads that have yet to be taken lose no time to the opening of files. */
    if (capture->batch_ended_ns)
        capture->deadline_ns +=
            clock_now_ns() - capture->batch_ended_ns - TAKE_AND_SET(capture->retaking_ns, 0);
    ret->count = 0;
    if (crowd_is_over(&capture->crowd))
        return end_batches(capture);
    const bool is_listed = crowd_take_batch(capture, ret);
    capture->batch_ended_ns = clock_now_ns();
    return is_listed ? NULL : error_no_memory();
}
