/* The sampling loop: when to look, at which processes, and when to end. */
#include "api/profile_process.h"
#include "base/clock.h"
#include "base/units.h"
#include "module/module.h"
#include "symbol/symbol.h"

#define DEFAULT_RATE_HZ 99

/* A round that is late is still taken, so that a busy spell keeps its share; but not this late. */
#define MOST_LAG_NS (100 * NS_PER_MS)
/* The longest that an exit, a request to stop or the progress line waits. */
#define NAP_NS (100 * NS_PER_MS)
/* Below this share of the rounds that were due, the rate was not held. */
#define HELD_SHARE 0.95
/* A CPU profile says so if it covers less of the time that was used, by more than chance explains. */
#define COVERED_SHARE 0.8
#define LEAST_UNCOVERED_SAMPLES 20
#define LEAST_UNCOVERED_NS (100 * NS_PER_MS)

struct member {
    struct sampled_process *process;
    bool was_named; /* by the caller; the others are children */
    uint64_t first_cpu_time_ns;
};

struct run {
    struct snapstack_profile_options options;
    struct sampling sampling;
    VECTOR(struct member) members;
    size_t named_count;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t due_ns;     /* of the next round */
    uint64_t skipped_ns; /* of the schedule, for being late */
    uint64_t progress_ns;
    uint64_t used_cpu_ns; /* by the named processes that have left the run */
};

static void run_free(struct run *run)
{
    VECTOR_FOR_EACH (member, &run->members)
        sampled_process_free(member->process);
    vector_free(&run->members);
    vector_free(&run->sampling.children);
    profile_free(run->sampling.profile);
}

static bool is_member(const struct run *run, pid_t pid)
{
    VECTOR_FOR_EACH (member, &run->members)
        if (sampled_process_id(member->process) == pid)
            return true;
    return false;
}

static struct snapstack_error *add_member(struct run *run, pid_t pid, bool was_named)
{
    if (is_member(run, pid))
        return NULL;
    CLEANUP(sampled_process_freep) struct sampled_process *process = NULL;
    TRY(sampled_process_open(&run->sampling, pid, &process));
    /* The id may have been that of a thread. */
    if (is_member(run, sampled_process_id(process)))
        return NULL;
    if (!VECTOR_PUSH(&run->members, (struct member){process, was_named, 0}))
        return error_no_memory();
    process = NULL;
    run->named_count += was_named;
    return NULL;
}

/* Trouble with one process does not cost the samples so far, or those of the others. */
static void note_error(struct run *run, struct snapstack_error *error)
{
    if (error && error->code != SNAPSTACK_ERR_NOT_FOUND)
        profile_note(run->sampling.profile, "%s", error->message);
    snapstack_error_free(error);
}

static struct snapstack_error *add_named(struct run *run, const pid_t *pids, size_t pid_count)
{
    CLEANUP(snapstack_error_freep) struct snapstack_error *first = NULL;
    for (size_t i = 0; i < pid_count; i++) {
        CLEANUP(snapstack_error_freep) struct snapstack_error *error = add_member(run, pids[i], true);
        /* A command can be over before we get to it. */
        if (!error || (run->options.follow_children && error->code == SNAPSTACK_ERR_NOT_FOUND))
            continue;
        profile_note(run->sampling.profile, "%s", error->message);
        if (!first)
            first = TAKE(error);
    }
    return run->named_count ? NULL : TAKE(first);
}

static void remove_member(struct run *run, size_t index)
{
    struct member *member = &run->members.items[index];
    if (member->was_named) {
        const uint64_t cpu_time_ns = sampled_process_cpu_time_ns(member->process);
        run->used_cpu_ns += cpu_time_ns - MIN(cpu_time_ns, member->first_cpu_time_ns);
        run->named_count--;
    }
    sampled_process_free(member->process);
    *member = run->members.items[--run->members.count];
}

/* Children join at the end of the list, and so are sampled in the round that finds them. */
static void take_round(struct run *run)
{
    struct sampling *sampling = &run->sampling;
    const uint64_t elapsed_ns = clock_now_ns() - run->start_ns;
    sampling->interval_ns = sampling->profile->period_ns;
    if (run->skipped_ns)
        sampling->interval_ns = MAX(sampling->interval_ns, elapsed_ns / sampling->profile->rounds);
    for (size_t i = 0; i < run->members.count;) {
        struct snapstack_error *error = sampled_process_sample(run->members.items[i].process);
        if (error)
            remove_member(run, i);
        else
            i++;
        note_error(run, error);
        VECTOR_FOR_EACH (child, &sampling->children)
            note_error(run, add_member(run, *child, false));
        sampling->children.count = 0;
    }
    sampling->profile->rounds++;
}

/* Each interval is drawn from a range one period wide, so the next look is as likely at any point of work
 * that repeats at the sampling rate, wherever the last one fell. */
static void schedule_round(struct run *run)
{
    run->due_ns += (uint64_t)((0.5 + erand48(run->sampling.dice)) * (double)run->sampling.profile->period_ns);
    const uint64_t now_ns = clock_now_ns();
    if (now_ns > run->due_ns + MOST_LAG_NS) {
        run->skipped_ns += now_ns - MOST_LAG_NS - run->due_ns;
        run->due_ns = now_ns - MOST_LAG_NS;
    }
}

static void show_progress(struct run *run, uint64_t now_ns)
{
    struct profile *profile = run->sampling.profile;
    if (now_ns - run->progress_ns < NAP_NS)
        return;
    run->progress_ns = now_ns;
    profile->duration_ns = now_ns - run->start_ns;
    message_send(&run->sampling.handle->messenger, SNAPSTACK_MESSAGE_PROGRESS,
                 "profiling: %s, %s sample%s, %.1f Hz", units_duration(profile->duration_ns).text,
                 units_count(profile->samples).text, units_plural(profile->samples),
                 profile_reached_hz(profile));
}

static void remove_exited(struct run *run)
{
    for (size_t i = run->members.count; i-- > 0;)
        if (sampled_process_has_exited(run->members.items[i].process))
            remove_member(run, i);
}

/* False when the run is over. */
static bool await_round(struct run *run)
{
    if (run->options.count && run->sampling.profile->rounds >= run->options.count)
        return false;
    for (;;) {
        const uint64_t now_ns = clock_now_ns();
        if (now_ns >= run->end_ns || run->named_count == 0 || (run->options.stop && *run->options.stop))
            return false;
        show_progress(run, now_ns);
        if (now_ns >= run->due_ns)
            return true;
        const uint64_t wake_ns = MIN(run->due_ns, run->end_ns);
        clock_sleep_until(MIN(wake_ns, now_ns + NAP_NS));
        if (wake_ns > now_ns + NAP_NS)
            remove_exited(run);
    }
}

static void sample_to_the_end(struct run *run)
{
    struct profile *profile = run->sampling.profile;
    VECTOR_FOR_EACH (member, &run->members)
        member->first_cpu_time_ns = sampled_process_cpu_time_ns(member->process);
    profile->time_ns = clock_read_ns(CLOCK_REALTIME);
    run->start_ns = run->due_ns = run->progress_ns = clock_now_ns();
    const uint64_t most_ms = (UINT64_MAX - run->start_ns) / NS_PER_MS;
    const uint64_t duration_ms = run->options.duration_ms ? MIN(run->options.duration_ms, most_ms) : most_ms;
    run->end_ns = run->start_ns + duration_ms * NS_PER_MS;
    memcpy(run->sampling.dice, &run->start_ns, sizeof run->sampling.dice);
    do {
        take_round(run);
        schedule_round(run);
    } while (await_round(run));

    const uint64_t now_ns = clock_now_ns();
    run->skipped_ns += now_ns - MIN(now_ns, run->due_ns);
    /* The last round stands for an interval too. */
    const bool is_counted_out = run->options.count && profile->rounds >= run->options.count;
    profile->duration_ns = MAX(now_ns, is_counted_out ? run->due_ns : 0) - run->start_ns;
    message_end_progress(&run->sampling.handle->messenger);
}

static void check_rate(const struct run *run)
{
    struct profile *profile = run->sampling.profile;
    if (run->skipped_ns <= profile->period_ns ||
        (double)run->skipped_ns <= (1 - HELD_SHARE) * (double)profile->duration_ns)
        return;
    profile_note(profile,
                 "The rate of %.10g Hz could not be held: %.1f Hz was reached. A lower --rate spreads the "
                 "samples more evenly.",
                 profile->rate_hz, profile_reached_hz(profile));
    if (profile->mode == PROFILE_WALL)
        profile->period_ns = profile->duration_ns / profile->rounds;
}

static void check_coverage(const struct run *run)
{
    struct profile *profile = run->sampling.profile;
    const uint64_t covered_ns = profile->samples * profile->period_ns;
    if (profile->mode == PROFILE_CPU && (double)covered_ns < COVERED_SHARE * (double)run->used_cpu_ns &&
        run->used_cpu_ns - covered_ns > MAX(LEAST_UNCOVERED_SAMPLES * profile->period_ns, LEAST_UNCOVERED_NS))
        profile_note(profile,
                     "The samples cover %s of the %s of CPU time that was used. The rest went to threads or "
                     "processes that ran too briefly to be caught.",
                     units_duration(covered_ns).text, units_duration(run->used_cpu_ns).text);
}

static void conclude(struct run *run)
{
    struct profile *profile = run->sampling.profile;
    if (profile->samples == 0)
        profile_note(profile, profile->mode == PROFILE_CPU && (profile->rounds > 1 || run->named_count > 0)
                                  ? "No thread was found on a CPU; --mode wall shows where they wait."
                                  : "The process ended before the first sample.");
    while (run->members.count > 0)
        remove_member(run, 0);
    check_rate(run);
    check_coverage(run);
    if (profile->incomplete_samples)
        profile_note(profile,
                     "The stack is incomplete in %s of %s samples (%.1f%%). These stand under [incomplete] "
                     "roots, which say why.",
                     units_count(profile->incomplete_samples).text, units_count(profile->samples).text,
                     profile_percent(profile, profile->incomplete_samples));
}

static struct snapstack_error *check_request(const struct snapstack *handle, size_t pid_count, double rate_hz)
{
    if (handle->report.profile || handle->report.processes.count)
        return error_new(SNAPSTACK_ERR_USAGE, "a profile needs a handle of its own");
    if (pid_count == 0)
        return error_new(SNAPSTACK_ERR_USAGE, "a profile needs at least one process");
    if (!(rate_hz >= SNAPSTACK_MIN_RATE_HZ && rate_hz <= SNAPSTACK_MAX_RATE_HZ))
        return error_new(SNAPSTACK_ERR_USAGE, "the rate must be from %g to %d Hz", SNAPSTACK_MIN_RATE_HZ,
                         SNAPSTACK_MAX_RATE_HZ);
    return NULL;
}

struct snapstack_error *snapstack_profile(struct snapstack *handle, const pid_t *pids, size_t pid_count,
                                          const struct snapstack_profile_options *options)
{
    CREW_DISMISS_ON_RETURN(&handle->crew);
    CLEANUP(run_free) struct run run = {0};
    TRY(handle_copy_options(&run.options, sizeof run.options, options));
    const double rate_hz = run.options.rate_hz != 0 ? run.options.rate_hz : DEFAULT_RATE_HZ;
    TRY(check_request(handle, pid_count, rate_hz));

    struct profile *profile = profile_new(run.options.cpu_only ? PROFILE_CPU : PROFILE_WALL);
    if (!profile)
        return error_no_memory();
    profile->rate_hz = rate_hz;
    profile->period_ns = (uint64_t)(NS_PER_SECOND / rate_hz);
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    run.sampling = (struct sampling){
        .handle = handle,
        .profile = profile,
        .live = handle_live_options(handle),
        .tick_ns = (uint64_t)tick.tv_nsec,
        .follow_children = run.options.follow_children,
    };
    run.sampling.live.repeated = true;
    run.sampling.live.running_only = run.options.cpu_only;
    run.sampling.live.with_usage = false;

    TRY(add_named(&run, pids, pid_count));
    if (run.named_count > 0)
        sample_to_the_end(&run);
    conclude(&run);
    TRY(symbolizer_resolve(handle->symbolizer));
    image_cache_note_lack_of_memory(handle->images);
    handle->report.profile = TAKE(run.sampling.profile);
    return NULL;
}
