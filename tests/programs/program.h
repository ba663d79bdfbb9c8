/* Shared by the programs that tests look at. Each prints "ready" once it is in place. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A function that keeps its own frame and its name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used)) static
#else
#define FRAME __attribute__((noipa, used)) static
#endif

/* Keeps the call before it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static volatile bool keep_going = true;

static inline void say_ready(void)
{
    /* Under Yama only an ancestor may look at us, unless we allow it. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        _exit(1);
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort();
    return thread;
}

FRAME void park(void)
{
    say_ready();
    while (keep_going)
        pause();
    NO_TAIL_CALL();
}

/* Leaves stale return addresses below the caller's frame. No true stack holds this function. */
FRAME void litter(int depth)
{
    if (depth > 0)
        litter(depth - 1);
    NO_TAIL_CALL();
}
