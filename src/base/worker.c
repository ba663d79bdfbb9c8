#include "base/worker.h"

#include <sched.h>
#include <signal.h>

#include "base/number.h"

int worker_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int result = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static void *drain(void *context)
{
    struct worker_jobs *jobs = context;
    for (size_t index; (index = jobs->next++) < jobs->count;)
        jobs->job(jobs->context, index);
    return NULL;
}

static size_t usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : WORKER_MOST_THREADS;
}

static void start_threads(struct worker_jobs *jobs, size_t most)
{
    const size_t cpus = most ? usable_cpus() : 1;
    const size_t wanted = MIN(most, MIN(cpus, WORKER_MOST_THREADS) - 1);
    while (jobs->thread_count < wanted && worker_start(&jobs->threads[jobs->thread_count], drain, jobs) == 0)
        jobs->thread_count++;
}

void worker_begin_jobs(struct worker_jobs *jobs)
{
    start_threads(jobs, jobs->count);
}

void worker_finish_jobs(struct worker_jobs *jobs)
{
    drain(jobs);
    while (jobs->thread_count)
        pthread_join(jobs->threads[--jobs->thread_count], NULL);
}

void worker_run_jobs(size_t count, void (*job)(void *context, size_t index), void *context)
{
    struct worker_jobs jobs = {.job = job, .context = context, .count = count};
    start_threads(&jobs, count ? count - 1 : 0);
    worker_finish_jobs(&jobs);
}
