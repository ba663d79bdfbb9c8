#include "base/crew.h"

#include <sched.h>

#include "base/number.h"
#include "base/worker.h"

static void work_through(struct crew_jobs *jobs)
{
    for (size_t index; (index = jobs->next++) < jobs->count;)
        jobs->run(jobs->context, index);
}

static struct crew_jobs *find_open_jobs(const struct crew *crew)
{
    struct crew_jobs *jobs = crew->queue;
    while (jobs && jobs->next >= jobs->count)
        jobs = jobs->later;
    return jobs;
}

static void *help(void *context)
{
    struct crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    for (struct crew_jobs *jobs; (jobs = find_open_jobs(crew)) || !crew->is_dismissed;) {
        if (!jobs) {
            pthread_cond_wait(&crew->has_jobs, &crew->lock);
            continue;
        }
        jobs->helper_count++;
        pthread_mutex_unlock(&crew->lock);
        work_through(jobs);
        pthread_mutex_lock(&crew->lock);
        jobs->helper_count--;
        pthread_cond_signal(&crew->helper_left);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* Left to itself, the kernel often queues a helper behind its leader, for longer than the jobs take. */
static void hire(struct crew *crew, size_t wanted)
{
    cpu_set_t others;
    if (crew->helper_count >= wanted || sched_getaffinity(0, sizeof others, &others) != 0)
        return;
    CPU_CLR(sched_getcpu(), &others);
    wanted = MIN(wanted, MIN((size_t)CPU_COUNT(&others), CREW_MOST_HELPERS));
    while (crew->helper_count < wanted && worker_start(&crew->helpers[crew->helper_count], help, crew) == 0)
        pthread_setaffinity_np(crew->helpers[crew->helper_count++], sizeof others, &others);
}

/* The link in the queue that leads to the jobs, or else its last. */
static struct crew_jobs **find_link(struct crew *crew, const struct crew_jobs *jobs)
{
    struct crew_jobs **link = &crew->queue;
    while (*link && *link != jobs)
        link = &(*link)->later;
    return link;
}

void crew_begin(struct crew *crew, struct crew_jobs *jobs)
{
    pthread_mutex_lock(&crew->lock);
    *find_link(crew, jobs) = jobs;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->has_jobs);
    hire(crew, jobs->count);
}

bool crew_is_through(const struct crew_jobs *jobs)
{
    return jobs->next >= jobs->count && jobs->helper_count == 0;
}

void crew_finish(struct crew *crew, struct crew_jobs *jobs)
{
    work_through(jobs);
    pthread_mutex_lock(&crew->lock);
    *find_link(crew, jobs) = jobs->later;
    jobs->later = NULL;
    while (jobs->helper_count)
        pthread_cond_wait(&crew->helper_left, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

void crew_dismiss(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->is_dismissed = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->has_jobs);
    while (crew->helper_count)
        pthread_join(crew->helpers[--crew->helper_count], NULL);
    crew->is_dismissed = false;
}
