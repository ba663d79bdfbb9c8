/* The steps that make a memory report. Those that return false or NULL have run out of memory. */
#pragma once

#include "analysis/memory.h"

/* Cuts the mappings into parts, each of one kind, in the snapshot's arena. filter is for MEASURE_CORE, and
 * may be NULL. */
const struct memory_part *memory_find_parts(struct snapshot *snapshot, const uint32_t *filter, size_t *count);

const struct core_forecast *memory_forecast_core(struct snapshot *snapshot, const uint32_t *filter);

const struct memory_growth *memory_compare(struct snapshot *snapshot, const struct memory_report *report,
                                           const struct snapshot *earlier,
                                           const struct memory_report *earlier_report);

bool memory_add_sentences(struct snapshot *snapshot, struct memory_report *report);

/* The process's threads, even if only some were taken. */
size_t memory_thread_count(const struct snapshot *snapshot);
