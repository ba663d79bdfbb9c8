/* For programs that count what has happened to them, and print it on request. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#include "program.h"

#define TALLY_SIGNAL SIGUSR1

static inline sigset_t only_signal(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* Call this before starting threads. */
static inline void block_tally_signal(void)
{
    const sigset_t set = only_signal(TALLY_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* Says that it is ready, and then "harm=N work=N" for each signal. */
FRAME void serve_tally(atomic_long *harm, atomic_long *work)
{
    const sigset_t set = only_signal(TALLY_SIGNAL);
    say_ready();
    while (keep_going) {
        if (sigwaitinfo(&set, NULL) < 0)
            ++*harm;
        else
            dprintf(STDOUT_FILENO, "harm=%ld work=%ld\n", *harm, *work);
    }
}

static inline int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME void compute(long length_us)
{
    for (const int64_t began_us = now_us(); now_us() - began_us < length_us;)
        for (volatile int i = 0; i < 100; i++)
            NO_TAIL_CALL();
}
