/* How far a long read or write has come. A short one shows nothing. */
#pragma once

#include "base/message.h"

struct progress {
    const struct messenger *messenger; /* start the rest at zero */
    uint64_t next_ns;
    bool is_shown;
};

/* A total below done_bytes is taken as unknown. */
void progress_show(struct progress *progress, const char *verb, const char *name, uint64_t done_bytes,
                   uint64_t total_bytes);
void progress_end(struct progress *progress);
