/* For formats that print every frame of every thread as "#N  text". Most frames recur, so the text of each is
 * made once. */
#pragma once

#include "output/output.h"

struct frame_lines {
    struct sink *sink;
    const struct snapshot *snapshot;
    /* Writes the text that follows the number, without a last newline. */
    void (*compose)(FILE *text, const struct frame_lines *lines, const struct frame *frame,
                    size_t call_index);
    struct table texts;
};

void frame_lines_free(struct frame_lines *lines);

/* Writes one call of a frame's location. False when memory runs out. */
bool frame_lines_write(struct frame_lines *lines, size_t number, const struct frame *frame,
                       size_t call_index);
