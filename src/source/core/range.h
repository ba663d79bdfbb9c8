/* Sets of addresses or offsets, and runs of zeros. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/vector.h"

struct range {
    uint64_t start;
    uint64_t end;
};

typedef VECTOR(struct range) range_vector;

/* Sorts the ranges, drops empty ones, and joins those that touch. */
void range_normalize(range_vector *ranges);

static inline bool range_is_zero(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}
