/* The bytes of a core by offset, whether it is a plain file, a compressed one or a pipe. */
#pragma once

#include "base/message.h"
#include "snapshot/snapshot.h"

struct input {
    int fd;
    const char *name; /* for messages */
    uint64_t base;    /* where the core starts in a plain file */
    uint64_t size;    /* of the core's bytes; UNKNOWN_AMOUNT until a stream has ended */
};

/* The path "-" is standard input; any other must outlive the input. Call input_close() even on failure. */
struct snapstack_error *input_open(struct input *input, const char *path, const struct messenger *messenger);
void input_close(struct input *input);

/* Returns how many bytes were there. */
size_t input_read(struct input *input, uint64_t offset, void *buffer, size_t size);
