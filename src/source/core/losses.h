/* What went wrong while a file's memory was written. Its headers and notes had gone out by then, so this is
 * told in a last segment of fixed size. */
#pragma once

#include "source/core/range.h"
#include "source/core/record.h"

#define LOSSES_SEGMENT_TYPE 0x6f534e01
#define LOSSES_RANGE_COUNT 63
#define LOSSES_BYTES ((LOSSES_RANGE_COUNT + 1) * 2 * sizeof(uint64_t))

struct core;

struct losses {
    bool has_process_changed; /* it exited or ran another program */
    uint64_t lost_bytes;      /* that could no longer be read */
    size_t range_count;
    struct range ranges[LOSSES_RANGE_COUNT]; /* hold all of those; the last may hold more */
};

/* Ranges must come in rising order. */
void losses_add(struct losses *losses, struct range range);
void losses_pack(const struct losses *losses, struct packer *out);

/* Takes what a saved file lost out of its segments, and adds notes. False when memory runs out. */
bool losses_apply(struct core *core);
