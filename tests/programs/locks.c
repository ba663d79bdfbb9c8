/* locks MODE [TYPE]: threads that wait for locks, each named after its part. TYPE is that of the mutexes. */
#include <semaphore.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "program.h"

static pthread_mutex_t first_lock, second_lock, third_lock;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t all_hold_one;
static sem_t tickets;
static pthread_mutex_t *heap_lock;
static struct {
    char header[40];
    pthread_mutex_t lock;
} bank;

/* Has the bytes of a contended glibc mutex, but is none. */
static struct {
    int32_t lock, count, owner, users, kind, rest[5];
} __attribute__((aligned(8))) impostor = {2, 0, 0, 1};

struct part {
    const char *name;
    void (*hold)(void);
    void (*want)(void);
};

#define STEP(name, call)                                                                                     \
    FRAME void name(void)                                                                                    \
    {                                                                                                        \
        call;                                                                                                \
        NO_TAIL_CALL();                                                                                      \
    }

static void stay(void)
{
    while (keep_going)
        pause();
}

static void lock_for_a_day(pthread_mutex_t *mutex)
{
    const struct timespec tomorrow = {time(NULL) + 86400};
    pthread_mutex_timedlock(mutex, &tomorrow);
}

static void run_and_join(void *(*run)(void *))
{
    pthread_join(start_thread(run, NULL), NULL);
}

STEP(nothing, )
STEP(take_first, pthread_mutex_lock(&first_lock))
STEP(take_second, pthread_mutex_lock(&second_lock))
STEP(take_third, pthread_mutex_lock(&third_lock))
STEP(take_first_timed, lock_for_a_day(&first_lock))
STEP(take_bank, pthread_mutex_lock(&bank.lock))
STEP(take_heap, pthread_mutex_lock(heap_lock))
STEP(read_table, pthread_rwlock_rdlock(&table_lock))
STEP(write_table, pthread_rwlock_wrlock(&table_lock))
STEP(await_work, pthread_cond_wait(&work_ready, &third_lock))
STEP(await_ticket, sem_wait(&tickets))
STEP(pose_as_owner, impostor.owner = (int32_t)syscall(SYS_gettid))
STEP(await_impostor, syscall(SYS_futex, &impostor, 128, 2, NULL))

static void *be_joined(void *unused)
{
    prctl(PR_SET_NAME, "joined");
    take_first();
    return unused;
}

static void *lock_and_leave(void *unused)
{
    take_first();
    return unused;
}

STEP(join_a_locker, run_and_join(be_joined))
STEP(lose_first, run_and_join(lock_and_leave))

FRAME void contend(void)
{
    for (unsigned round = 0; keep_going; round++) {
        /* Always in the same order while holding, so there is never a deadlock. */
        pthread_mutex_t *outer = round % 3 ? &first_lock : &second_lock;
        pthread_mutex_lock(outer);
        if (round % 3 == 1)
            pthread_mutex_lock(&second_lock);
        usleep(20);
        if (round % 3 == 1)
            pthread_mutex_unlock(&second_lock);
        pthread_mutex_unlock(outer);
    }
}

#define MOST_PARTS 8

static struct {
    const char *name;
    struct part parts[MOST_PARTS];
} modes[] = {
    {"cycle",
     {{"one", take_first, take_second},
      {"two", take_second, take_first},
      {"behind", take_third, take_first},
      {"far-behind", nothing, take_third},
      {"patient", nothing, take_first_timed}}},
    {"pair", {{"one", take_first, take_second}, {"two", take_second, take_first}}},
    {"ring",
     {{"one", take_first, take_second}, {"two", take_second, take_third}, {"three", take_third, take_first}}},
    {"relock", {{"one", take_first, take_first}}},
    {"timed", {{"one", take_first, take_second}, {"two", take_second, take_first_timed}}},
    {"held", {{"holder", take_first, stay}, {"waiter", nothing, take_first}}},
    {"abandoned", {{"waiter", lose_first, take_first}}},
    {"join", {{"joiner", take_first, join_a_locker}}},
    {"rwlock",
     {{"one", write_table, take_first}, {"two", take_first, read_table}, {"writer", nothing, write_table}}},
    {"readers", {{"reader", read_table, stay}, {"writer", nothing, write_table}}},
    {"places", {{"one", take_bank, take_heap}, {"two", take_heap, take_bank}}},
    {"others", {{"condition", take_third, await_work}, {"semaphore", nothing, await_ticket}}},
    {"impostor", {{"waiter", pose_as_owner, await_impostor}}},
    {"contended",
     {{"a", nothing, contend},
      {"b", nothing, contend},
      {"c", nothing, contend},
      {"d", nothing, contend},
      {"e", nothing, contend},
      {"f", nothing, contend}}},
};

FRAME void *play(void *argument)
{
    const struct part *part = argument;
    prctl(PR_SET_NAME, part->name);
    part->hold();
    pthread_barrier_wait(&all_hold_one);
    part->want();
    NO_TAIL_CALL();
    return NULL;
}

static void make_locks(const char *type)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (strcmp(type, "recursive") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    if (strcmp(type, "checked") == 0)
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    if (strcmp(type, "robust") == 0)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (strcmp(type, "shared") == 0)
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    if (strcmp(type, "inherit") == 0)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    heap_lock = malloc(sizeof(pthread_mutex_t));
    pthread_mutex_t *const all[] = {&first_lock, &second_lock, &third_lock, &bank.lock, heap_lock};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        pthread_mutex_init(all[i], &attributes);
    sem_init(&tickets, 0, 0);
}

int main(int argc, char **argv)
{
    make_locks(argc > 2 ? argv[2] : "");
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(modes[i].name, argv[1]) != 0)
            continue;
        unsigned count = 0;
        while (count < MOST_PARTS && modes[i].parts[count].name)
            count++;
        pthread_barrier_init(&all_hold_one, NULL, count + 1);
        for (unsigned j = 0; j < count; j++)
            start_thread(play, &modes[i].parts[j]);
        pthread_barrier_wait(&all_hold_one);
        park();
    }
    return 1;
}
