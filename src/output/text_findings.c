/* The first lines of the text report: the crash and the deadlocks. */
#include "analysis/crash.h"
#include "analysis/library_frames.h"
#include "base/file.h"
#include "base/units.h"
#include "output/text.h"

#define MOST_IDS_LISTED 8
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

/* process is NULL where the report has but one. */
static void write_title(struct sink *sink, const char *title, const struct snapshot *process)
{
    if (process)
        text_print(sink, STYLE_ALARM, "%s in process %d: ", title, process->pid);
    else
        text_print(sink, STYLE_ALARM, "%s: ", title);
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

/* The processes that died in one way. */
struct crash_group {
    const struct snapshot *first[MOST_IDS_LISTED];
    size_t count;
    size_t order; /* of its first process in the report */
};

static void write_processes(struct sink *sink, const struct crash_group *group)
{
    write_label(sink, "seen in");
    for (size_t i = 0; i < MIN(group->count, MOST_IDS_LISTED); i++) {
        const struct snapshot *snapshot = group->first[i];
        if (snapshot->input_path)
            fprintf(sink->out, "%s%s", i ? ", " : "", text_safe(sink, snapshot->input_path));
    }
    fputs(group->count > MOST_IDS_LISTED ? ", ...\n" : "\n", sink->out);
}

/* The first process stands for the group. */
static void write_crash(struct sink *sink, const struct crash_group *group, bool is_among_several)
{
    const struct snapshot *snapshot = group->first[0];
    const struct crash *crash = &snapshot->crash;
    const struct thread *thread = snapshot_find_thread(snapshot, crash->signal.tid);
    const struct frame *frame = crash_frame(snapshot);
    fputc('\n', sink->out);
    if (group->count > 1)
        text_print(sink, STYLE_ALARM, "Crash in %s processes: ", units_count(group->count).text);
    else
        write_title(sink, "Crash", is_among_several ? snapshot : NULL);
    text_print(sink, STYLE_ALARM, "%s",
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
    if (is_among_several)
        write_processes(sink, group);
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

static void write_deadlock(struct sink *sink, const struct deadlock *deadlock, const struct snapshot *process)
{
    const size_t count = deadlock->cycle_count;
    fputc('\n', sink->out);
    write_title(sink, "Deadlock", process);
    if (count == 1)
        text_print(sink, STYLE_ALARM, "1 thread waits for itself");
    else
        text_print(sink, STYLE_ALARM, "%s threads wait for each other", units_count(count).text);
    fputc('\n', sink->out);
    for (size_t i = 0; i < MIN(count, MOST_MEMBERS_SHOWN); i++)
        write_member(sink, deadlock->cycle[i], deadlock->cycle[(i + count - 1) % count]);
    if (count > MOST_MEMBERS_SHOWN)
        fputs("  and so on; --format json has the whole cycle\n", sink->out);
    if (deadlock->behind_count == 0)
        return;
    fprintf(sink->out, "  %s more thread%s stuck behind it:", units_count(deadlock->behind_count).text,
            deadlock->behind_count == 1 ? " is" : "s are");
    for (size_t i = 0; i < MIN(deadlock->behind_count, MOST_IDS_LISTED); i++)
        fprintf(sink->out, "%s %d", i ? "," : "", deadlock->behind[i]->tid);
    fputs(deadlock->behind_count > MOST_IDS_LISTED ? ", ...\n" : "\n", sink->out);
}

static int compare_groups(const void *left, const void *right)
{
    const struct crash_group *const *a = left, *const *b = right;
    return compare_u64((*b)->count, (*a)->count) ?: compare_u64((*a)->order, (*b)->order);
}

static bool write_crashes(const struct report *report, struct sink *sink)
{
    CLEANUP(table_free) struct table by_signature = {0};
    CLEANUP(vector_free) VECTOR(struct crash_group *) groups = {0};
    VECTOR_FOR_EACH (process, &report->processes) {
        const struct snapshot *snapshot = (*process)->snapshot;
        if (!snapshot->crash.signal.number)
            continue;
        const struct crash_name signal = crash_signal_name(snapshot->crash.signal.number);
        const char *key = snapshot->crash.signature ?: signal.text;
        struct crash_group *group = table_intern(&by_signature, key, strlen(key), sizeof *group, NULL);
        if (!group || (group->count == 0 && !VECTOR_PUSH(&groups, group)))
            return false;
        if (group->count == 0)
            group->order = groups.count;
        if (group->count < MOST_IDS_LISTED)
            group->first[group->count] = snapshot;
        group->count++;
    }
    VECTOR_SORT(&groups, compare_groups);
    VECTOR_FOR_EACH (group, &groups)
        write_crash(sink, *group, report->processes.count > 1);
    return true;
}

struct snapstack_error *text_write_findings(const struct report *report, struct sink *sink)
{
    if (!write_crashes(report, sink))
        return error_no_memory();
    size_t count = 0;
    VECTOR_FOR_EACH (process, &report->processes) {
        const struct diagnosis *diagnosis = &(*process)->diagnosis;
        for (size_t i = 0; i < diagnosis->deadlock_count; i++)
            if (++count <= MOST_DEADLOCKS_SHOWN)
                write_deadlock(sink, &diagnosis->deadlocks[i],
                               report->processes.count > 1 ? (*process)->snapshot : NULL);
    }
    if (count > MOST_DEADLOCKS_SHOWN)
        fprintf(sink->out, "\n%s deadlocks in all; --format json lists each.\n", units_count(count).text);
    return NULL;
}
