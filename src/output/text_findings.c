/* The first lines of the text report: the crash and the deadlocks. */
#include "analysis/crash.h"
#include "analysis/library_frames.h"
#include "base/file.h"
#include "base/units.h"
#include "output/text.h"

#define MOST_THREADS_LISTED 8
#define MOST_MEMBERS_SHOWN 20
#define MOST_DEADLOCKS_SHOWN 20

static void write_thread(struct sink *sink, const struct thread *thread)
{
    fprintf(sink->out, "thread %d", thread->tid);
    if (*thread->name)
        fprintf(sink->out, " \"%s\"", text_safe(sink, thread->name));
}

static void write_place(struct sink *sink, const struct location *location, const struct source_call *call)
{
    text_print(sink, STYLE_FUNCTION, "%s", text_call_name(sink, location, call));
    if (call->file && call->line)
        text_print(sink, STYLE_SOURCE, " at %s:%u", text_safe(sink, file_base_name(call->file)), call->line);
    fputc('\n', sink->out);
}

static void write_label(struct sink *sink, const char *label)
{
    fprintf(sink->out, "  %-13s", label);
}

static void write_signal(struct sink *sink, const struct crash *crash)
{
    write_label(sink, "signal");
    fputs(crash_signal_name(crash->signal.number).text, sink->out);
    if (crash->signal.has_info)
        fprintf(sink->out, " (%s)", crash_code_name(&crash->signal).text);
    if (crash->has_address)
        fprintf(sink->out, " at address 0x%jx", (uintmax_t)crash->signal.address);
    if (crash->final_signal)
        fprintf(sink->out, "; a handler ran, and the process ended with %s",
                crash_signal_name(crash->final_signal).text);
    fputc('\n', sink->out);
}

static void write_crash(struct sink *sink, const struct snapshot *snapshot)
{
    const struct crash *crash = &snapshot->crash;
    const struct thread *thread = snapshot_find_thread(snapshot, crash->signal.tid);
    const struct frame *frame = crash_frame(snapshot);
    fputc('\n', sink->out);
    text_print(sink, STYLE_ALARM, "Crash: %s",
               crash->cause ? text_safe(sink, crash->cause) : crash_signal_name(crash->signal.number).text);
    fputc('\n', sink->out);
    if (crash->message) {
        write_label(sink, "message");
        fprintf(sink->out, "%s\n", text_safe(sink, crash->message));
    }
    write_signal(sink, crash);
    if (thread && frame) {
        write_label(sink, "where");
        write_thread(sink, thread);
        fputs(", in ", sink->out);
        write_place(sink, frame->location, library_own_call(frame->location));
        const struct frame *own =
            &thread->stack.frames.items[library_skip_frames(&thread->stack, crash->frame_index)];
        if (own != frame) {
            write_label(sink, "called from");
            write_place(sink, own->location, library_own_call(own->location));
        }
    }
    if (crash->instruction) {
        write_label(sink, "instruction");
        fprintf(sink->out, "%s\n", text_safe(sink, crash->instruction));
    }
}

/* waiter is the thread of the cycle that waits for this one. */
static void write_member(struct sink *sink, const struct thread *thread, const struct thread *waiter)
{
    fputs("  ", sink->out);
    write_thread(sink, thread);
    if (waiter->wait.lock)
        fprintf(sink->out, " holds %s and", text_safe(sink, waiter->wait.lock));
    if (waiter == thread && thread->wait.lock)
        fputs(" wants it again\n", sink->out);
    else if (thread->wait.lock)
        fprintf(sink->out, " wants %s\n", text_safe(sink, thread->wait.lock));
    else
        fprintf(sink->out, " joins thread %d\n", thread->wait.owner_tid);
    if (thread->stack.frames.count == 0)
        return;
    const struct location *location =
        thread->stack.frames.items[library_skip_frames(&thread->stack, 0)].location;
    fputs("      in ", sink->out);
    write_place(sink, location, library_own_call(location));
}

static void write_deadlock(struct sink *sink, const struct deadlock *deadlock)
{
    const size_t count = deadlock->cycle_count;
    fputc('\n', sink->out);
    if (count == 1)
        text_print(sink, STYLE_ALARM, "Deadlock: 1 thread waits for itself");
    else
        text_print(sink, STYLE_ALARM, "Deadlock: %s threads wait for each other", units_count(count).text);
    fputc('\n', sink->out);
    for (size_t i = 0; i < MIN(count, MOST_MEMBERS_SHOWN); i++)
        write_member(sink, deadlock->cycle[i], deadlock->cycle[(i + count - 1) % count]);
    if (count > MOST_MEMBERS_SHOWN)
        fputs("  and so on; --format json has the whole cycle\n", sink->out);
    if (deadlock->behind_count == 0)
        return;
    fprintf(sink->out, "  %s more thread%s stuck behind it:", units_count(deadlock->behind_count).text,
            deadlock->behind_count == 1 ? " is" : "s are");
    for (size_t i = 0; i < MIN(deadlock->behind_count, MOST_THREADS_LISTED); i++)
        fprintf(sink->out, "%s %d", i ? "," : "", deadlock->behind[i]->tid);
    fputs(deadlock->behind_count > MOST_THREADS_LISTED ? ", ...\n" : "\n", sink->out);
}

void text_write_findings(const struct process_report *process, struct sink *sink)
{
    const struct diagnosis *diagnosis = &process->diagnosis;
    if (process->snapshot->crash.signal.number)
        write_crash(sink, process->snapshot);
    for (size_t i = 0; i < MIN(diagnosis->deadlock_count, MOST_DEADLOCKS_SHOWN); i++)
        write_deadlock(sink, &diagnosis->deadlocks[i]);
    if (diagnosis->deadlock_count > MOST_DEADLOCKS_SHOWN)
        fprintf(sink->out, "\n%s deadlocks in all; --format json lists each.\n",
                units_count(diagnosis->deadlock_count).text);
}
