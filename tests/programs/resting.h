/* For programs with a thread for each stack that a test expects. */
#pragma once

#include <sys/syscall.h>

#include "program.h"

/* Makes the compiler give an object its room, and leaves the stale bytes in it. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static size_t resting_count;

FRAME void rest(void)
{
    __atomic_add_fetch(&resting_count, 1, __ATOMIC_SEQ_CST);
    while (keep_going)
        pause();
    NO_TAIL_CALL();
}

FRAME void *run(void *function)
{
    litter(200);
    ((void (*)(void))function)();
    NO_TAIL_CALL();
    return NULL;
}

/* Returns when each has come to rest. */
static inline void start_each(void (*const functions[])(void), size_t count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 5 << 18);
    for (size_t i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, run, (void *)functions[i]) != 0)
            abort();
    }
    while (__atomic_load_n(&resting_count, __ATOMIC_SEQ_CST) < count)
        usleep(1000);
}
