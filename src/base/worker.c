#include "base/worker.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/number.h"

/* The target shares the machine with us. */
#define MOST_THREADS 8

struct job_queue {
    void (*job)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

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
    struct job_queue *queue = context;
    for (size_t index; (index = queue->next++) < queue->count;)
        queue->job(queue->context, index);
    return NULL;
}

static size_t usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : MOST_THREADS;
}

void worker_run_jobs(size_t count, void (*job)(void *context, size_t index), void *context)
{
    struct job_queue queue = {.job = job, .context = context, .count = count};
    const size_t cpus = count > 1 ? usable_cpus() : 1;
    const size_t wanted = MIN(MIN(count, cpus), MOST_THREADS);
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && worker_start(&threads[started], drain, &queue) == 0)
        started++;
    drain(&queue);
    while (started)
        pthread_join(threads[--started], NULL);
}
