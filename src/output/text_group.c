/* The heading of a group of threads in the text report. */
#include "base/units.h"
#include "output/text.h"

#define MOST_IDS 8
#define MOST_NAMES 4
#define MOST_PHRASES 3

/* Counts the members that give each text, in the order of first appearance. */
static void tally(const struct group *group, const char *(*text_of)(const struct thread *),
                  struct table *counts)
{
    VECTOR_FOR_EACH (member, &group->members) {
        const char *text = text_of(member->thread);
        size_t *count =
            text && *text ? table_intern(counts, text, strlen(text) + 1, sizeof *count, NULL) : NULL;
        if (count)
            ++*count;
    }
}

static const char *name_of(const struct thread *thread)
{
    return thread->name;
}

static const char *phrase_of(const struct thread *thread)
{
    return thread->wait.phrase;
}

static void write_names(const struct group *group, struct sink *sink)
{
    CLEANUP(table_free) struct table counts = {0};
    tally(group, name_of, &counts);
    size_t written = 0;
    TABLE_FOR_EACH (size_t, count, &counts) {
        if (written == MOST_NAMES) {
            fprintf(sink->out, " and %s more names", units_count(table_count(&counts) - written).text);
            break;
        }
        text_print(sink, STYLE_HEADING, "%s \"%s\"", written++ ? "," : "", text_safe(sink, table_key(count)));
        if (*count > 1 && *count < group->members.count)
            fprintf(sink->out, " x%s", units_count(*count).text);
    }
}

static void write_id(const struct group_member *member, bool with_pid, enum text_style style,
                     struct sink *sink)
{
    const struct thread *thread = member->thread;
    if (with_pid && member->snapshot->pid != thread->tid)
        text_print(sink, style, "%d/", member->snapshot->pid);
    text_print(sink, style, "%d", thread->tid);
    if (thread->inner_tid != thread->tid)
        text_print(sink, style, " (%d inside)", thread->inner_tid);
}

static void write_state(const struct group *group, struct sink *sink)
{
    const struct group_member *first = &group->members.items[0];
    const struct thread *thread = first->thread;
    if (group->rank == GROUP_CRASHED)
        text_print(sink, STYLE_ALARM, ", got the signal");
    if (group->rank == GROUP_DEADLOCKED)
        text_print(sink, STYLE_ALARM, ", deadlocked");
    if (thread->motion == THREAD_BUSY)
        text_print(sink, STYLE_WARNING, ", busy at %.0f%% of a CPU", 100 * group->cpu_share);
    if (thread->motion == THREAD_UNMOVED)
        fputs(", unmoved", sink->out);
    const char *state = thread_state_name(thread);
    if (state)
        text_print(sink, thread->state == 'S' ? STYLE_PLAIN : STYLE_WARNING, ", %s", state);
    if (!thread->call.present)
        return;
    const char *call = arch_syscall_name(first->snapshot->arch, thread->call.number);
    fputs(state ? " in " : ", in ", sink->out);
    if (call)
        fputs(call, sink->out);
    else
        fprintf(sink->out, "system call %u", thread->call.number);
}

static void write_cpu_time(const struct group *group, struct sink *sink)
{
    uint64_t total_ns = 0;
    VECTOR_FOR_EACH (member, &group->members) {
        if (member->thread->cpu_time_ns == UNKNOWN_AMOUNT)
            return;
        total_ns += member->thread->cpu_time_ns;
    }
    text_print(sink, STYLE_FAINT, ", CPU time %s", total_ns ? units_duration(total_ns).text : "0");
}

static void write_ids(const struct group *group, bool with_pids, struct sink *sink)
{
    const size_t shown = MIN(group->members.count, MOST_IDS);
    for (size_t i = 0; i < shown; i++) {
        text_print(sink, STYLE_FAINT, "%s", i ? ", " : "  ids ");
        write_id(&group->members.items[i], with_pids, STYLE_FAINT, sink);
    }
    if (shown < group->members.count)
        text_print(sink, STYLE_FAINT, " and %s more", units_count(group->members.count - shown).text);
    fputc('\n', sink->out);
}

static void write_waits(const struct group *group, struct sink *sink)
{
    CLEANUP(table_free) struct table counts = {0};
    tally(group, phrase_of, &counts);
    size_t written = 0;
    TABLE_FOR_EACH (size_t, count, &counts) {
        if (written++ == MOST_PHRASES) {
            fprintf(sink->out, "  and for %s more; --no-group shows each\n",
                    units_count(table_count(&counts) - MOST_PHRASES).text);
            break;
        }
        fputs("  ", sink->out);
        if (*count < group->members.count)
            fprintf(sink->out, "%s ", units_count(*count).text);
        fprintf(sink->out, "waiting for %s\n", text_safe(sink, table_key(count)));
    }
}

static size_t count_processes(const struct group *group)
{
    size_t count = 1;
    for (size_t i = 1; i < group->members.count; i++)
        count += group->members.items[i].snapshot != group->members.items[i - 1].snapshot;
    return count;
}

static void write_lone_thread(const struct group *group, bool with_pid, struct sink *sink)
{
    const struct thread *thread = group->members.items[0].thread;
    text_print(sink, STYLE_HEADING, "thread ");
    write_id(&group->members.items[0], with_pid, STYLE_HEADING, sink);
    if (*thread->name)
        text_print(sink, STYLE_HEADING, " \"%s\"", text_safe(sink, thread->name));
    write_state(group, sink);
    write_cpu_time(group, sink);
    fputc('\n', sink->out);
    if (thread->wait.phrase)
        fprintf(sink->out, "  waiting for %s\n", text_safe(sink, thread->wait.phrase));
}

void text_write_group_heading(const struct group *group, bool with_pids, struct sink *sink)
{
    const size_t count = group->members.count, processes = count_processes(group);
    if (count == 1) {
        write_lone_thread(group, with_pids, sink);
        return;
    }
    text_print(sink, STYLE_HEADING, "%s threads", units_count(count).text);
    write_names(group, sink);
    if (processes > 1)
        fprintf(sink->out, " of %s processes", units_count(processes).text);
    write_state(group, sink);
    write_cpu_time(group, sink);
    fputc('\n', sink->out);
    write_ids(group, with_pids, sink);
    write_waits(group, sink);
}
