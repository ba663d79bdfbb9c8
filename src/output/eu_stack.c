/* The layout of elfutils' eu-stack, for scripts that read it. */
#include "base/file.h"
#include "output/frame_lines.h"
#include "output/text.h"

static int address_digits(const struct snapshot *snapshot)
{
    return 2 * snapshot->arch->word_bytes;
}

/* eu-stack knows a live process's modules by path, and a core's by file name. */
static const char *module_name(struct sink *sink, const struct snapshot *snapshot,
                               const struct module_info *module)
{
    const bool is_live = snapshot->origin == SNAPSHOT_LIVE;
    if (strcmp(module->path, "[vdso]") != 0)
        return text_safe(sink, is_live ? module->path : file_base_name(module->path));
    if (is_live)
        return arena_printf(&sink->scratch, "[vdso: %d]", snapshot->pid) ?: "[vdso]";
    return snapshot->arch == &arch_i386 ? "linux-gate.so.1" : "linux-vdso.so.1";
}

static const struct module_span *find_span(const struct snapshot *snapshot, const struct frame *frame)
{
    const uint64_t addr = frame_lookup_addr(frame);
    VECTOR_FOR_EACH (span, &snapshot->modules)
        if (span->info == frame->location->module && addr >= span->start && addr < span->end)
            return span;
    return NULL;
}

static void put_source(FILE *text, struct sink *sink, const struct source_call *call)
{
    fprintf(text, "\n    %s", text_safe(sink, call->file));
    if (call->line)
        fprintf(text, ":%u", call->line);
    if (call->line && call->column)
        fprintf(text, ":%u", call->column);
}

static void put_frame(FILE *text, const struct frame_lines *lines, const struct frame *frame,
                      size_t call_index)
{
    struct sink *sink = lines->sink;
    const struct snapstack_write_options *options = &sink->options;
    const struct location *location = frame->location;
    /* Without -i a frame has its innermost line. -d gives it the innermost name too. */
    const struct source_call *call = &location->calls[call_index];
    const struct source_call *named =
        options->show_inlines || options->show_debug_name ? call : location_function(location);

    fprintf(text, "0x%0*jx", address_digits(lines->snapshot), (uintmax_t)frame->pc);
    if (options->show_activation)
        fputs(frame->pc_is_return_addr ? " - 1" : "    ", text);
    if (named->function && !options->quiet)
        fprintf(text, " %s", text_call_name(sink, location, named));
    if (options->show_module && location->module)
        fprintf(text, " - %s", module_name(sink, lines->snapshot, location->module));
    const struct module_span *span = options->show_build_id ? find_span(lines->snapshot, frame) : NULL;
    if (span && span->info->build_id)
        fprintf(text, "\n    [%s]@0x%jx+0x%jx", text_safe(sink, span->info->build_id), (uintmax_t)span->start,
                (uintmax_t)(frame_lookup_addr(frame) - span->start));
    if (options->show_source && call->file)
        put_source(text, sink, call);
}

static int compare_spans(const void *left, const void *right)
{
    return compare_u64(((const struct module_span *)left)->start, ((const struct module_span *)right)->start);
}

static void write_modules(struct sink *sink, struct snapshot *snapshot)
{
    const int digits = address_digits(snapshot);
    fprintf(sink->out, "PID %d - %s module memory map\n", snapshot->pid,
            snapshot->origin == SNAPSHOT_LIVE ? "process" : "core");
    const size_t count = snapshot->modules.count;
    struct module_span *spans = arena_copy(&sink->scratch, snapshot->modules.items, count * sizeof *spans);
    if (!spans)
        return;
    qsort(spans, count, sizeof *spans, compare_spans);
    for (const struct module_span *span = spans; span < spans + count; span++) {
        const struct module_info *module = span->info;
        fprintf(sink->out, "0x%0*jx-0x%0*jx %s\n", digits, (uintmax_t)span->start, digits,
                (uintmax_t)span->end, file_base_name(module_name(sink, snapshot, module)));
        if (module->build_id)
            fprintf(sink->out, "  [%s]\n", text_safe(sink, module->build_id));
        if (module->state != MODULE_MISSING)
            fprintf(sink->out, "  %s\n",
                    module->state == MODULE_IN_MEMORY ? "-" : text_safe(sink, module->path));
        if (module->debug_path)
            fprintf(sink->out, "  %s\n", text_safe(sink, module->debug_path));
    }
}

static bool write_thread(struct frame_lines *lines, const struct thread *thread)
{
    const struct snapstack_write_options *options = &lines->sink->options;
    fprintf(lines->sink->out, "TID %d:\n", thread->tid);

    size_t number = 0;
    VECTOR_FOR_EACH (frame, &thread->stack.frames) {
        const size_t count = options->show_inlines && !options->quiet ? frame->location->call_count : 1;
        for (size_t i = 0; i < count; i++) {
            if (number == lines->sink->max_frames) {
                lines->sink->has_cut_stacks = true;
                return true;
            }
            if (!frame_lines_write(lines, number++, frame, i))
                return false;
        }
    }
    return true;
}

struct snapstack_error *output_eu_stack(const struct report *report, struct sink *sink)
{
    VECTOR_FOR_EACH (process, &report->processes) {
        struct snapshot *snapshot = (*process)->snapshot;
        CLEANUP(frame_lines_free) struct frame_lines lines = {sink, snapshot, put_frame};
        if (sink->options.list_modules)
            write_modules(sink, snapshot);
        if (!sink->one_thread)
            fprintf(sink->out, "PID %d - %s\n", snapshot->pid,
                    snapshot->origin == SNAPSHOT_LIVE ? "process" : "core");
        /* As in a core, the thread that took the signal comes first. */
        const struct thread *first = snapshot_find_thread(snapshot, snapshot->crash.signal.tid);
        if (first && !write_thread(&lines, first))
            return error_no_memory();
        VECTOR_FOR_EACH (thread, &snapshot->threads)
            if (*thread != first && !(*thread)->has_exited && !write_thread(&lines, *thread))
                return error_no_memory();
    }
    return NULL;
}
