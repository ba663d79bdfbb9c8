#include "source/core/link_map.h"

#include <elf.h>
#include <limits.h>

/* The loader's data lies among this many mappings from its start, and each is smaller than this. */
#define LOADER_MAPPING_COUNT 8
#define LOADER_DATA_BYTES (256 * KIB)
#define MOST_OBJECTS 65536
#define MOST_DYNAMIC_ENTRIES 4096

/* The words of struct r_debug and of struct link_map. */
enum { DEBUG_VERSION, DEBUG_MAP, DEBUG_BREAKPOINT, DEBUG_STATE, DEBUG_BASE, DEBUG_NEXT, DEBUG_WORDS };
enum { NODE_BIAS, NODE_NAME, NODE_DYNAMIC, NODE_NEXT, NODE_PREVIOUS, NODE_WORDS };

static bool read_words(struct snapshot *snapshot, uint64_t addr, uint64_t *words, size_t count)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    for (size_t i = 0; i < count; i++)
        if (!snapshot_read_number(snapshot, addr + i * word_bytes, word_bytes, &words[i]))
            return false;
    return true;
}

static uint64_t find_debug_in(struct snapshot *snapshot, const struct mapping *mapping, uint64_t base)
{
    uint64_t words[DEBUG_NEXT];
    for (uint64_t addr = mapping->start; addr < mapping->end && read_words(snapshot, addr, words, DEBUG_NEXT);
         addr += snapshot->arch->word_bytes) {
        const uint32_t version = (uint32_t)words[DEBUG_VERSION];
        if (words[DEBUG_BASE] == base && (version == 1 || version == 2) &&
            (uint32_t)words[DEBUG_STATE] <= 2 && words[DEBUG_BREAKPOINT] > base &&
            words[DEBUG_BREAKPOINT] < addr && words[DEBUG_MAP])
            return addr;
    }
    return 0;
}

/* DT_DEBUG points to r_debug, but finding that takes the program's headers, which a core may lack. The
 * structure can be known without them: it is in the loader's data, and holds the loader's own address. */
static uint64_t find_debug(struct snapshot *snapshot)
{
    uint64_t base = snapshot_auxv(snapshot, AT_BASE);
    /* The loader may be the program itself. Looking through a static program would fault its pages in. */
    if (!base && snapshot->executable && strstr(snapshot->executable, "/ld-"))
        base = align_down(snapshot_auxv(snapshot, AT_PHDR), 4 * KIB);
    const size_t first = snapshot_mapping_index(snapshot, base);
    uint64_t addr = 0;
    for (size_t i = first; base && !addr && i < MIN(first + LOADER_MAPPING_COUNT, snapshot->mappings.count);
         i++) {
        const struct mapping *mapping = &snapshot->mappings.items[i];
        if ((mapping->flags & MAPPING_WRITE) && mapping_size(mapping) <= LOADER_DATA_BYTES)
            addr = find_debug_in(snapshot, mapping, base);
    }
    return addr;
}

static bool add_range(struct link_map *map, uint64_t addr, uint64_t size)
{
    return VECTOR_PUSH(&map->ranges, (struct range){addr, addr + size});
}

static uint64_t dynamic_bytes(struct snapshot *snapshot, uint64_t addr)
{
    const size_t entry_bytes = 2 * snapshot->arch->word_bytes;
    size_t count = 0;
    for (uint64_t tag = 1; tag != DT_NULL && count < MOST_DYNAMIC_ENTRIES; count++)
        if (!read_words(snapshot, addr + count * entry_bytes, &tag, 1))
            break;
    /* Linkers leave spare entries after the last, and gdb reads the section whole. */
    return (count + 8) * entry_bytes;
}

bool link_map_read(struct snapshot *snapshot, struct link_map *map)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    const uint64_t debug_addr = find_debug(snapshot);
    uint64_t addr, node[NODE_WORDS];
    if (!debug_addr || !read_words(snapshot, debug_addr + DEBUG_MAP * word_bytes, &addr, 1))
        return true;
    if (!add_range(map, debug_addr, DEBUG_WORDS * word_bytes))
        return false;
    /* Each node must point back to the one before, so the list cannot loop. */
    for (uint64_t previous = 0;
         addr && map->objects.count < MOST_OBJECTS && read_words(snapshot, addr, node, NODE_WORDS) &&
         node[NODE_PREVIOUS] == previous;
         previous = addr, addr = node[NODE_NEXT]) {
        const char *name = snapshot_read_string(snapshot, node[NODE_NAME], PATH_MAX);
        const struct loaded_object object = {node[NODE_BIAS], node[NODE_DYNAMIC], name ? name : ""};
        if (!VECTOR_PUSH(&map->objects, object) || !add_range(map, addr, NODE_WORDS * word_bytes) ||
            !add_range(map, node[NODE_NAME], align_up(strlen(object.name) + 1, 8)) ||
            (!previous && !add_range(map, object.dynamic_addr, dynamic_bytes(snapshot, object.dynamic_addr))))
            return false;
    }
    return true;
}

void link_map_free(struct link_map *map)
{
    vector_free(&map->objects);
    vector_free(&map->ranges);
}
