#include "base/crew.h"

#include "base/number.h"
#include "base/worker.h"

void crew_init(struct crew *crew)
{
    *crew = (struct crew){0};
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->has_jobs, NULL);
    pthread_cond_init(&crew->helper_left, NULL);
}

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

static void place_helpers(const struct crew *crew, const cpu_set_t *cpus)
{
    for (size_t i = 0; i < crew->helper_count; i++)
        pthread_setaffinity_np(crew->helpers[i], sizeof *cpus, cpus);
}

/* Left to itself, the kernel often queues a helper behind its leader, for longer than the jobs take. */
static void hire(struct crew *crew, size_t wanted)
{
    if (crew->helper_count >= wanted || sched_getaffinity(0, sizeof crew->all_cpus, &crew->all_cpus) != 0)
        return;
    crew->other_cpus = crew->all_cpus;
    CPU_CLR(sched_getcpu(), &crew->other_cpus);
    wanted = MIN(wanted, MIN((size_t)CPU_COUNT(&crew->other_cpus), CREW_MOST_HELPERS));
    while (crew->helper_count < wanted && worker_start(&crew->helpers[crew->helper_count], help, crew) == 0)
        pthread_setaffinity_np(crew->helpers[crew->helper_count++], sizeof crew->other_cpus,
                               &crew->other_cpus);
}

/* On a busy machine a helper may be queued for milliseconds, so it gets the CPU that the leader leaves. */
static void await_helpers(struct crew *crew, const struct crew_jobs *jobs)
{
    place_helpers(crew, &crew->all_cpus);
    while (jobs->helper_count)
        pthread_cond_wait(&crew->helper_left, &crew->lock);
    place_helpers(crew, &crew->other_cpus);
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
    if (jobs->helper_count)
        await_helpers(crew, jobs);
    pthread_mutex_unlock(&crew->lock);
}

void crew_dismiss(struct crew *crew)
{
    place_helpers(crew, &crew->all_cpus);
    pthread_mutex_lock(&crew->lock);
    crew->is_dismissed = true;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->has_jobs);
    while (crew->helper_count)
        pthread_join(crew->helpers[--crew->helper_count], NULL);
    crew->is_dismissed = false;
}
