#include "analysis/profile.h"

#include "base/clock.h"

/* A server that starts a thread or a process for each request must not make a profile grow without end.
 * Threads that were there from the start are never pooled. */
#define MOST_PROCESSES 2000
#define MOST_THREADS 5000
#define MOST_NOTES 100

struct profile *profile_new(enum profile_mode mode)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->mode = mode;
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    table_free(&profile->processes);
    table_free(&profile->threads);
    table_free(&profile->frames);
    table_free(&profile->entries);
    table_free(&profile->strings);
    table_free(&profile->kernel_locations);
    vector_free(&profile->notes);
    free(profile);
}

/* Equal texts give the same pointer. */
static const char *intern(struct profile *profile, const char *text)
{
    const void *value = table_intern(&profile->strings, text, strlen(text) + 1, 1, NULL);
    return value ? table_key(value) : NULL;
}

/* Finds the value for a key made of an id and two pointers. When the table is full, a new id becomes 0. */
static void *intern_with_id(const struct profile *profile, struct table *table, size_t most, pid_t *id,
                            const void *first, const void *second, size_t value_bytes, bool *is_new)
{
    uintptr_t key[] = {(uintptr_t)*id, (uintptr_t)first, (uintptr_t)second};
    if (profile->rounds > 0 && table_count(table) >= most && !table_find(table, key, sizeof key))
        key[0] = *id = 0;
    return first && second ? table_intern(table, key, sizeof key, value_bytes, is_new) : NULL;
}

const struct profile_process *profile_add_process(struct profile *profile, const struct snapshot *snapshot)
{
    struct profile_process added = {
        .index = table_count(&profile->processes),
        .pid = snapshot->pid,
        .name = intern(profile, snapshot->name),
        .executable = intern(profile, snapshot->executable ? snapshot->executable : ""),
    };
    bool is_new;
    struct profile_process *process = intern_with_id(profile, &profile->processes, MOST_PROCESSES, &added.pid,
                                                     added.name, added.executable, sizeof added, &is_new);
    if (process && is_new) {
        added.command = added.pid ? intern(profile, snapshot->command) : added.name;
        *process = added;
    }
    return process && process->command ? process : NULL;
}

const struct profile_thread *profile_add_thread(struct profile *profile,
                                                const struct profile_process *process,
                                                const struct thread *thread)
{
    struct profile_thread added = {
        .index = table_count(&profile->threads),
        .process = process,
        .tid = process->pid ? thread->tid : 0,
        .name = intern(profile, thread->name),
    };
    bool is_new;
    struct profile_thread *known = intern_with_id(profile, &profile->threads, MOST_THREADS, &added.tid,
                                                  process, added.name, sizeof added, &is_new);
    if (known && is_new)
        *known = added;
    return known;
}

static const struct profile_frame *add_frame(struct profile *profile, struct profile_frame added)
{
    const void *const key[] = {added.caller,
                               added.caller ? (const void *)added.location : added.why_incomplete};
    added.index = table_count(&profile->frames);
    bool is_new;
    struct profile_frame *frame = table_intern(&profile->frames, key, sizeof key, sizeof added, &is_new);
    if (frame && is_new)
        *frame = added;
    return frame;
}

static const struct profile_frame *add_callee(struct profile *profile, const struct profile_frame *caller,
                                              const struct location *location)
{
    if (!caller || !location)
        return NULL;
    return add_frame(profile, (struct profile_frame){
                                  .caller = caller,
                                  .location = location,
                                  .why_incomplete = caller->why_incomplete,
                              });
}

const struct profile_frame *profile_add_unknown_stack(struct profile *profile, const char *why)
{
    why = intern(profile, why);
    return why ? add_frame(profile, (struct profile_frame){.why_incomplete = why}) : NULL;
}

static const struct location *kernel_location(struct profile *profile, const char *name, size_t length)
{
    struct table *table = &profile->kernel_locations;
    struct {
        struct location location;
        struct source_call call;
    } *known = table_intern(table, name, length, sizeof *known, NULL);
    if (!known)
        return NULL;
    if (!known->call.function) {
        known->call.function = known->call.raw_name = arena_strndup(&table->arena, name, length);
        known->location = (struct location){.label = "[kernel]", .calls = &known->call, .call_count = 1};
    }
    return &known->location;
}

static const struct profile_frame *add_kernel_frames(struct profile *profile,
                                                     const struct profile_frame *frame, const char *lines)
{
    for (size_t end = strlen(lines); end > 0;) {
        const char *newline = memrchr(lines, '\n', end);
        const size_t start = newline ? (size_t)(newline - lines) + 1 : 0;
        if (start < end)
            frame = add_callee(profile, frame, kernel_location(profile, lines + start, end - start));
        end = newline ? start - 1 : 0;
    }
    return frame;
}

const struct profile_frame *profile_add_stack(struct profile *profile, const struct thread *thread)
{
    const struct stack *stack = &thread->stack;
    const struct profile_frame *frame = stack->end == STACK_END_COMPLETE
                                            ? add_frame(profile, (struct profile_frame){0})
                                            : profile_add_unknown_stack(profile, thread_end_text(thread));
    for (size_t i = stack->frames.count; i-- > 0;)
        frame = add_callee(profile, frame, stack->frames.items[i].location);
    return thread->kernel_frames ? add_kernel_frames(profile, frame, thread->kernel_frames) : frame;
}

struct profile_entry *profile_add_entry(struct profile *profile, const struct profile_thread *thread,
                                        const struct profile_frame *innermost, bool is_running)
{
    if (!thread || !innermost)
        return NULL;
    const uintptr_t key[] = {(uintptr_t)thread, (uintptr_t)innermost, is_running};
    bool is_new;
    struct profile_entry *entry = table_intern(&profile->entries, key, sizeof key, sizeof *entry, &is_new);
    if (entry && is_new)
        *entry = (struct profile_entry){.thread = thread, .innermost = innermost, .is_running = is_running};
    return entry;
}

void profile_count(struct profile *profile, struct profile_entry *entry, uint64_t samples)
{
    entry->samples += samples;
    profile->samples += samples;
    if (entry->innermost->why_incomplete)
        profile->incomplete_samples += samples;
}

void profile_note(struct profile *profile, const char *format, ...)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *text = ARENA_PRINT_ARGUMENTS(&scratch, format);
    if (!text || profile->notes.count >= MOST_NOTES || !(text = intern(profile, text)))
        return;
    VECTOR_FOR_EACH (note, &profile->notes)
        if (*note == text)
            return;
    (void)VECTOR_PUSH(&profile->notes, text);
}

static bool add_snapshot(struct profile *profile, const struct snapshot *snapshot)
{
    const struct profile_process *process = profile_add_process(profile, snapshot);
    if (!process)
        return false;
    VECTOR_FOR_EACH (each, &snapshot->threads) {
        const struct thread *thread = *each;
        if (thread->has_exited)
            continue;
        struct profile_entry *entry =
            profile_add_entry(profile, profile_add_thread(profile, process, thread),
                              profile_add_stack(profile, thread), thread->state == 'R');
        if (!entry)
            return false;
        profile_count(profile, entry, 1);
    }
    VECTOR_FOR_EACH (note, &snapshot->notes)
        profile_note(profile, "%s", *note);
    profile->time_ns = MAX(profile->time_ns, snapshot->time_ns);
    return true;
}

struct snapstack_error *profile_from_report(const struct report *report, struct profile **ret)
{
    CLEANUP(profile_freep) struct profile *profile = profile_new(PROFILE_SNAPSHOT);
    if (!profile)
        return error_no_memory();
    VECTOR_FOR_EACH (process, &report->processes)
        if (!add_snapshot(profile, (*process)->snapshot))
            return error_no_memory();
    profile->rounds = 1;
    *ret = TAKE(profile);
    return NULL;
}

const char *profile_mode_name(const struct profile *profile)
{
    static const char *const names[] = {
        [PROFILE_SNAPSHOT] = "snapshot", [PROFILE_WALL] = "wall", [PROFILE_CPU] = "cpu"};
    return names[profile->mode];
}

double profile_reached_hz(const struct profile *profile)
{
    return profile->duration_ns ? (double)profile->rounds * NS_PER_SECOND / (double)profile->duration_ns : 0;
}

double profile_percent(const struct profile *profile, uint64_t samples)
{
    return profile->samples ? 100.0 * (double)samples / (double)profile->samples : 0;
}
