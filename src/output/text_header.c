/* The first lines of the text report: which process, where, when and how large. */
#include "base/units.h"
#include "output/text.h"

/* A class path can take kilobytes; JSON has the whole command. */
#define LONGEST_COMMAND_BYTES 240

struct census {
    size_t threads;
    size_t running;
    size_t incomplete;
    uint64_t longest_pause_ns;
};

static struct census take_census(const struct snapshot *snapshot)
{
    struct census census = {0};
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        census.longest_pause_ns = MAX(census.longest_pause_ns, (*thread)->pause_ns);
        if ((*thread)->has_exited)
            continue;
        census.threads++;
        census.running += (*thread)->state == 'R';
        census.incomplete += (*thread)->stack.end != STACK_END_COMPLETE;
    }
    return census;
}

static void write_identity(const struct snapshot *snapshot, struct sink *sink)
{
    text_print(sink, STYLE_HEADING, "process %d (%s)", snapshot->pid, text_safe(sink, snapshot->name));
    if (snapshot->inner_pid && snapshot->inner_pid != snapshot->pid)
        fprintf(sink->out, ", %d in its container", snapshot->inner_pid);
    if (snapshot->input_path)
        fprintf(sink->out, " from %s",
                strcmp(snapshot->input_path, "-") == 0 ? "standard input"
                                                       : text_safe(sink, snapshot->input_path));
}

static void write_place_and_time(const struct snapshot *snapshot, struct sink *sink)
{
    if (snapshot->host)
        fprintf(sink->out, " on %s", text_safe(sink, snapshot->host));
    if (snapshot->time_ns)
        fprintf(sink->out, " at %s", units_time(snapshot->time_ns).text);
}

static void write_command(const struct snapshot *snapshot, struct sink *sink)
{
    const char *command = snapshot->command;
    if (strlen(command) > LONGEST_COMMAND_BYTES)
        command = arena_printf(&sink->scratch, "%.*s...", LONGEST_COMMAND_BYTES, command);
    if (*snapshot->command)
        text_print(sink, STYLE_FAINT, "  %s\n", text_safe(sink, command));
}

static void write_figures(const struct snapshot *snapshot, struct sink *sink)
{
    const struct census census = take_census(snapshot);
    fprintf(sink->out, "%s thread%s", units_count(census.threads).text, units_plural(census.threads));
    if (census.running)
        fprintf(sink->out, ", %s running", units_count(census.running).text);
    if (census.incomplete)
        text_print(sink, STYLE_WARNING, ", %s incomplete", units_count(census.incomplete).text);
    if (snapshot->usage.size_bytes != UNKNOWN_AMOUNT)
        fprintf(sink->out, "; size %s", units_bytes(snapshot->usage.size_bytes).text);
    if (snapshot->usage.rss_bytes != UNKNOWN_AMOUNT)
        fprintf(sink->out, ", RSS %s", units_bytes(snapshot->usage.rss_bytes).text);
    if (census.longest_pause_ns)
        fprintf(sink->out, "; longest pause %s", units_duration(census.longest_pause_ns).text);
    else if (snapshot->origin == SNAPSHOT_LIVE)
        fputs("; no pause", sink->out);
    fputc('\n', sink->out);
}

static bool has_same_host(const struct snapshot *a, const struct snapshot *b)
{
    return a->host && b->host && strcmp(a->host, b->host) == 0;
}

/* A line each, leaving out what the line above has said. */
static void write_several(const struct report *report, struct sink *sink)
{
    const struct snapshot *above = NULL;
    VECTOR_FOR_EACH (process, &report->processes) {
        const struct snapshot *snapshot = (*process)->snapshot;
        write_identity(snapshot, sink);
        if (!above || snapshot->origin != SNAPSHOT_LIVE || !has_same_host(above, snapshot))
            write_place_and_time(snapshot, sink);
        fputs(": ", sink->out);
        write_figures(snapshot, sink);
        if (!above || strcmp(above->command, snapshot->command) != 0)
            write_command(snapshot, sink);
        above = snapshot;
    }
}

void text_write_header(const struct report *report, struct sink *sink)
{
    if (report->processes.count != 1) {
        write_several(report, sink);
        return;
    }
    const struct snapshot *snapshot = report->processes.items[0]->snapshot;
    write_identity(snapshot, sink);
    write_place_and_time(snapshot, sink);
    fputc('\n', sink->out);
    write_command(snapshot, sink);
    fputs("  ", sink->out);
    write_figures(snapshot, sink);
}
