#include "api/profile_process.h"

#include <fcntl.h>
#include <stdio.h>

#include "analysis/profile_cpu.h"
#include "api/profile_layout.h"
#include "base/file.h"
#include "symbol/symbol.h"

/* How often one round takes a process whose code keeps changing under it. */
#define MOST_TAKES 4

/* What is remembered of a thread between samples. */
struct sampled_thread {
    pid_t tid;
    bool needs_walk;
    bool may_have_forked;
    struct profile_entry *entry; /* NULL until the present stack has been counted */
    struct cpu_account account;
};

typedef VECTOR(struct sampled_thread) sampled_threads;

struct sampled_process {
    struct sampling *sampling;
    pid_t pid;
    struct target *target; /* NULL between two programs */
    bool is_just_opened;   /* the snapshot needs no refresh */
    const struct profile_process *program;
    struct layout_watch layout;
    sampled_threads threads; /* in step with the snapshot's */
};

static void close_program(struct sampled_process *process)
{
    if (!process->target)
        return;
    VECTOR_FOR_EACH (note, &process->target->snapshot->notes)
        profile_note(process->sampling->profile, "%s", *note);
    layout_watch_free(&process->layout);
    vector_free(&process->threads);
    target_free(TAKE(process->target));
}

static struct snapstack_error *open_program(struct sampled_process *process)
{
    struct sampling *sampling = process->sampling;
    struct snapshot *snapshot;
    TRY(live_open(process->pid, &sampling->live, &snapshot));
    TRY(target_new(sampling->handle, snapshot, &process->target));
    if (!sampling->live.one_thread)
        process->pid = snapshot->pid;
    process->layout = layout_watch_start(process->target);
    process->is_just_opened = true;
    process->program = profile_add_process(sampling->profile, snapshot);
    return process->program ? NULL : error_no_memory();
}

struct snapstack_error *sampled_process_open(struct sampling *sampling, pid_t pid,
                                             struct sampled_process **ret)
{
    CLEANUP(sampled_process_freep) struct sampled_process *process = malloc(sizeof *process);
    if (!process)
        return error_no_memory();
    *process = (struct sampled_process){.sampling = sampling, .pid = pid};
    TRY(open_program(process));
    *ret = TAKE(process);
    return NULL;
}

void sampled_process_free(struct sampled_process *process)
{
    if (process)
        close_program(process);
    free(process);
}

pid_t sampled_process_id(const struct sampled_process *process)
{
    return process->pid;
}

bool sampled_process_has_exited(struct sampled_process *process)
{
    return process->target && live_check(process->target->snapshot) == LIVE_EXITED;
}

uint64_t sampled_process_cpu_time_ns(const struct sampled_process *process)
{
    const struct live_totals totals = live_read_totals(process->pid);
    return totals.cpu_time_ns + (process->sampling->follow_children ? totals.reaped_cpu_time_ns : 0);
}

static bool is_in_step(const sampled_threads *threads, const struct snapshot *snapshot)
{
    if (threads->count != snapshot->threads.count)
        return false;
    for (size_t i = 0; i < threads->count; i++)
        if (threads->items[i].tid != snapshot->threads.items[i]->tid)
            return false;
    return true;
}

/* Adds and drops threads as the snapshot has. Both lists have the same order. */
static bool follow_threads(sampled_threads *threads, const struct snapshot *snapshot)
{
    if (is_in_step(threads, snapshot))
        return true;
    sampled_threads now = {0};
    if (!VECTOR_RESERVE(&now, snapshot->threads.count))
        return false;
    size_t old = 0;
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        while (old < threads->count && !snapshot_find_thread(snapshot, threads->items[old].tid))
            old++;
        const bool is_known = old < threads->count && threads->items[old].tid == (*thread)->tid;
        now.items[now.count++] = is_known
                                     ? threads->items[old++]
                                     : (struct sampled_thread){.tid = (*thread)->tid, .needs_walk = true};
    }
    vector_free(threads);
    *threads = now;
    return true;
}

static bool is_alive(const struct thread *thread)
{
    return !thread->has_exited && thread->state != 'Z';
}

/* Leaves has_moved set on just the threads that are to be walked, and says whether there are any. */
static bool choose_walks(struct sampled_process *process)
{
    bool has_any = false;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct sampled_thread *sampled = &process->threads.items[i];
        struct thread *thread = process->target->snapshot->threads.items[i];
        sampled->needs_walk |= thread->has_moved;
        sampled->may_have_forked |= thread->has_moved;
        thread->has_moved = sampled->needs_walk && is_alive(thread) &&
                            (!process->sampling->live.running_only || profile_is_caught_running(thread));
        has_any |= thread->has_moved;
    }
    return has_any;
}

static struct snapstack_error *pin_walked(struct target *target)
{
    VECTOR_FOR_EACH (thread, &target->snapshot->threads)
        if ((*thread)->has_moved)
            TRY(symbol_pin_stack(target->symbols, &(*thread)->stack));
    return NULL;
}

/* Takes and walks the threads once. *is_certain says whether their stacks may be counted. */
static struct snapstack_error *take(struct sampled_process *process, bool *is_certain)
{
    if (!process->target)
        TRY(open_program(process));
    const struct sampling *sampling = process->sampling;
    struct snapshot *snapshot = process->target->snapshot;
    const size_t note_count = snapshot->notes.count;
    enum live_status status = LIVE_SAME_PROGRAM;
    if (!TAKE_AND_SET(process->is_just_opened, false)) {
        layout_watch_prepare(&process->layout);
        if (sampling->live.running_only)
            live_sample_by_cpu_time(snapshot,
                                    layout_watch_is_restless(&process->layout) ? 0 : sampling->interval_ns);
        TRY(live_refresh(snapshot, &status));
    }
    *is_certain = true;
    if (status == LIVE_SAME_PROGRAM) {
        if (!follow_threads(&process->threads, snapshot))
            return error_no_memory();
        if (choose_walks(process)) {
            TRY(layout_watch_walk(&process->layout, is_certain));
            status = live_check(snapshot);
        }
    }
    if (status == LIVE_SAME_PROGRAM)
        return *is_certain ? pin_walked(process->target) : NULL;

    /* What could not be read of a program on its way out is no news. */
    snapshot->notes.count = note_count;
    if (status == LIVE_EXITED)
        return error_new(SNAPSTACK_ERR_NOT_FOUND, "process %d has exited", process->pid);
    close_program(process);
    *is_certain = false;
    return NULL;
}

static bool count_unknown(struct sampled_process *process, const struct thread *thread, const char *why,
                          bool is_running, uint64_t samples)
{
    struct profile *profile = process->sampling->profile;
    struct profile_entry *entry =
        profile_add_entry(profile, profile_add_thread(profile, process->program, thread),
                          profile_add_unknown_stack(profile, why), is_running);
    if (entry)
        profile_count(profile, entry, samples);
    return entry;
}

static bool count_thread(struct sampled_process *process, struct sampled_thread *sampled,
                         const struct thread *thread, bool is_certain)
{
    struct sampling *sampling = process->sampling;
    struct profile *profile = sampling->profile;
    const bool is_running = thread->state == 'R';
    if (thread->has_moved) {
        sampled->needs_walk = !is_certain;
        sampled->entry = NULL;
    }
    uint64_t samples = 1;
    if (profile->mode == PROFILE_CPU) {
        const struct cpu_look look = {profile->period_ns, sampling->interval_ns, sampling->tick_ns,
                                      erand48(sampling->dice)};
        const struct cpu_charge charge = profile_charge_cpu(&sampled->account, thread, &look);
        if (charge.elsewhere &&
            !count_unknown(process, thread, "the thread ran only between samples", true, charge.elsewhere))
            return false;
        samples = charge.here;
    }
    if (samples == 0)
        return true;
    if (sampled->needs_walk)
        return count_unknown(process, thread, "the code kept changing while it was read", is_running,
                             samples);
    if (!sampled->entry || sampled->entry->is_running != is_running)
        sampled->entry = profile_add_entry(profile, profile_add_thread(profile, process->program, thread),
                                           profile_add_stack(profile, thread), is_running);
    if (sampled->entry)
        profile_count(profile, sampled->entry, samples);
    return sampled->entry;
}

static bool list_children(struct sampled_process *process, pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", process->pid, tid);
    CLEANUP(vector_free) byte_vector buffer = {0};
    struct cursor text = file_read_all(AT_FDCWD, path, &buffer);
    for (pid_t child; (child = (pid_t)cursor_decimal(&text)) > 0;)
        if (!VECTOR_PUSH(&process->sampling->children, child))
            return false;
    return true;
}

struct snapstack_error *sampled_process_sample(struct sampled_process *process)
{
    bool is_certain = false;
    for (int takes = 0; takes < MOST_TAKES && (!is_certain || layout_watch_was_slow(&process->layout));
         takes++)
        TRY(take(process, &is_certain));
    for (size_t i = 0; i < process->threads.count; i++) {
        struct sampled_thread *sampled = &process->threads.items[i];
        const struct thread *thread = process->target->snapshot->threads.items[i];
        if (is_alive(thread) && !count_thread(process, sampled, thread, is_certain))
            return error_no_memory();
        if (TAKE_AND_SET(sampled->may_have_forked, false) && process->sampling->follow_children &&
            !list_children(process, thread->tid))
            return error_no_memory();
    }
    return NULL;
}
