/* The target's memory as a saved file should have it, without making the target fault a page in. */
#pragma once

#include "source/core/core.h"
#include "source/core/losses.h"
#include "source/core/stream.h"

#define CONTENTS_BLOCK_BYTES STREAM_BULK_BYTES

struct contents {
    struct snapshot *snapshot;
    touched_finder *find_touched;
    const struct mapping *mapping; /* the last one that was looked at */
    int file_fd;                   /* its file, or -1 */
    bool has_tried_file;
    range_vector touched; /* anonymous pages that a survey found */
    size_t next_touched;
    uint64_t absent_bytes; /* that a survey had to leave out */
    struct losses losses;  /* what a survey found, and was gone when it was read */
};

struct survey {
    range_vector known; /* all that can be had */
    range_vector data;  /* the same, less long runs that are known to be zeros */
};

static inline struct contents contents_of(struct snapshot *snapshot, touched_finder *find_touched)
{
    return (struct contents){.snapshot = snapshot, .find_touched = find_touched, .file_fd = -1};
}

void contents_free(struct contents *contents);

/* Adds what can be had of a range. Ranges must come in rising order. False when memory runs out. */
bool contents_survey(struct contents *contents, struct range range, struct survey *survey);

/* Reads at most a block, within one mapping, above the last. What cannot be read is left as zeros, and added
 * to the losses.
 */
void contents_read(struct contents *contents, uint64_t addr, uint8_t *buffer, size_t size);
