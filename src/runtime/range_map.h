/* Numbers by address range, where a later range hides what it overlaps. A zeroed map is empty. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* At 24 bytes each, and as much again while layers merge. */
#define RANGE_MAP_MOST_RANGES 16000000

struct range_entry {
    uint64_t start;
    uint64_t end;
    uint64_t value;
};

/* Ranges lie in layers, each sorted and without overlap, the latest on top. A layer is merged into the one
 * below when it is half as large, so there are few, and adding never sorts the whole again. */
struct range_map {
    VECTOR(struct range_entry) ranges;
    VECTOR(size_t) layer_starts;
    VECTOR(struct range_entry) scratch;
};

/* False when memory runs out, or past the limit. An empty range is left out. */
bool range_map_put(struct range_map *map, struct range_entry range);
bool range_map_find(const struct range_map *map, uint64_t addr, uint64_t *value);

/* Leaves the map empty and usable. */
void range_map_free(struct range_map *map);
