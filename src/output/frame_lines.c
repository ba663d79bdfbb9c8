#include "output/frame_lines.h"

void frame_lines_free(struct frame_lines *lines)
{
    table_free(&lines->texts);
}

/* As "#%-2zu " would, which costs more than all the rest of the line. */
static void write_number(FILE *out, size_t number)
{
    char text[32];
    char *const end = text + sizeof text, *start = end;
    *--start = ' ';
    if (number < 10)
        *--start = ' ';
    do
        *--start = (char)('0' + number % 10);
    while (number /= 10);
    *--start = '#';
    fwrite_unlocked(start, 1, (size_t)(end - start), out);
}

static const char *compose(struct frame_lines *lines, const struct frame *frame, size_t call_index)
{
    CLEANUP(freep) char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    lines->compose(stream, lines, frame, call_index);
    fputc('\n', stream);
    return fclose(stream) == 0 ? arena_strdup(&lines->texts.arena, text) : NULL;
}

bool frame_lines_write(struct frame_lines *lines, size_t number, const struct frame *frame, size_t call_index)
{
    const uint64_t key[] = {frame->pc, (uintptr_t)frame->location,
                            call_index << 2 | frame->pc_is_return_addr << 1 | frame->is_signal_trampoline};
    const char **text = table_intern(&lines->texts, key, sizeof key, sizeof *text, NULL);
    if (!text || (!*text && !(*text = compose(lines, frame, call_index))))
        return false;
    write_number(lines->sink->out, number);
    fputs_unlocked(*text, lines->sink->out);
    return true;
}
