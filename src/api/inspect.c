/* Reading a report from a program. */
#include "api/handle.h"

bool snapstack_is_complete(const struct snapstack *handle)
{
    VECTOR_FOR_EACH (process, &handle->report.processes) {
        if ((*process)->snapshot->is_partial)
            return false;
        VECTOR_FOR_EACH (thread, &(*process)->snapshot->threads)
            if (!(*thread)->has_exited && (*thread)->stack.end != STACK_END_COMPLETE)
                return false;
    }
    return !handle->has_written_cut_stacks;
}

void handle_forget_listing(struct snapstack *handle)
{
    handle->listed_threads.count = 0;
    handle->last_frame = (struct frame_position){0};
}

static bool list_threads(struct snapstack *handle)
{
    VECTOR_FOR_EACH (process, &handle->report.processes)
        VECTOR_FOR_EACH (thread, &(*process)->snapshot->threads)
            if (!(*thread)->has_exited &&
                !VECTOR_PUSH(&handle->listed_threads, (struct listed_thread){*process, *thread}))
                return false;
    return true;
}

static const struct listed_thread *find_thread(struct snapstack *handle, size_t index)
{
    if (!handle->listed_threads.count && !list_threads(handle))
        handle_forget_listing(handle);
    return index < handle->listed_threads.count ? &handle->listed_threads.items[index] : NULL;
}

/* Fills as much of a caller's struct as it has. Both begin with their size. */
static void copy_out(void *theirs, const void *ours, size_t our_size)
{
    const size_t size = MIN(*(const size_t *)theirs, our_size);
    if (size > sizeof size)
        memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, size - sizeof size);
}

bool snapstack_get_thread(struct snapstack *handle, size_t thread_index, struct snapstack_thread *ret)
{
    const struct listed_thread *listed = find_thread(handle, thread_index);
    if (!listed)
        return false;
    const struct thread *thread = listed->thread;
    struct snapstack_thread result = {
        .pid = listed->process->snapshot->pid,
        .tid = thread->tid,
        .name = thread->name,
        .waits_for = thread->wait.phrase,
        .end = thread_end_text(thread),
        .is_deadlocked = diagnosis_is_deadlocked(&listed->process->diagnosis, thread),
    };
    VECTOR_FOR_EACH (frame, &thread->stack.frames)
        result.frame_count += frame->location->call_count;
    copy_out(ret, &result, sizeof result);
    return true;
}

/* Moves to the frame that holds the call of that number. */
static const struct frame *seek_frame(struct frame_position *at, const struct thread *thread,
                                      size_t call_index)
{
    if (at->thread != thread || at->first_call_index > call_index)
        *at = (struct frame_position){.thread = thread};
    for (; at->frame_index < thread->stack.frames.count; at->frame_index++) {
        const struct frame *frame = &thread->stack.frames.items[at->frame_index];
        if (call_index - at->first_call_index < frame->location->call_count)
            return frame;
        at->first_call_index += frame->location->call_count;
    }
    return NULL;
}

bool snapstack_get_frame(struct snapstack *handle, size_t thread_index, size_t frame_index,
                         struct snapstack_frame *ret)
{
    const struct listed_thread *listed = find_thread(handle, thread_index);
    const struct frame *frame = listed ? seek_frame(&handle->last_frame, listed->thread, frame_index) : NULL;
    if (!frame)
        return false;
    const struct source_call *call =
        &frame->location->calls[frame_index - handle->last_frame.first_call_index];
    const struct snapstack_frame result = {
        .pc = frame->pc,
        .offset = frame->location->offset,
        .module = frame->location->label,
        .function = call->function,
        .file = call->file,
        .line = call->line,
        .is_inlined = call != location_function(frame->location),
    };
    copy_out(ret, &result, sizeof result);
    return true;
}
