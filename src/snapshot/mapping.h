/* One range of the target's address space. */
#pragma once

#include "base/cursor.h"
#include "base/number.h"
#include "base/vector.h"

enum mapping_flag {
    MAPPING_READ = 1 << 0,
    MAPPING_WRITE = 1 << 1,
    MAPPING_EXEC = 1 << 2,
    MAPPING_SHARED = 1 << 3,
    MAPPING_DELETED = 1 << 4,
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file */
    uint64_t device; /* 0 in a core, like the inode */
    uint64_t inode;
    uint32_t flags; /* of enum mapping_flag */
    /* A path without " (deleted)", a kernel label such as "[heap]" or "[vdso]", or "". */
    const char *name;
    uint64_t dumped_bytes;             /* how much of it the core or saved file holds */
    const struct mapping_usage *usage; /* from smaps; NULL if that was not read */
};

/* By address, with no overlap. */
typedef VECTOR(struct mapping) mapping_vector;

/* The index of the first mapping that ends above addr; their count if there is none. */
size_t mapping_index(const mapping_vector *mappings, uint64_t addr);
const struct mapping *mapping_find(const mapping_vector *mappings, uint64_t addr);

/* What the kernel puts after the path of a file that is gone. */
#define DELETED_ENDING " (deleted)"

/* Cuts that off, and tells whether it was there. */
static inline bool mapping_drop_deleted_ending(struct cursor *path)
{
    const size_t length = strlen(DELETED_ENDING);
    if (cursor_left(path) <= length || memcmp(path->bytes + path->size - length, DELETED_ENDING, length) != 0)
        return false;
    path->size -= length;
    return true;
}

/* A larger inaccessible mapping below a stack is a reservation, and not its guard. */
#define MAPPING_MOST_GUARD_BYTES MIB

/* The size and alignment of each heap of a glibc arena. */
static inline uint64_t mapping_arena_heap_bytes(unsigned word_bytes)
{
    return (uint64_t)(word_bytes == 8 ? 64 : 1) << 20;
}

static inline bool mapping_has_file(const struct mapping *mapping)
{
    return mapping->name[0] == '/';
}

static inline bool mapping_is_private_anonymous(const struct mapping *mapping)
{
    return !(mapping->flags & MAPPING_SHARED) &&
           (!mapping->name[0] || strncmp(mapping->name, "[anon:", 6) == 0);
}

static inline uint64_t mapping_size(const struct mapping *mapping)
{
    return mapping->end - mapping->start;
}
