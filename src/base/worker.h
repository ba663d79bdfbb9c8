/* Threads of our own. They block all signals, which belong to the program that uses the library. */
#pragma once

#include <pthread.h>
#include <stddef.h>

/* Returns 0 or an errno value, as pthread_create does. */
int worker_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* Calls job(context, i) for each i below count, in rising order of starting, on the calling thread and on
 * as many more as there are CPUs to spare, up to eight in all. Returns when all are done. */
void worker_run_jobs(size_t count, void (*job)(void *context, size_t index), void *context);
