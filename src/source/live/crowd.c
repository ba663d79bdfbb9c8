#include "source/live/crowd.h"

#include "source/live/copy.h"
#include "source/live/threads.h"

#define THREADS_PER_JOB 4
/* The stacks of so many threads stay in the CPU's cache until they are walked. */
#define JOBS_PER_BATCH 16
/* Most threads wait a few calls deep, and copying is a fifth of the work. */
#define LEAST_WINDOW_BYTES (8 * KIB)
#define MOST_WINDOW_BYTES (64 * KIB)

struct span {
    struct thread *const *first;
    struct thread *const *end;
};

static size_t count_jobs(const struct capture *capture)
{
    return howmany(capture->snapshot->threads.count, THREADS_PER_JOB);
}

/* Each batch draws on the whole list, so that the first shows most of the code that threads are in. */
static struct span threads_of_job(const struct batch *batch, size_t job)
{
    const thread_vector *threads = &batch->capture->snapshot->threads;
    const size_t first = (job * batch->capture->crowd.batch_count + batch->number) * THREADS_PER_JOB;
    return (struct span){threads->items + first,
                         threads->items + MIN(first + THREADS_PER_JOB, threads->count)};
}

static void run_job(void *context, size_t job)
{
    const struct batch *batch = context;
    for (struct span span = threads_of_job(batch, job); span.first < span.end; span.first++)
        threads_take_if_blocked(batch->capture, *span.first);
}

void crowd_share(const struct capture *capture, struct crew_jobs *jobs)
{
    /* With a second thread alive, each growth of our table of descriptors waits for milliseconds. */
    if (!capture->options.repeated && capture->fd_limit > 0)
        crew_begin(capture->options.crew, jobs);
}

/* The threads of a server are alike. If many of a batch that has been walked lacked some of their stack,
 * later ones get more from the start, which is far cheaper than going back for it. */
static void learn_window(struct crowd *crowd, const struct batch *walked)
{
    size_t lacking_count = 0;
    for (size_t job = 0; job < walked->jobs.count; job++)
        for (struct span span = threads_of_job(walked, job); span.first < span.end; span.first++)
            lacking_count += capture_of(*span.first)->window_bytes > 0 &&
                             capture_of(*span.first)->first_window_bytes == crowd->window_bytes;
    if (lacking_count > walked->jobs.count)
        crowd->window_bytes = MIN(2 * crowd->window_bytes, MOST_WINDOW_BYTES);
}

static void begin_batch(struct capture *capture, size_t number)
{
    struct batch *batch = &capture->crowd.batches[number % 2];
    learn_window(&capture->crowd, batch);
    const size_t job_count = howmany(count_jobs(capture) - number, capture->crowd.batch_count);
    *batch = (struct batch){capture, number, {run_job, batch, job_count}};
    for (size_t job = 0; job < job_count && !capture->options.running_only; job++)
        for (struct span span = threads_of_job(batch, job); span.first < span.end; span.first++)
            copy_prepare(*span.first, capture->crowd.window_bytes);
    crowd_share(capture, &batch->jobs);
}

void crowd_begin(struct capture *capture)
{
    capture->crowd.window_bytes = LEAST_WINDOW_BYTES;
    capture->crowd.batch_count = howmany(count_jobs(capture), JOBS_PER_BATCH);
    if (capture->crowd.batch_count)
        begin_batch(capture, 0);
}

bool crowd_take_batch(struct capture *capture, thread_vector *taken)
{
    struct crowd *crowd = &capture->crowd;
    struct batch *batch = &crowd->batches[crowd->finished_count % 2];
    if (batch->number + 1 < crowd->batch_count)
        begin_batch(capture, batch->number + 1);
    crew_finish(capture->options.crew, &batch->jobs);
    crowd->finished_count++;
    for (size_t job = 0; taken && job < batch->jobs.count; job++)
        for (struct span span = threads_of_job(batch, job); span.first < span.end; span.first++)
            if (capture_of(*span.first)->is_parked &&
                !threads_has_unknown_stack(capture->snapshot, *span.first) &&
                !VECTOR_PUSH(taken, *span.first))
                return false;
    return true;
}

void crowd_abandon(struct capture *capture)
{
    struct crowd *crowd = &capture->crowd;
    if (!crowd_is_over(crowd))
        crew_finish(capture->options.crew, &crowd->batches[crowd->finished_count % 2].jobs);
}
