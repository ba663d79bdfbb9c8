/* The frames of the text report: aligned, with recursion folded. */
#include "base/escape.h"
#include "base/file.h"
#include "base/units.h"
#include "output/text.h"

/* Longer names push their own line out of alignment, and not all others off the screen. */
#define WIDEST_MODULE 24
#define WIDEST_FUNCTION 56

/* Of a stack that is still longer than this after folding, only the ends are shown. */
#define MOST_ROWS 1000
#define OUTER_FRAMES 100

struct frame_writer {
    struct sink *sink;
    const struct text_columns *columns;
    size_t number; /* of the next row; an inlined call counts */
    size_t rows;
};

static const char *module_name(const struct location *location, struct sink *sink)
{
    return text_safe(sink, file_base_name(location->label));
}

static const char *function_name(const struct location *location, const struct source_call *call,
                                 struct sink *sink)
{
    if (call->function)
        return text_call_name(sink, location, call);
    return text_safe(sink, arena_printf(&sink->scratch, "%s0x%jx", location->module ? "+" : "",
                                        (uintmax_t)location->offset));
}

static size_t count_calls(const struct frame_shape *const *frames, size_t frame_count)
{
    size_t count = 0;
    for (size_t i = 0; i < frame_count; i++)
        count += frames[i]->location->call_count;
    return count;
}

static int widen(int width, const char *text, size_t widest)
{
    const size_t wanted = escape_width(text);
    return wanted <= widest ? MAX(width, (int)wanted) : width;
}

struct text_columns text_measure_frames(const struct grouping *grouping, struct sink *sink)
{
    struct text_columns columns = {.number = 1, .module = (int)strlen("[kernel]")};
    TABLE_FOR_EACH (struct stack_shape, stack, &grouping->stack_shapes)
        columns.number =
            MAX(columns.number, snprintf(NULL, 0, "%zu", count_calls(stack->frames, stack->frame_count)));
    TABLE_FOR_EACH (struct frame_shape, frame, &grouping->frame_shapes) {
        const struct location *location = frame->location;
        columns.module = widen(columns.module, module_name(location, sink), WIDEST_MODULE);
        for (const struct source_call *call = location->calls; call <= location_function(location); call++)
            if (call->file)
                columns.function =
                    widen(columns.function, function_name(location, call, sink), WIDEST_FUNCTION);
    }
    return columns;
}

/* The spaces that fill a column after text, and part it from the next. */
static int gap_after(const char *text, int width)
{
    const size_t used = escape_width(text);
    return 2 + (used < (size_t)width ? width - (int)used : 0);
}

static void write_frame(struct frame_writer *writer, const struct frame_shape *frame, char gutter)
{
    struct sink *sink = writer->sink;
    const struct location *location = frame->location;
    const char *module = module_name(location, sink);
    for (const struct source_call *call = location->calls; call <= location_function(location); call++) {
        const char *function = function_name(location, call, sink);
        text_print(sink, STYLE_FAINT, " %c#%-*zu  %s%*s", gutter, writer->columns->number, writer->number++,
                   module, gap_after(module, writer->columns->module), "");
        text_print(sink, call->function ? STYLE_FUNCTION : STYLE_PLAIN, "%s", function);
        if (call->file)
            text_print(sink, STYLE_SOURCE, "%*s%s", gap_after(function, writer->columns->function), "",
                       text_safe(sink, file_base_name(call->file)));
        if (call->file && call->line)
            text_print(sink, STYLE_SOURCE, ":%u", call->line);
        if (call != location_function(location))
            text_print(sink, STYLE_FAINT, " (inlined)");
        else if (frame->is_signal_trampoline)
            text_print(sink, STYLE_WARNING, " (signal frame)");
        if (frame->is_scanned)
            text_print(sink, STYLE_WARNING, " (found by scanning)");
        fputc('\n', sink->out);
        writer->rows++;
    }
}

static void write_repetition(struct frame_writer *writer, const struct frame_shape *const *frames,
                             struct repetition repetition)
{
    const size_t first = writer->number;
    for (size_t i = 0; i < repetition.period; i++)
        write_frame(writer, frames[i], repetition.times > 1 ? '|' : ' ');
    if (repetition.times == 1)
        return;
    writer->number = first + (writer->number - first) * repetition.times;
    text_print(writer->sink, STYLE_WARNING, " '- %s times, to #%zu\n", units_count(repetition.times).text,
               writer->number - 1);
}

void text_write_frames(const struct stack_shape *stack, const struct text_columns *columns, struct sink *sink)
{
    struct frame_writer writer = {.sink = sink, .columns = columns};
    for (size_t index = 0; index < stack->frame_count;) {
        const size_t left = stack->frame_count - index;
        if (!sink->options.no_group && writer.rows >= MOST_ROWS && left > 2 * OUTER_FRAMES) {
            const size_t skipped = count_calls(stack->frames + index, left - OUTER_FRAMES);
            text_print(sink, STYLE_WARNING, "  ... %s frames, which --no-group shows\n",
                       units_count(skipped).text);
            writer.number += skipped;
            index += left - OUTER_FRAMES;
        }
        const struct repetition repetition = group_find_repetition(stack, index);
        write_repetition(&writer, stack->frames + index, repetition);
        index += repetition.period * repetition.times;
    }
}

void text_write_kernel_frames(const char *names, const struct text_columns *columns, struct sink *sink)
{
    for (struct cursor lines = cursor_over(names, strlen(names)); cursor_left(&lines);) {
        const struct cursor line = cursor_until(&lines, '\n');
        text_print(sink, STYLE_FAINT, "   %*s  %-*s  %s\n", columns->number, "", columns->module, "[kernel]",
                   text_safe(sink, cursor_copy(&line, &sink->scratch)));
    }
}
