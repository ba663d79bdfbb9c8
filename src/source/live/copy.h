/* Copying a thread's stack memory into its regions. The caller sees to it that the thread is still. */
#pragma once

#include "source/live/capture.h"

/* Most stacks fit. A larger window would cost most where it is not needed: on a stack in the heap. */
#define FIRST_WINDOW_BYTES (32 * KIB)
/* Makes room for a first window of that size, so that the copy needs no lock on the heap, and may be made by
 * any thread of ours. */
void copy_prepare(struct thread *thread, size_t size);

/* Replaces the regions with the stack above sp and what the thread's walks have wished for. A held thread
 * gets all of its stack, since more cannot be read later. */
void copy_stack(const struct capture *capture, struct thread *thread, uint64_t sp, bool is_held);

/* Notes that a walk lacks these bytes, so that each later copy has them. False, with *why set, if they cannot
 * be had. */
bool copy_wish(const struct capture *capture, struct thread *thread, uint64_t addr, size_t size,
               enum stack_end *why);

/* Adds a region with what was wished for at addr. */
void copy_wished(const struct capture *capture, struct thread *thread, uint64_t addr);

/* Drops the regions from that index on, which copy_wished has added. */
void copy_undo(struct thread *thread, size_t region_count);
