/* Threads that help the caller through lists of jobs, one for each CPU to spare. The caller waits only for
 * jobs that a helper has begun, so a crowded machine costs it little. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

/* The target shares the machine with us. */
#define CREW_MOST_HELPERS 7

/* Calls of run(context, i) for each i below count, which start in rising order. Zeroed jobs are done. */
struct crew_jobs {
    void (*run)(void *context, size_t index);
    void *context;
    size_t count;

    atomic_size_t next;
    atomic_size_t helper_count; /* at work on these */
    struct crew_jobs *later;
};

/* It is led by one thread, and has no helpers until there are jobs. */
struct crew {
    pthread_mutex_t lock;
    pthread_cond_t has_jobs, helper_left;
    struct crew_jobs *queue;
    pthread_t helpers[CREW_MOST_HELPERS];
    size_t helper_count;
    cpu_set_t all_cpus, other_cpus; /* with and without the leader's */
    bool is_dismissed;
};

void crew_init(struct crew *crew);

/* Sets helpers to work, once earlier jobs are taken. The jobs must stay in place until finished. */
void crew_begin(struct crew *crew, struct crew_jobs *jobs);
/* Whether all are done, so that finishing them would take no time. */
bool crew_is_through(const struct crew_jobs *jobs);
/* Joins in, and returns when all are done. They need not have been begun. */
void crew_finish(struct crew *crew, struct crew_jobs *jobs);

/* Ends the helpers when they are out of work. Later jobs get new ones. */
void crew_dismiss(struct crew *crew);
DEFINE_CLEANUP(struct crew *, crew_dismiss)
#define CREW_DISMISS_ON_RETURN(the_crew)                                                                     \
    CLEANUP(crew_dismissp) __attribute__((unused)) struct crew *crew_to_dismiss_ = (the_crew)
