#include "runtime/jit_file.h"

struct cursor jit_file_view(struct jit_file *file, uint64_t offset, size_t wanted_bytes, size_t ahead_bytes)
{
    byte_vector *window = &file->window;
    const uint64_t left_bytes = file->size_bytes - MIN(offset, file->size_bytes);
    if (!range_contains(file->window_offset, window->count, offset, MIN(wanted_bytes, left_bytes))) {
        const size_t size = MIN(wanted_bytes + ahead_bytes, left_bytes);
        window->count = 0;
        file->window_offset = offset;
        if (VECTOR_RESERVE(window, size))
            window->count = file_read_at(file->fd, window->items, size, offset);
    }
    struct cursor all = cursor_over(window->items, window->count);
    cursor_seek(&all, offset - file->window_offset);
    return cursor_slice(&all, cursor_left(&all));
}

void jit_file_reset(struct jit_file *file)
{
    range_map_free(&file->ranges);
    vector_free(&file->window);
    vector_free(&file->codes);
    *file = (struct jit_file){.fd = file->fd};
}
