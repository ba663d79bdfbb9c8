/* The last resort against a read that never returns, as when a file system dies under it. The library looks
 * out for such stalls beforehand, but nothing short of exiting ends one that has begun. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

/* Time enough for the library's own deadline to pass, and for its report to follow. */
#define PATIENCE_IN_TIMEOUTS 2
#define LEAST_PATIENCE_MS 2000
/* More than the watchdog itself uses in one round. */
#define LEAST_WORK_CLOCKS (CLOCKS_PER_SEC / 2000)

static _Atomic pid_t watched_pid;
static uint64_t patience_ms;

static void *watch(__attribute__((unused)) void *context)
{
    const struct timespec patience = {(time_t)(patience_ms / 1000), (long)(patience_ms % 1000) * 1000000};
    /* This thread is there anyway, with nothing to do for seconds. */
    pages_warm();
    for (;;) {
        const pid_t pid = watched_pid;
        const clock_t before = clock();
        nanosleep(&patience, NULL);
        if (pid && pid == watched_pid && clock() - before < LEAST_WORK_CLOCKS) {
            console_say("reading process %d is stuck in the kernel, as on a dead file system; giving up",
                        pid);
            _exit(EXIT_NOTHING);
        }
    }
    return NULL;
}

/* Left to itself, the kernel often queues a new thread behind its creator. */
static void move_to_another_cpu(pthread_t thread)
{
    cpu_set_t all;
    if (sched_getaffinity(0, sizeof all, &all) != 0)
        return;
    cpu_set_t others = all;
    CPU_CLR(sched_getcpu(), &others);
    pthread_setaffinity_np(thread, sizeof others, &others);
    /* If it had to stay, our exit would wait for its turn on a busy CPU. */
    pthread_setaffinity_np(thread, sizeof all, &all);
}

void watchdog_guard(pid_t pid, uint64_t timeout_ms)
{
    watched_pid = pid;
    if (!pid || patience_ms)
        return;
    patience_ms =
        LEAST_PATIENCE_MS + PATIENCE_IN_TIMEOUTS * (timeout_ms ? timeout_ms : SNAPSTACK_DEFAULT_TIMEOUT_MS);
    /* A stack of its own spares the run a mapping. */
    static char stack[256 << 10];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, watch, NULL) == 0)
        move_to_another_cpu(thread);
    pthread_attr_destroy(&attributes);
}
