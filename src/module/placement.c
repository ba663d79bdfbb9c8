#include "module/placement.h"

/* How many mappings away the other parts of a module are looked for. */
#define NEIGHBOUR_COUNT 8

static bool same_file(const struct mapping *left, const struct mapping *right)
{
    return left->inode == right->inode && left->device == right->device &&
           strcmp(left->name, right->name) == 0;
}

static bool is_mapped_from(const struct snapshot *snapshot, const struct mapping *known,
                           const struct segment *segment, uint64_t bias)
{
    const uint64_t addr = bias + segment->addr;
    const struct mapping *mapping = snapshot_find_mapping(snapshot, addr);
    return mapping && same_file(mapping, known) &&
           mapping->offset + (addr - mapping->start) == segment->offset;
}

/* How well the mappings agree with the file's being loaded at bias. Negative if they rule it out. */
static int score_bias(const struct snapshot *snapshot, const struct elf_file *file,
                      const struct mapping *known, uint64_t bias)
{
    int score = 0;
    VECTOR_FOR_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD || segment->file_size == 0)
            continue;
        const uint64_t addr = bias + segment->addr;
        const struct mapping *mapping = snapshot_find_mapping(snapshot, addr);
        if (!mapping)
            continue;
        /* gcore leaves out the segments that it does not dump, and their permissions with them. */
        const bool knows_flags = snapshot->origin == SNAPSHOT_LIVE || mapping->dumped_bytes > 0;
        const bool is_code = mapping->flags & MAPPING_EXEC;
        if ((segment->flags & PF_X) && !is_code && knows_flags &&
            mapping->end - addr > segment->file_size + snapshot->page_bytes)
            return -1; /* the whole file is mapped as data */
        if (is_mapped_from(snapshot, known, segment, bias))
            score += is_code == !!(segment->flags & PF_X) ? 3 : 2;
    }
    return score;
}

bool placement_is_whole(const struct snapshot *snapshot, const struct elf_file *file,
                        const struct mapping *mapping, uint64_t bias)
{
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && is_mapped_from(snapshot, mapping, segment, bias))
            return true;
    return mapping_size(mapping) == 0;
}

static bool bias_from_auxv(const struct snapshot *snapshot, const struct elf_file *file, uint64_t *ret)
{
    const uint64_t bias = snapshot_auxv(snapshot, AT_ENTRY) - file->entry;
    if (bias % (4 * KIB) != 0 || (file->type == ET_EXEC && bias != 0) ||
        snapshot_auxv(snapshot, AT_PHNUM) != file->segments.count)
        return false;
    *ret = bias;
    return true;
}

/* Segments can share a page of the file, so one mapping alone may fit several. */
bool placement_bias(const struct snapshot *snapshot, const struct elf_file *file,
                    const struct mapped_file *mapped, uint64_t *ret)
{
    const struct mapping *mapping = mapped->mapping;
    if (mapping_size(mapping) == 0)
        return bias_from_auxv(snapshot, file, ret);
    int best_score = -1;
    VECTOR_FOR_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD || mapping->offset + mapping_size(mapping) <= segment->offset)
            continue;
        const uint64_t bias = mapping->start - mapping->offset - (segment->addr - segment->offset);
        int score = file->type == ET_EXEC && bias != 0 ? -1 : score_bias(snapshot, file, mapping, bias);
        /* A piece of the code may be mapped again by itself, as V8 does with its built-in functions. */
        if (score <= 0) {
            const bool is_piece = (mapping->flags & MAPPING_EXEC) && (segment->flags & PF_X) &&
                                  mapping->offset < segment->offset + segment->file_size;
            score = is_piece ? 0 : -1;
        }
        if (score > best_score) {
            best_score = score;
            *ret = bias;
        }
    }
    return best_score >= 0;
}

bool placement_fits(const struct snapshot *snapshot, const struct elf_file *file,
                    const struct mapped_file *mapped)
{
    const struct mapping *known = mapped->mapping;
    uint64_t bias, auxv_bias;
    if (!placement_bias(snapshot, file, mapped, &bias))
        return false;
    if (mapped->is_executable && !(bias_from_auxv(snapshot, file, &auxv_bias) && auxv_bias == bias))
        return false;
    VECTOR_FOR_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_X) || mapping_size(known) == 0)
            continue;
        const uint64_t end = bias + segment->addr + segment->file_size;
        const struct mapping *last = snapshot_find_mapping(snapshot, end - 1);
        if (!last || ((last->flags & MAPPING_EXEC) && same_file(last, known) &&
                      last->end - end >= snapshot->page_bytes))
            return false;
    }
    return true;
}

bool placement_may_be_elf(const struct mapping *mapping)
{
    static const char *const prefixes[] = {"/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
        if (strncmp(mapping->name, prefixes[i], strlen(prefixes[i])) == 0)
            return false;
    return mapping_has_file(mapping) || strcmp(mapping->name, "[vdso]") == 0;
}

bool placement_may_start_module(const struct mapping *mapping)
{
    return placement_may_be_elf(mapping) && ((mapping->flags & MAPPING_EXEC) || mapping->offset == 0);
}

void placement_neighbours(const struct snapshot *snapshot, uint64_t addr, size_t *first, size_t *end)
{
    const size_t index = snapshot_mapping_index(snapshot, addr);
    *first = index - MIN(index, NEIGHBOUR_COUNT);
    *end = MIN(index + NEIGHBOUR_COUNT + 1, snapshot->mappings.count);
}

bool placement_is_near_code(const struct snapshot *snapshot, const struct mapping *mapping)
{
    size_t first, end;
    placement_neighbours(snapshot, mapping->start, &first, &end);
    if ((mapping->flags & (MAPPING_SHARED | MAPPING_EXEC)) == MAPPING_SHARED)
        return false;
    for (size_t i = first; i < end; i++) {
        const struct mapping *other = &snapshot->mappings.items[i];
        const bool is_stand_in = !placement_may_be_elf(other) || (other->flags & MAPPING_DELETED);
        if ((other->flags & MAPPING_EXEC) && (is_stand_in || same_file(other, mapping)))
            return true;
    }
    return false;
}

/* The start of the nearest mapping at or below addr that has the file's first page; or 0. In a small file
 * every mapping has it, but a core holds it only for the lowest, and relocations change the highest. */
static uint64_t header_below(const struct snapshot *snapshot, const struct mapping *mapping, uint64_t addr)
{
    size_t first, end;
    placement_neighbours(snapshot, addr, &first, &end);
    const struct mapping *found = NULL;
    for (size_t i = end; i-- > first;) {
        const struct mapping *other = &snapshot->mappings.items[i];
        const bool has_header = other->start <= addr && other->offset == 0 && same_file(other, mapping);
        if (has_header && (!found || other->end == found->start))
            found = other;
    }
    return found ? found->start : 0;
}

static uint64_t header_anywhere(const struct snapshot *snapshot, struct table *first_pages,
                                const struct mapping *mapping)
{
    if (table_count(first_pages) == 0)
        VECTOR_FOR_EACH (other, &snapshot->mappings) {
            uint64_t *start = other->offset == 0 ? table_intern(first_pages, other->name,
                                                                strlen(other->name) + 1, sizeof *start, NULL)
                                                 : NULL;
            if (start && !*start)
                *start = other->start;
        }
    const uint64_t *start = table_find(first_pages, mapping->name, strlen(mapping->name) + 1);
    const struct mapping *first = start ? snapshot_find_mapping(snapshot, *start) : NULL;
    return first && same_file(first, mapping) ? *start : 0;
}

uint64_t placement_find_header(const struct snapshot *snapshot, struct table *first_pages,
                               const struct mapping *mapping)
{
    uint64_t addr = header_below(snapshot, mapping, mapping->start - mapping->offset);
    if (!addr)
        addr = header_below(snapshot, mapping, mapping->start);
    return addr ? addr : header_anywhere(snapshot, first_pages, mapping);
}

bool placement_is_executable(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct mapping *entry = snapshot_find_mapping(snapshot, snapshot_auxv(snapshot, AT_ENTRY));
    return entry && same_file(entry, mapping);
}
