/* The dynamic loader's list of what it has loaded, as link.h lays it out. */
#pragma once

#include "snapshot/snapshot.h"
#include "source/core/range.h"

struct loaded_object {
    uint64_t bias;
    uint64_t dynamic_addr;
    const char *name; /* as the loader was given it; "" for the program. In the snapshot's arena. */
};

struct link_map {
    VECTOR(struct loaded_object) objects; /* the program first; none if it is static */
    range_vector ranges;                  /* the memory that a debugger reads to get the same list */
};

/* Fills in a zeroed map with as much as can be read. False when memory runs out. */
bool link_map_read(struct snapshot *snapshot, struct link_map *map);
void link_map_free(struct link_map *map);
