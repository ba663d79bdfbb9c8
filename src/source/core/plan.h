/* Which memory goes into a saved file. */
#pragma once

#include "source/core/contents.h"
#include "source/core/file.h"

struct plan {
    segment_vector loads; /* by address, and without offsets; the bytes beyond file_bytes are zeros */
    /* Stack memory from the instant of the registers, which stands in for what a live process has by now.
     * By address, with no overlap; the bytes belong to the threads. */
    VECTOR(struct region) copies;
};

/* Fills in a zeroed plan. filter may be NULL. False when memory runs out. */
bool plan_make(struct plan *plan, struct contents *contents, const uint32_t *filter);
void plan_free(struct plan *plan);
