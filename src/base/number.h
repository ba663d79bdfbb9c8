/* Small arithmetic that C lacks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* For a size or time that a source cannot tell. */
#define UNKNOWN_AMOUNT UINT64_MAX

/* Alignments are powers of two. */
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

/* -1, 0 or 1, for qsort. */
static inline int compare_u64(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* Whether [start, start + size) lies in [outer_start, outer_start + outer_size). Nothing can overflow. */
static inline bool range_contains(uint64_t outer_start, uint64_t outer_size, uint64_t start, uint64_t size)
{
    return start >= outer_start && size <= outer_size && start - outer_start <= outer_size - size;
}
