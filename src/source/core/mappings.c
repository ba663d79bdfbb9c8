/* A core's mappings: its segments, laid over its list of files. gcore leaves out the segment of a file that
 * it does not dump, and qemu's segments need not end where files do. */
#include "source/core/file.h"

#define VSYSCALL_ADDR UINT64_C(0xffffffffff600000)
/* The kernel starts the heap at random within this distance of the program's end. */
#define HEAP_SPREAD_BYTES GIB

static int compare_files(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return compare_u64(a->start, b->start);
}

/* The mapping that begins at the first address, from addr on, that the segment or the file covers. Either
 * may be NULL; both end above addr. */
static struct mapping next_mapping(uint64_t addr, const struct program_header *load,
                                   const struct mapping *file)
{
    const uint64_t load_start = load ? MAX(load->start, addr) : UINT64_MAX;
    const uint64_t file_start = file ? MAX(file->start, addr) : UINT64_MAX;
    struct mapping mapping = {.start = MIN(load_start, file_start), .name = "", .flags = MAPPING_READ};
    const bool in_load = load && load_start == mapping.start, in_file = file && file_start == mapping.start;
    mapping.end =
        MIN(in_load ? load->start + load->memory_bytes : load_start, in_file ? file->end : file_start);
    if (in_load) {
        mapping.flags = (load->flags & PF_R ? MAPPING_READ : 0) | (load->flags & PF_W ? MAPPING_WRITE : 0) |
                        (load->flags & PF_X ? MAPPING_EXEC : 0);
    }
    if (in_file) {
        mapping.name = file->name;
        mapping.offset = file->offset + (mapping.start - file->start);
        mapping.flags |= file->flags;
    }
    return mapping;
}

static bool merge(struct core *core)
{
    VECTOR_SORT(&core->files, compare_files);
    core->snapshot->mappings.count = 0;
    size_t next_file = 0;
    for (uint64_t addr = 0;;) {
        const struct mapping *file = NULL;
        for (; next_file < core->files.count && !file; next_file += !file)
            if (core->files.items[next_file].end > MAX(addr, core->files.items[next_file].start))
                file = &core->files.items[next_file];
        const size_t index = core_load_index(core, addr);
        const struct program_header *load = index < core->loads.count ? &core->loads.items[index] : NULL;
        if (!load && !file)
            return true;
        const struct mapping mapping = next_mapping(addr, load, file);
        if (!VECTOR_PUSH(&core->snapshot->mappings, mapping))
            return false;
        addr = mapping.end;
    }
}

static void label(struct snapshot *snapshot, uint64_t addr, const char *name)
{
    const struct mapping *mapping = addr ? snapshot_find_mapping(snapshot, addr) : NULL;
    if (mapping && !*mapping->name)
        snapshot->mappings.items[mapping - snapshot->mappings.items].name = name;
}

/* A core does not say which mapping is the heap. It is the first after the program and its zeroed data, if
 * that begins with a malloc chunk that has none before it. */
static void label_heap(struct snapshot *snapshot, const struct mapping *program)
{
    const struct mapping *end = snapshot->mappings.items + snapshot->mappings.count;
    const struct mapping *heap = program + 1;
    while (heap < end && (strcmp(heap->name, program->name) == 0 || heap->start == heap[-1].end))
        heap++;
    const size_t word_bytes = snapshot->arch->word_bytes;
    const uint64_t chunk = heap < end ? heap->start + 16 - 2 * word_bytes : 0;
    uint64_t before, size;
    if (heap < end && heap->start - heap[-1].end <= HEAP_SPREAD_BYTES &&
        snapshot_read_number(snapshot, chunk, word_bytes, &before) && before == 0 &&
        snapshot_read_number(snapshot, chunk + word_bytes, word_bytes, &size) && size % 8 == 1)
        label(snapshot, heap->start, "[heap]");
}

struct snapstack_error *core_make_mappings(struct core *core)
{
    struct snapshot *snapshot = core->snapshot;
    if (!merge(core) || (!core->files.count && !(core_infer_files(core) && merge(core))))
        return error_no_memory();
    label(snapshot, snapshot_auxv(snapshot, AT_SYSINFO_EHDR), "[vdso]");
    label(snapshot, snapshot_auxv(snapshot, AT_RANDOM), "[stack]");
    label(snapshot, VSYSCALL_ADDR, "[vsyscall]");
    const struct mapping *program = snapshot_find_mapping(snapshot, snapshot_auxv(snapshot, AT_ENTRY));
    if (program && mapping_has_file(program)) {
        snapshot->executable = program->name;
        label_heap(snapshot, program);
    }
    return NULL;
}

void core_count_dumped(const struct core *core)
{
    VECTOR_FOR_EACH (mapping, &core->snapshot->mappings) {
        for (size_t i = core_load_index(core, mapping->start);
             i < core->loads.count && core->loads.items[i].start < mapping->end; i++) {
            const struct program_header *load = &core->loads.items[i];
            const uint64_t start = MAX(load->start, mapping->start);
            const uint64_t end = MIN(load->start + core_held_bytes(core, load), mapping->end);
            mapping->dumped_bytes += end > start ? end - start : 0;
        }
    }
}
