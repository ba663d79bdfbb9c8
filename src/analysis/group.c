#include "analysis/group.h"

#include "base/bytes.h"

/* An interpreter or a parser can take dozens of calls to come round. */
#define LONGEST_PERIOD 64
#define FEWEST_TIMES 3

struct grouper {
    struct grouping *grouping;
    struct table shapes_by_location; /* spares each frame the comparison of text */
    struct table group_indexes;
    byte_vector key;
    VECTOR(const struct frame_shape *) frames;
};

static void grouper_free(struct grouper *grouper)
{
    table_free(&grouper->shapes_by_location);
    table_free(&grouper->group_indexes);
    vector_free(&grouper->key);
    vector_free(&grouper->frames);
}

static bool append_number(byte_vector *key, uint64_t number)
{
    return bytes_append(key, &number, sizeof number);
}

static unsigned marks_of(const struct frame *frame)
{
    return (frame->method == FRAME_SCAN) * 2U + frame->is_signal_trampoline;
}

static const struct frame_shape *intern_frame(struct grouper *grouper, const struct frame *frame)
{
    const struct location *location = frame->location;
    byte_vector *key = &grouper->key;
    key->count = 0;
    bool ok = append_number(key, marks_of(frame)) && bytes_append_string(key, location->label);
    for (const struct source_call *call = location->calls; call <= location_function(location); call++)
        ok = ok && bytes_append_string(key, call->raw_name) && bytes_append_string(key, call->file) &&
             append_number(key, call->function ? call->line : location->offset);
    if (!ok)
        return NULL;
    struct frame_shape *shared =
        table_intern(&grouper->grouping->frame_shapes, key->items, key->count, sizeof *shared, NULL);
    if (shared)
        *shared = (struct frame_shape){location, frame->method == FRAME_SCAN, frame->is_signal_trampoline};
    return shared;
}

static const struct frame_shape *shape_of_frame(struct grouper *grouper, const struct frame *frame)
{
    const uintptr_t key[] = {(uintptr_t)frame->location, marks_of(frame)};
    const struct frame_shape **known =
        table_intern(&grouper->shapes_by_location, key, sizeof key, sizeof *known, NULL);
    if (known && !*known)
        *known = intern_frame(grouper, frame);
    return known ? *known : NULL;
}

static const struct stack_shape *shape_of_stack(struct grouper *grouper, const struct stack *stack)
{
    const size_t count = stack->frames.count;
    if (!VECTOR_RESERVE(&grouper->frames, count + 1) || !grouper->frames.items)
        return NULL;
    const struct frame_shape **frames = grouper->frames.items;
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &stack->frames.items[i];
        const bool is_recursion =
            i > 0 && frame->location == frame[-1].location && marks_of(frame) == marks_of(&frame[-1]);
        if (!(frames[i] = is_recursion ? frames[i - 1] : shape_of_frame(grouper, frame)))
            return NULL;
    }
    struct table *shapes = &grouper->grouping->stack_shapes;
    bool is_new;
    struct stack_shape *shape = table_intern(shapes, frames, count * sizeof *frames, sizeof *shape, &is_new);
    if (shape && is_new)
        *shape = (struct stack_shape){table_count(shapes) - 1, table_key(shape), count};
    return shape;
}

static enum group_rank rank_of(const struct process_report *process, const struct thread *thread)
{
    const struct fatal_signal *signal = &process->snapshot->crash.signal;
    if (signal->number && signal->tid == thread->tid)
        return GROUP_CRASHED;
    if (diagnosis_is_deadlocked(&process->diagnosis, thread))
        return GROUP_DEADLOCKED;
    if (thread->motion == THREAD_BUSY)
        return GROUP_BUSY;
    if (thread->state == 'R')
        return GROUP_RUNNING;
    return thread->state == 'D' ? GROUP_UNINTERRUPTIBLE : GROUP_WAITING;
}

/* The number of the group, from 1, or 0 if there is none yet. NULL when memory runs out. */
static size_t *find_group(struct grouper *grouper, const struct group *wanted,
                          const struct group_member *member)
{
    const struct thread *thread = member->thread;
    const uint64_t numbers[] = {wanted->stack->index, wanted->rank, (uint8_t)thread->state};
    byte_vector *key = &grouper->key;
    key->count = 0;
    if (!bytes_append(key, numbers, sizeof numbers) || !bytes_append_string(key, thread_end_text(thread)) ||
        !append_number(key, thread->call.present ? thread->call.number : UINT64_MAX) ||
        !bytes_append_string(key, thread->kernel_frames))
        return NULL;
    return table_intern(&grouper->group_indexes, key->items, key->count, sizeof(size_t), NULL);
}

static bool add_thread(struct grouper *grouper, const struct process_report *process,
                       const struct thread *thread, bool apart)
{
    struct grouping *grouping = grouper->grouping;
    const struct group_member member = {process->snapshot, thread};
    const struct group fresh = {
        .stack = shape_of_stack(grouper, &thread->stack),
        .rank = rank_of(process, thread),
        .arrival = grouping->groups.count,
    };
    if (!fresh.stack)
        return false;
    size_t own_number = 0;
    size_t *number = apart ? &own_number : find_group(grouper, &fresh, &member);
    if (!number || (!*number && !VECTOR_PUSH(&grouping->groups, fresh)))
        return false;
    if (!*number)
        *number = grouping->groups.count;
    struct group *group = &grouping->groups.items[*number - 1];
    group->cpu_share += thread->cpu_share;
    return VECTOR_PUSH(&group->members, member);
}

/* Rare stacks come before common ones, as the odd one out is what people look for. */
static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->rank != b->rank)
        return compare_u64(a->rank, b->rank);
    if (a->cpu_share != b->cpu_share)
        return a->cpu_share > b->cpu_share ? -1 : 1;
    if (a->members.count != b->members.count)
        return compare_u64(a->members.count, b->members.count);
    return compare_u64(a->arrival, b->arrival);
}

struct snapstack_error *group_threads(const struct report *report, bool apart, struct grouping *grouping)
{
    CLEANUP(grouper_free) struct grouper grouper = {.grouping = grouping};
    VECTOR_FOR_EACH (process, &report->processes)
        VECTOR_FOR_EACH (thread, &(*process)->snapshot->threads)
            if (!(*thread)->has_exited && !add_thread(&grouper, *process, *thread, apart))
                return error_no_memory();
    VECTOR_SORT(&grouping->groups, compare_groups);
    return NULL;
}

void grouping_free(struct grouping *grouping)
{
    VECTOR_FOR_EACH (group, &grouping->groups)
        vector_free(&group->members);
    vector_free(&grouping->groups);
    table_free(&grouping->frame_shapes);
    table_free(&grouping->stack_shapes);
}

struct repetition group_find_repetition(const struct stack_shape *stack, size_t index)
{
    const struct frame_shape *const *frames = stack->frames + index;
    const size_t count = stack->frame_count - index;
    struct repetition best = {1, 1};
    for (size_t period = 1; period <= LONGEST_PERIOD && period * FEWEST_TIMES <= count; period++) {
        /* A multiple of a period that has been found gives the same run again. */
        if (best.times > 1 && period % best.period == 0 && period < best.period * best.times)
            continue;
        size_t end = period;
        while (end < count && frames[end] == frames[end - period])
            end++;
        const size_t times = end / period;
        if (times >= FEWEST_TIMES && times * period > best.times * best.period)
            best = (struct repetition){period, times};
    }
    return best;
}
