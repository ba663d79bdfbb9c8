/* Reads a descriptor from front to back, and decompresses what it gives if that is compressed. */
#pragma once

#include "source/core/codec.h"

#define DECODER_BUFFER_BYTES (256 * KIB)

enum decoder_state {
    DECODER_READING,
    DECODER_ENDED,
    DECODER_CUT, /* the input ended within a frame */
    DECODER_DAMAGED,
    DECODER_WINDOW_TOO_LARGE,
    DECODER_FAILED, /* see error_number */
};

struct decoder {
    int fd;
    const struct codec *codec; /* NULL for input that is not compressed */
    void *codec_state;
    bool is_between_frames;
    enum decoder_state state;
    int error_number;
    struct cursor pending; /* read, and not yet decoded */
    uint8_t buffer[DECODER_BUFFER_BYTES];
};

/* Starts at the descriptor's position, and does not own it. NULL when memory runs out. */
struct decoder *decoder_new(int fd);
void decoder_free(struct decoder *decoder);

/* Returns the count, which is less than size only if the state is no longer DECODER_READING. */
size_t decoder_read(struct decoder *decoder, void *buffer, size_t size);
