/* Keeping the snapshot's mappings true to the instants at which its threads were taken. */
#pragma once

#include "source/live/capture.h"

/* Reads the mappings for the first time, and the command line. Whoever holds the lock on the process's memory
 * for long, or queues for it, sleeps uninterruptibly: may_be_locked says whether a thread might. */
struct snapstack_error *layout_begin(struct capture *capture, bool may_be_locked);
/* As live_refresh_mappings. */
struct snapstack_error *layout_read(struct capture *capture);
/* Whether a thread that has moved has its stack outside them. */
bool layout_lacks_stack(const struct snapshot *snapshot);

/* Whether the process has run since layout_begin. Never so in a profile. */
bool layout_may_be_stale(const struct capture *capture);
