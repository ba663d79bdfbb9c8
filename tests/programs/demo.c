/* A bank with a few idle workers and a classic bug: two threads take the same two locks in opposite order.
 * It prints "ready" once they are stuck, and then waits to be looked at. */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t each_holds_one;
static int queued_jobs;

static void *withdraw(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&each_holds_one);
    pthread_mutex_lock(&ledger);
    return NULL;
}

static void *audit(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&each_holds_one);
    pthread_mutex_lock(&accounts);
    return NULL;
}

static void *wait_for_jobs(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&queue_lock);
    while (queued_jobs == 0)
        pthread_cond_wait(&queue_filled, &queue_lock);
    return NULL;
}

int main(void)
{
    static char worker[] = "worker", teller[] = "teller", auditor[] = "auditor";
    pthread_t thread;
    /* Under Yama only an ancestor may look at a process, unless it allows others to. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    pthread_barrier_init(&each_holds_one, NULL, 3);
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, wait_for_jobs, worker);
    pthread_create(&thread, NULL, withdraw, teller);
    pthread_create(&thread, NULL, audit, auditor);
    pthread_barrier_wait(&each_holds_one);

    usleep(50 * 1000);
    puts("ready");
    fflush(stdout);
    pause();
    return 0;
}
