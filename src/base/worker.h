/* Threads of our own. They block all signals, which belong to the program that uses the library. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

/* Returns 0 or an errno value, as pthread_create does. */
int worker_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* The target shares the machine with us. */
#define WORKER_MOST_THREADS 8

/* Calls of job(context, i) for each i below count, which start in rising order. */
struct worker_jobs {
    void (*job)(void *context, size_t index);
    void *context;
    size_t count;

    atomic_size_t next;
    pthread_t threads[WORKER_MOST_THREADS];
    size_t thread_count;
};

/* Sets threads to work, as many as there are CPUs to spare. The jobs must stay in place until finished. */
void worker_begin_jobs(struct worker_jobs *jobs);
/* Joins in, and returns when all are done. Zeroed jobs are done. */
void worker_finish_jobs(struct worker_jobs *jobs);

/* Both at once. */
void worker_run_jobs(size_t count, void (*job)(void *context, size_t index), void *context);
