/* The layout of gdb's "thread apply all bt", for scripts that read it. */
#include "output/frame_lines.h"
#include "output/text.h"

static void put_frame(FILE *text, const struct frame_lines *lines, const struct frame *frame,
                      size_t call_index)
{
    struct sink *sink = lines->sink;
    const struct location *location = frame->location;
    const struct source_call *call = &location->calls[call_index];
    if (frame->is_signal_trampoline) {
        fputs("<signal handler called>", text);
        return;
    }
    /* The calls that a frame was inlined into share its address, which gdb prints once. */
    if (call_index == 0)
        fprintf(text, "0x%0*jx in ", 2 * lines->snapshot->arch->word_bytes, (uintmax_t)frame->pc);
    fprintf(text, "%s ()", call->function ? text_call_name(sink, location, call) : "??");
    if (call->file && call->line)
        fprintf(text, " at %s:%u", text_safe(sink, call->file), call->line);
    else if (location->module && strstr(location->module->path, ".so"))
        fprintf(text, " from %s", text_safe(sink, location->module->path));
}

static bool write_thread(struct frame_lines *lines, const struct thread *thread, size_t thread_number)
{
    struct sink *sink = lines->sink;
    fprintf(sink->out, "\nThread %zu (Thread 0x%jx (LWP %d)", thread_number,
            (uintmax_t)thread->thread_pointer, thread->tid);
    if (*thread->name)
        fprintf(sink->out, " \"%s\"", text_safe(sink, thread->name));
    fputs("):\n", sink->out);
    size_t number = 0;
    VECTOR_FOR_EACH (frame, &thread->stack.frames) {
        const size_t count = frame->is_signal_trampoline ? 1 : frame->location->call_count;
        for (size_t i = 0; i < count; i++)
            if (!frame_lines_write(lines, number++, frame, i))
                return false;
        /* As gdb does by default. */
        if (strcmp(location_function(frame->location)->function ?: "", "main") == 0)
            return true;
    }
    if (thread->stack.end != STACK_END_COMPLETE)
        fprintf(sink->out, "Backtrace stopped: %s\n", text_safe(sink, thread_end_text(thread)));
    return true;
}

struct snapstack_error *output_gdb(const struct report *report, struct sink *sink)
{
    VECTOR_FOR_EACH (process, &report->processes) {
        const struct snapshot *snapshot = (*process)->snapshot;
        CLEANUP(frame_lines_free) struct frame_lines lines = {sink, snapshot, put_frame};
        /* gdb counts down to thread 1: the main thread, or in a core the one that took the signal. */
        const struct thread *last = snapshot_find_thread(snapshot, snapshot->crash.signal.tid);
        size_t number = 0;
        VECTOR_FOR_EACH (thread, &snapshot->threads)
            number += !(*thread)->has_exited;
        for (size_t i = snapshot->threads.count; i-- > 0;) {
            const struct thread *thread = snapshot->threads.items[i];
            if (thread != last && !thread->has_exited && !write_thread(&lines, thread, number--))
                return error_no_memory();
        }
        if (last && !write_thread(&lines, last, 1))
            return error_no_memory();
    }
    return NULL;
}
