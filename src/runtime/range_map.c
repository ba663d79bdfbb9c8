#include "runtime/range_map.h"

#include <string.h>

#include "base/number.h"

static size_t layer_end(const struct range_map *map, size_t layer)
{
    return layer + 1 < map->layer_starts.count ? map->layer_starts.items[layer + 1] : map->ranges.count;
}

static size_t layer_size(const struct range_map *map, size_t layer)
{
    return layer_end(map, layer) - map->layer_starts.items[layer];
}

/* Writes the ranges of both layers in order, less the parts of the lower that the upper hides. */
static struct range_entry *overlay(struct range_entry *lower, const struct range_entry *upper,
                                   const struct range_entry *upper_end, struct range_entry *out)
{
    const struct range_entry *const lower_end = upper;
    for (; upper < upper_end; upper++) {
        while (lower < lower_end && lower->end <= upper->start)
            *out++ = *lower++;
        if (lower < lower_end && lower->start < upper->start)
            *out++ = (struct range_entry){lower->start, upper->start, lower->value};
        *out++ = *upper;
        while (lower < lower_end && lower->end <= upper->end)
            lower++;
        if (lower < lower_end)
            lower->start = MAX(lower->start, upper->end);
    }
    while (lower < lower_end)
        *out++ = *lower++;
    return out;
}

static bool merge_top_layers(struct range_map *map)
{
    const size_t top = map->layer_starts.count - 1;
    const size_t first = map->layer_starts.items[top - 1];
    /* Each upper range can split one below it. */
    const size_t most_splits = layer_size(map, top);
    if (!VECTOR_RESERVE(&map->ranges, most_splits) ||
        !VECTOR_RESERVE(&map->scratch, map->ranges.count - first + most_splits))
        return false;
    struct range_entry *const ranges = map->ranges.items;
    const struct range_entry *end = overlay(ranges + first, ranges + map->layer_starts.items[top],
                                            ranges + map->ranges.count, map->scratch.items);
    const size_t count = (size_t)(end - map->scratch.items);
    memcpy(ranges + first, map->scratch.items, count * sizeof *ranges);
    map->ranges.count = first + count;
    map->layer_starts.count--;
    return true;
}

static bool start_layer(struct range_map *map)
{
    for (size_t count; (count = map->layer_starts.count) >= 2;) {
        if (2 * layer_size(map, count - 1) < layer_size(map, count - 2))
            break;
        if (!merge_top_layers(map))
            return false;
    }
    return VECTOR_RESERVE(&map->ranges, 1) && VECTOR_PUSH(&map->layer_starts, map->ranges.count);
}

bool range_map_put(struct range_map *map, struct range_entry range)
{
    if (range.start >= range.end)
        return true;
    if (map->ranges.count >= RANGE_MAP_MOST_RANGES)
        return false;
    const bool is_in_order = map->ranges.count && map->ranges.items[map->ranges.count - 1].end <= range.start;
    return (is_in_order || start_layer(map)) && VECTOR_PUSH(&map->ranges, range);
}

bool range_map_find(const struct range_map *map, uint64_t addr, uint64_t *value)
{
    for (size_t layer = map->layer_starts.count; layer-- > 0;) {
        for (size_t low = map->layer_starts.items[layer], high = layer_end(map, layer); low < high;) {
            const size_t middle = low + (high - low) / 2;
            const struct range_entry *range = &map->ranges.items[middle];
            if (addr < range->start) {
                high = middle;
            } else if (addr >= range->end) {
                low = middle + 1;
            } else {
                *value = range->value;
                return true;
            }
        }
    }
    return false;
}

void range_map_free(struct range_map *map)
{
    vector_free(&map->ranges);
    vector_free(&map->layer_starts);
    vector_free(&map->scratch);
}
