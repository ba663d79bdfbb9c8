/* Which pages of a live process can be read without making it fault one in. */
#pragma once

#include "source/live/process.h"

/* Whether the page at addr is in RAM: 1, 0, or -1 if unknown. */
int pagemap_is_resident(const struct process *process, uint64_t addr);

/* Sets a flag for each of count pages from addr on: whether it is in RAM or in swap. False if unknown. */
bool pagemap_find_touched(struct snapshot *snapshot, uint64_t addr, size_t count, bool *touched);
