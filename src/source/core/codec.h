/* The compression formats that a core may come in. */
#pragma once

#include "base/cursor.h"
#include "base/number.h"

/* Limit on the history that a format may make us hold. zstd --long takes 128 MiB, and xz -9 64 MiB. */
#define CODEC_WINDOW_LOG 30
#define CODEC_MAX_WINDOW_BYTES (UINT64_C(1) << CODEC_WINDOW_LOG)
#define CODEC_MAGIC_BYTES 4

enum codec_status {
    CODEC_IN_FRAME,
    CODEC_BETWEEN_FRAMES, /* all so far is decoded and checked; another frame may follow */
    CODEC_DAMAGED,
    CODEC_WINDOW_TOO_LARGE,
};

struct codec_output {
    uint8_t *bytes;
    size_t size;
    size_t position;
};

struct codec {
    const char *name;
    uint32_t magic; /* the first bytes, little-endian, under the mask */
    uint32_t magic_mask;
    void *(*start)(void); /* NULL when memory runs out */
    /* Decodes some of the input, which may be empty, and moves both positions. */
    enum codec_status (*step)(void *state, struct cursor *input, struct codec_output *output);
    void (*finish)(void *state);
};

/* The format that starts with these bytes; NULL if they are not compressed. */
const struct codec *codec_find(struct cursor start);
