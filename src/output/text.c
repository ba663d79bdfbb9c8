/* The text report: the finding first, then the stacks, then memory and notes. */
#include "output/text.h"

#define REGISTERS_PER_LINE 4

/* Each distinct stack is laid out once, however many threads show it. */
struct laid_out {
    char *text;
    size_t size;
};

static bool lay_out(const struct stack_shape *stack, const struct text_columns *columns, struct sink *sink,
                    struct laid_out *ret)
{
    CLEANUP(freep) char *text = NULL;
    FILE *memory = open_memstream(&text, &ret->size);
    if (!memory)
        return false;
    FILE *out = TAKE_AND_SET(sink->out, memory);
    text_write_frames(stack, columns, sink);
    sink->out = out;
    return fclose(memory) == 0 && (ret->text = arena_copy(&sink->scratch, text, ret->size));
}

static void write_registers(const struct group_member *member, struct sink *sink)
{
    const struct arch *arch = member->snapshot->arch;
    const struct registers *registers = &member->thread->registers;
    int written = 0;
    for (int i = 0; i < arch->register_count; i++) {
        if (!registers_has(registers, i))
            continue;
        if (written > 0 && written % REGISTERS_PER_LINE == 0)
            fputc('\n', sink->out);
        text_print(sink, STYLE_FAINT, "  %3s", arch->registers[i].name);
        fprintf(sink->out, " 0x%0*jx", 2 * arch->word_bytes, (uintmax_t)registers->values[i]);
        written++;
    }
    if (written)
        fputc('\n', sink->out);
}

static struct snapstack_error *write_stacks(const struct report *report, struct sink *sink)
{
    CLEANUP(grouping_free) struct grouping grouping = {0};
    TRY(group_threads(report, sink->options.no_group || sink->options.registers, &grouping));
    const struct text_columns columns = text_measure_frames(&grouping, sink);
    struct laid_out *stacks =
        ARENA_ARRAY(&sink->scratch, struct laid_out, table_count(&grouping.stack_shapes));
    if (!stacks)
        return error_no_memory();
    VECTOR_FOR_EACH (group, &grouping.groups) {
        const struct thread *thread = group->members.items[0].thread;
        struct laid_out *frames = &stacks[group->stack->index];
        if (!frames->text && !lay_out(group->stack, &columns, sink, frames))
            return error_no_memory();
        fputc('\n', sink->out);
        text_write_group_heading(group, report->processes.count > 1, sink);
        if (sink->options.registers)
            write_registers(&group->members.items[0], sink);
        if (thread->kernel_frames)
            text_write_kernel_frames(thread->kernel_frames, &columns, sink);
        fwrite(frames->text, 1, frames->size, sink->out);
        if (thread->stack.end != STACK_END_COMPLETE)
            text_print(sink, STYLE_WARNING, "  incomplete: %s\n", text_safe(sink, thread_end_text(thread)));
    }
    return NULL;
}

/* Sixty-four workers that lack one file need it said once. */
static struct snapstack_error *write_notes(const struct report *report, struct sink *sink)
{
    CLEANUP(table_free) struct table written = {0};
    VECTOR_FOR_EACH (process, &report->processes) {
        VECTOR_FOR_EACH (note, &(*process)->snapshot->notes) {
            bool is_new;
            if (!table_intern(&written, *note, strlen(*note), 0, &is_new))
                return error_no_memory();
            if (is_new)
                text_print(sink, STYLE_WARNING, "%snote: %s\n", table_count(&written) == 1 ? "\n" : "",
                           text_safe(sink, *note));
        }
    }
    return NULL;
}

static void write_memory(const struct process_report *process, bool with_pid, struct sink *sink)
{
    if (with_pid && (process->memory || process->address))
        text_print(sink, STYLE_HEADING, "\nprocess %d (%s)\n", process->snapshot->pid,
                   text_safe(sink, process->snapshot->name));
    if (process->memory)
        text_write_memory(process, sink);
    if (process->address)
        text_write_address(process, sink);
}

struct snapstack_error *output_text(const struct report *report, struct sink *sink)
{
    text_write_header(report, sink);
    TRY(text_write_findings(report, sink));
    TRY(write_stacks(report, sink));
    VECTOR_FOR_EACH (process, &report->processes)
        write_memory(*process, report->processes.count > 1, sink);
    return write_notes(report, sink);
}
