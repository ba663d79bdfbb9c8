/* pool THREADS DEPTH [BUSY]: THREADS block in four ways below DEPTH calls of dive; BUSY more spin there. */
#include <stdatomic.h>
#include <sys/epoll.h>

#include "program.h"

enum job { JOB_CONDITION, JOB_EPOLL, JOB_SLEEP, JOB_PIPE, JOB_SPIN };

static atomic_long arrived;
static int quiet_pipe[2], poller;
static long depth;

FRAME void on_condition(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t work = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (keep_going)
        pthread_cond_wait(&work, &lock);
}

FRAME void on_epoll(void)
{
    struct epoll_event event;
    while (keep_going)
        epoll_wait(poller, &event, 1, -1);
}

FRAME void on_sleep(void)
{
    while (keep_going)
        sleep(86400);
}

FRAME void on_pipe(void)
{
    char byte;
    while (read(quiet_pipe[0], &byte, 1) != 0)
        NO_TAIL_CALL();
}

FRAME void on_cpu(void)
{
    while (keep_going)
        NO_TAIL_CALL();
}

static const struct {
    const char *name;
    void (*run)(void);
} jobs[] = {
    {"idle", on_condition}, {"poller", on_epoll}, {"timer", on_sleep}, {"reader", on_pipe}, {"busy", on_cpu},
};

FRAME void dive(enum job job, long calls_left)
{
    volatile char locals[192];
    locals[0] = 0;
    if (calls_left > 1) {
        dive(job, calls_left - 1);
    } else {
        arrived++;
        jobs[job].run();
    }
    locals[1] = locals[0];
}

FRAME void *worker(void *argument)
{
    const enum job job = (enum job)(long)argument;
    prctl(PR_SET_NAME, jobs[job].name);
    dive(job, depth);
    NO_TAIL_CALL();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3 || pipe(quiet_pipe) != 0 || (poller = epoll_create1(0)) < 0)
        return 1;
    const long blocked = atol(argv[1]), total = blocked + (argc > 3 ? atol(argv[3]) : 0);
    depth = atol(argv[2]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024 + (size_t)depth * 512);
    for (long i = 0; i < total; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, worker, (void *)(i < blocked ? i % JOB_SPIN : JOB_SPIN)) !=
            0)
            return 1;
    }
    while (arrived < total)
        usleep(1000);
    park();
    return 0;
}
