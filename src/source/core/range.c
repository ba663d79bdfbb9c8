#include "source/core/range.h"

#include "base/number.h"

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return compare_u64(a->start, b->start);
}

void range_normalize(range_vector *ranges)
{
    VECTOR_SORT(ranges, compare_ranges);
    size_t kept = 0;
    VECTOR_FOR_EACH (range, ranges) {
        if (range->start >= range->end)
            continue;
        if (kept && range->start <= ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = MAX(ranges->items[kept - 1].end, range->end);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}
