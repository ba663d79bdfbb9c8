#include "base/units.h"
#include "output/text_memory.h"

static void write_key(struct sink *sink, const char *key)
{
    text_print(sink, STYLE_FAINT, "  %-12s", key);
}

static void write_part(struct sink *sink, const struct memory_part *part)
{
    fprintf(sink->out, "%jx-%jx %s, %s: %s\n", (uintmax_t)part->start, (uintmax_t)part->end,
            memory_permissions(part->mapping).text, units_bytes(part->end - part->start).text,
            text_part_description(sink, part));
}

static void write_neighbours(struct sink *sink, const struct address_report *report)
{
    if (report->below) {
        write_key(sink, "below");
        fprintf(sink->out, "%s past the end of ", units_bytes(report->addr - report->below->end).text);
        write_part(sink, report->below);
    }
    if (report->above) {
        write_key(sink, "above");
        fprintf(sink->out, "%s before ", units_bytes(report->above->start - report->addr).text);
        write_part(sink, report->above);
    }
}

static void write_call(struct sink *sink, const struct location *location, const struct source_call *call)
{
    text_print(sink, STYLE_FUNCTION, "%s", text_call_name(sink, location, call));
    if (call->file) {
        fputs(" at ", sink->out);
        text_print(sink, STYLE_SOURCE, "%s:%u", text_safe(sink, call->file), call->line);
    }
    fputc('\n', sink->out);
}

static void write_symbol(struct sink *sink, const struct address_report *report)
{
    if (report->symbol) {
        write_key(sink, "symbol");
        text_print(sink, STYLE_FUNCTION, "%s", text_safe(sink, report->symbol));
        fprintf(sink->out, "+0x%jx\n", (uintmax_t)report->symbol_offset);
    }
    const struct location *location = report->location;
    if (!location || !location->calls[0].function || (report->symbol && !location->calls[0].file))
        return;
    for (size_t i = 0; i < location->call_count; i++) {
        write_key(sink, i == 0 ? "code" : "inlined in");
        write_call(sink, location, &location->calls[i]);
    }
}

static void write_stack_place(struct sink *sink, const struct address_report *report)
{
    if (report->place == STACK_PLACE_NONE)
        return;
    write_key(sink, "stack");
    fprintf(sink->out, "thread %d, ", report->thread->tid);
    if (report->place == STACK_PLACE_UNUSED) {
        fputs("below the stack pointer: not in use\n", sink->out);
    } else if (report->place == STACK_PLACE_ABOVE) {
        fputs(report->thread->stack.end == STACK_END_COMPLETE
                  ? "above its frames, where arguments, environment or thread-local data are\n"
                  : "above the frames that were found\n",
              sink->out);
    } else if (report->frame->location) {
        fprintf(sink->out, "frame #%zu, ", report->frame_number);
        write_call(sink, report->frame->location, location_function(report->frame->location));
    } else {
        fprintf(sink->out, "frame #%zu\n", report->frame_number);
    }
}

void text_write_address(const struct process_report *process, struct sink *sink)
{
    const struct address_report *report = process->address;
    if (!report)
        return;
    fputc('\n', sink->out);
    text_print(sink, STYLE_HEADING, "Address 0x%jx in process %d%s\n", (uintmax_t)report->addr,
               process->snapshot->pid, report->part ? "" : " is not mapped");
    if (!report->part) {
        write_neighbours(sink, report);
        return;
    }
    const struct mapping *mapping = report->part->mapping;
    write_key(sink, "mapping");
    write_part(sink, report->part);
    write_key(sink, "offset");
    fprintf(sink->out, "0x%jx in the mapping", (uintmax_t)(report->addr - report->part->start));
    if (mapping_has_file(mapping))
        fprintf(sink->out, ", 0x%jx in the file",
                (uintmax_t)(report->addr - mapping->start + mapping->offset));
    fputc('\n', sink->out);
    write_key(sink, "page");
    fputs(report->is_resident < 0 ? "residence unknown"
          : report->is_resident   ? "resident"
                                  : "not resident",
          sink->out);
    fputs(report->is_dumped < 0 ? "\n" : report->is_dumped ? ", dumped\n" : ", not dumped\n", sink->out);
    write_symbol(sink, report);
    write_stack_place(sink, report);
}
