/* A profile for people: what was sampled, where the time went, and the hottest stacks. */
#include "analysis/profile_tree.h"
#include "base/escape.h"
#include "base/file.h"
#include "base/units.h"
#include "output/text.h"

#define SHOWN_PROCESSES 5
#define SHOWN_FUNCTIONS 15
#define SHOWN_MODULES 5
#define SHOWN_STACKS 5
#define SHOWN_FRAMES 40
#define MOST_NAME_COLUMNS 60
#define MOST_COMMAND_BYTES 200
#define BAR_COLUMNS 10

static void write_heading(const struct profile *profile, struct sink *sink)
{
    text_print(sink, STYLE_HEADING, "%s profile: %s sample%s of %s thread%s in %s, at %.1f Hz\n",
               profile->mode == PROFILE_CPU ? "CPU" : "Wall-clock", units_count(profile->samples).text,
               units_plural(profile->samples), units_count(table_count(&profile->threads)).text,
               units_plural(table_count(&profile->threads)), units_duration(profile->duration_ns).text,
               profile_reached_hz(profile));
    TABLE_FOR_EACH (const struct profile_process, process, &profile->processes) {
        if (process->index == SHOWN_PROCESSES) {
            text_print(sink, STYLE_FAINT, "  and %s more\n",
                       units_count(table_count(&profile->processes) - SHOWN_PROCESSES).text);
            break;
        }
        const char *command = process->command[0] ? process->command : process->name;
        const char *shown = arena_strndup(&sink->scratch, command, strnlen(command, MOST_COMMAND_BYTES));
        fprintf(sink->out, "  process %d: %s\n", process->pid, text_safe(sink, shown));
    }
    VECTOR_FOR_EACH (note, &profile->notes)
        text_print(sink, STYLE_WARNING, "note: %s\n", text_safe(sink, *note));
}

static const char *bare_name(struct sink *sink, const struct profile_function *function)
{
    return text_safe(sink, arena_strndup(&sink->scratch, function->name, function->bare_length));
}

static void write_bar(struct sink *sink, double percent)
{
    const int filled = (int)(percent * BAR_COLUMNS / 100 + 0.5);
    text_print(sink, STYLE_WARNING, "  %-*.*s  ", BAR_COLUMNS, filled, "##########");
}

static void write_functions(const struct profile *profile, struct sink *sink,
                            const struct profile_function *const *functions, size_t count, bool by_self)
{
    size_t width = strlen("function");
    for (size_t i = 0; i < count; i++)
        width = MAX(width, MIN(escape_width(bare_name(sink, functions[i])), MOST_NAME_COLUMNS));
    text_print(sink, STYLE_HEADING, "\nTop functions by %s share\n", by_self ? "self" : "total");
    text_print(sink, STYLE_FAINT, "    self   total  %*s  %-*s  module\n", BAR_COLUMNS, "", (int)width,
               "function");
    for (size_t i = 0; i < count; i++) {
        const double self = profile_percent(profile, functions[i]->self_samples);
        const double total = profile_percent(profile, functions[i]->total_samples);
        const char *name = bare_name(sink, functions[i]);
        fprintf(sink->out, "  %5.1f%%  %5.1f%%", self, total);
        write_bar(sink, by_self ? self : total);
        text_print(sink, STYLE_FUNCTION, "%s", name);
        text_print(sink, STYLE_FAINT, "%*s  %s\n", (int)(width - MIN(width, escape_width(name))), "",
                   text_safe(sink, file_base_name(functions[i]->module)));
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct profile_function *const *a = left, *const *b = right;
    const int order = compare_u64((*b)->total_samples, (*a)->total_samples);
    return order ? order : compare_u64((*a)->index, (*b)->index);
}

struct module_share {
    const char *module;
    uint64_t samples;
};

static int compare_shares(const void *left, const void *right)
{
    const struct module_share *a = left, *b = right;
    return a->samples != b->samples ? compare_u64(b->samples, a->samples) : strcmp(a->module, b->module);
}

/* The time of a stripped program is spread over many addresses, and adds up only here. */
static struct snapstack_error *write_modules(const struct profile *profile, struct sink *sink,
                                             const struct profile_function *const *functions, size_t count)
{
    CLEANUP(table_free) struct table sums = {0};
    for (size_t i = 0; i < count; i++) {
        const char *module = functions[i]->module;
        uint64_t *sum = table_intern(&sums, module, strlen(module) + 1, sizeof *sum, NULL);
        if (!sum)
            return error_no_memory();
        *sum += functions[i]->self_samples;
    }
    CLEANUP(vector_free) VECTOR(struct module_share) shares = {0};
    TABLE_FOR_EACH (const uint64_t, sum, &sums)
        if (!VECTOR_PUSH(&shares, (struct module_share){table_key(sum), *sum}))
            return error_no_memory();
    VECTOR_SORT(&shares, compare_shares);

    text_print(sink, STYLE_HEADING, "\nTop modules by self share\n");
    for (size_t i = 0; i < MIN(shares.count, SHOWN_MODULES); i++) {
        const double share = profile_percent(profile, shares.items[i].samples);
        fprintf(sink->out, "  %5.1f%%%8s", share, "");
        write_bar(sink, share);
        fprintf(sink->out, "%s\n", text_safe(sink, shares.items[i].module));
    }
    return NULL;
}

static void write_whose(const struct profile_tree *tree, struct sink *sink, const struct profile_call *call)
{
    const struct profile_tally *most = NULL;
    uint64_t running = 0;
    bool has_others = false;
    TABLE_FOR_EACH (const struct profile_tally, tally, &tree->tallies) {
        if (tally->call != call)
            continue;
        running += tally->is_running ? tally->samples : 0;
        has_others |= most && most->thread != tally->thread;
        if (!most || tally->samples > most->samples)
            most = tally;
    }
    if (running == 0 || running == call->self_samples)
        fputs(running ? "running" : "waiting", sink->out);
    else
        fprintf(sink->out, "%s of them running", units_count(running).text);
    if (most)
        fprintf(sink->out, ", in %s (%d)%s\n", text_safe(sink, most->thread->name), most->thread->tid,
                has_others ? " and others" : "");
}

static void write_frames(struct sink *sink, const struct profile_call *call)
{
    for (size_t lines = 0; call && lines < SHOWN_FRAMES; lines++) {
        const struct profile_function *function = call->function;
        size_t repeats = 0;
        for (; call && call->function == function; call = call->caller)
            repeats++;
        text_print(sink, function->module ? STYLE_FUNCTION : STYLE_WARNING, "          %s",
                   bare_name(sink, function));
        if (repeats > 1)
            text_print(sink, STYLE_FAINT, "  (%s times)", units_count(repeats).text);
        if (function->file)
            text_print(sink, STYLE_SOURCE, "  %s", text_safe(sink, file_base_name(function->file)));
        putc('\n', sink->out);
    }
    if (!call)
        return;
    size_t left = 1;
    for (; call->caller; call = call->caller)
        left++;
    text_print(sink, STYLE_FAINT, "          and %s more, from %s\n", units_count(left).text,
               bare_name(sink, call->function));
}

static int compare_calls(const void *left, const void *right)
{
    const struct profile_call *const *a = left, *const *b = right;
    const int order = compare_u64((*b)->self_samples, (*a)->self_samples);
    return order ? order : compare_u64((*a)->index, (*b)->index);
}

static struct snapstack_error *write_stacks(const struct profile *profile, const struct profile_tree *tree,
                                            struct sink *sink)
{
    CLEANUP(vector_free) VECTOR(const struct profile_call *) stacks = {0};
    TABLE_FOR_EACH (const struct profile_call, call, &tree->calls)
        if (call->self_samples && !VECTOR_PUSH(&stacks, call))
            return error_no_memory();
    VECTOR_SORT(&stacks, compare_calls);

    text_print(sink, STYLE_HEADING, "\nHottest stacks, of %s\n", units_count(stacks.count).text);
    for (size_t i = 0; i < MIN(stacks.count, SHOWN_STACKS); i++) {
        const uint64_t samples = stacks.items[i]->self_samples;
        text_print(sink, STYLE_HEADING, "%s  %5.1f%%", i ? "\n" : "", profile_percent(profile, samples));
        fprintf(sink->out, "  %s sample%s, ", units_count(samples).text, units_plural(samples));
        write_whose(tree, sink, stacks.items[i]);
        write_frames(sink, stacks.items[i]);
    }
    return NULL;
}

struct snapstack_error *output_text_profile(const struct profile *profile, struct sink *sink)
{
    CLEANUP(profile_tree_free) struct profile_tree tree = {0};
    TRY(profile_tree_build(&tree, profile, sink->options.raw_names));
    size_t count;
    const struct profile_function **functions = profile_tree_rank(&tree, &sink->scratch, &count);
    if (!functions)
        return error_no_memory();
    size_t innermost_count = 0;
    while (innermost_count < count && functions[innermost_count]->self_samples)
        innermost_count++;

    write_heading(profile, sink);
    if (count > 0) {
        write_functions(profile, sink, functions, MIN(innermost_count, SHOWN_FUNCTIONS), true);
        TRY(write_modules(profile, sink, functions, innermost_count));
        qsort(functions, count, sizeof *functions, compare_totals);
        write_functions(profile, sink, functions, MIN(count, SHOWN_FUNCTIONS), false);
    }
    return profile->samples ? write_stacks(profile, &tree, sink) : NULL;
}
