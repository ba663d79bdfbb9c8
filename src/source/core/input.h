/* The bytes of a core by offset, whether it is a plain file, a compressed one or a pipe. */
#pragma once

#include "source/core/stream.h"

struct input {
    int fd;
    const char *name;      /* for messages */
    struct stream *stream; /* NULL for a plain file */
    uint64_t base;         /* where the core starts in a plain file */
    uint64_t size;         /* UNKNOWN_AMOUNT until a stream has been read through */
};

/* Opens the snapshot's input_path, where "-" is standard input, and takes the snapshot's time and host from
 * the file. Call input_close() even on failure. */
struct snapstack_error *input_open(struct input *input, struct snapshot *snapshot,
                                   const struct messenger *messenger);
void input_close(struct input *input);

/* Returns how many bytes were there. */
size_t input_read(struct input *input, uint64_t offset, void *buffer, size_t size);
