#include "snapshot/mapping.h"

size_t mapping_index(const mapping_vector *mappings, uint64_t addr)
{
    size_t low = 0;
    for (size_t high = mappings->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (mappings->items[middle].end <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct mapping *mapping_find(const mapping_vector *mappings, uint64_t addr)
{
    const size_t index = mapping_index(mappings, addr);
    return index < mappings->count && mappings->items[index].start <= addr ? &mappings->items[index] : NULL;
}
