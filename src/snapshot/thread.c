#include "snapshot/thread.h"

struct thread *thread_new(pid_t tid)
{
    struct thread *thread = malloc(sizeof *thread);
    if (thread)
        *thread =
            (struct thread){.tid = tid, .inner_tid = tid, .cpu_time_ns = UNKNOWN_AMOUNT, .has_moved = true};
    return thread;
}

void thread_free(struct thread *thread)
{
    if (!thread)
        return;
    thread_drop_regions(thread);
    vector_free(&thread->regions);
    vector_free(&thread->stack.frames);
    free(thread);
}

struct region *thread_add_region(struct thread *thread, uint64_t start, size_t size)
{
    CLEANUP(freep) uint8_t *bytes = malloc(MAX(size, 1));
    if (!bytes || !VECTOR_PUSH(&thread->regions, (struct region){start, size, TAKE(bytes)}))
        return NULL;
    return &thread->regions.items[thread->regions.count - 1];
}

void thread_drop_regions(struct thread *thread)
{
    VECTOR_FOR_EACH (region, &thread->regions)
        free(region->bytes);
    thread->regions.count = 0;
}

const char *thread_state_name(const struct thread *thread)
{
    static const struct {
        char letter;
        const char *name;
    } states[] = {
        {'R', "running"}, {'S', "sleeping"}, {'D', "uninterruptible"}, {'T', "stopped"}, {'t', "traced"},
        {'Z', "zombie"},  {'I', "idle"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(states); i++)
        if (states[i].letter == thread->state)
            return states[i].name;
    return NULL;
}

const char *thread_end_text(const struct thread *thread)
{
    if (thread->stack.end == STACK_END_NOT_TAKEN && thread->why_not_taken)
        return thread->why_not_taken;
    return stack_end_text(thread->stack.end);
}
