/* Threads of our own. They block all signals, which belong to the program that uses the library. */
#pragma once

#include <pthread.h>

/* Returns 0 or an errno value, as pthread_create does. */
int worker_start(pthread_t *thread, void *(*run)(void *context), void *context);
