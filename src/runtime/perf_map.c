/* /tmp/perf-PID.map: lines of "START SIZE name", with the numbers in hex. */
#include "runtime/jit_file.h"

#define READ_AHEAD_BYTES (192 * KIB)
#define USUAL_LINE_BYTES 512

/* Leaves the line at the name. */
static bool parse_range(struct cursor *line, struct jit_symbol *ret)
{
    ret->start = cursor_hex(line);
    ret->size = cursor_hex(line);
    const size_t size_end = line->position;
    cursor_skip_blanks(line);
    return line->position > size_end && cursor_left(line) && *cursor_here(line) != '\r' &&
           ret->start + ret->size >= ret->start;
}

static bool add_line(struct jit_file *file, struct cursor line)
{
    struct jit_symbol symbol;
    if (!parse_range(&line, &symbol))
        return true;
    file->latest_addr = symbol.start;
    return range_map_put(&file->ranges,
                         (struct range_entry){symbol.start, symbol.start + symbol.size, file->done_bytes});
}

/* The offset after the next newline, or 0 if there is none. */
static uint64_t find_line_end(struct jit_file *file, uint64_t offset)
{
    for (;;) {
        struct cursor text = jit_file_view(file, offset, 1, READ_AHEAD_BYTES);
        if (!cursor_left(&text))
            return 0;
        const size_t length = cursor_until(&text, '\n').size;
        offset += text.position;
        if (length < text.position)
            return offset;
    }
}

static const char *find_fault(struct jit_file *file)
{
    struct cursor rest = jit_file_view(file, file->done_bytes, USUAL_LINE_BYTES, 0);
    cursor_until(&rest, '\r');
    if (cursor_left(&rest))
        return "has lines that end in CR alone; convert them to LF";
    const bool is_other_text = file->done_bytes > sizeof "\r\n" && !file->latest_addr;
    return is_other_text ? "has no line of the form \"START SIZE name\"" : NULL;
}

static bool read_more(struct jit_file *file)
{
    for (uint64_t end; (end = find_line_end(file, file->done_bytes)); file->done_bytes = end) {
        const size_t length = MIN(end - 1 - file->done_bytes, JIT_MOST_NAME_BYTES);
        struct cursor text = jit_file_view(file, file->done_bytes, length, READ_AHEAD_BYTES);
        if (!add_line(file, cursor_slice(&text, length)))
            return false;
    }
    file->fault = find_fault(file);
    return true;
}

static bool read_line(struct jit_file *file, uint64_t offset, uint64_t addr, struct arena *arena,
                      struct jit_symbol *ret)
{
    struct cursor text = jit_file_view(file, offset, USUAL_LINE_BYTES, 0);
    if (!memchr(cursor_here(&text), '\n', cursor_left(&text)))
        text = jit_file_view(file, offset, JIT_MOST_NAME_BYTES, 0);
    struct cursor line = cursor_until(&text, '\n');
    struct jit_symbol symbol = {.may_be_cut = line.size == text.position};
    if (!parse_range(&line, &symbol) || !range_contains(symbol.start, symbol.size, addr, 1))
        return false;
    line = cursor_until(&line, '\r');
    while (cursor_left(&line) && strchr(" \t", line.bytes[line.size - 1]))
        line.size--;
    symbol.name = cursor_copy(&line, arena);
    if (symbol.name)
        *ret = symbol;
    return symbol.name;
}

static bool find(struct jit_file *file, uint64_t addr, struct arena *arena, struct jit_symbol *ret)
{
    /* A last line without its newline may be half written, so it counts only where no whole one does. */
    uint64_t offset = file->done_bytes;
    range_map_find(&file->ranges, addr, &offset);
    return read_line(file, offset, addr, arena, ret);
}

const struct jit_format perf_map_format = {read_more, find};
