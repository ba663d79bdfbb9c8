#include "module/memory_file.h"

#include "base/vdso.h"

#define MOST_COPIED_BYTES (256 * MIB)

struct loaded_file {
    struct snapshot *snapshot;
    const struct elf_file *file;
};

struct elf_file *memory_file_copy(struct snapshot *snapshot, uint64_t addr, uint64_t size)
{
    void *bytes = size && size <= MOST_COPIED_BYTES ? malloc(size) : NULL;
    return bytes ? elf_file_open(blob_from_bytes(bytes, snapshot_read_fresh(snapshot, addr, bytes, size)))
                 : NULL;
}

struct elf_file *memory_file_copy_vdso(struct snapshot *snapshot, const struct mapping *mapping,
                                       struct cursor page)
{
    const uint64_t size = mapping_size(mapping);
    CLEANUP(freep)
    void *ours =
        snapshot->origin == SNAPSHOT_LIVE && page.size && size <= MOST_COPIED_BYTES ? malloc(size) : NULL;
    if (ours && vdso_read_own(0, ours, size) && memcmp(ours, page.bytes, MIN(page.size, size)) == 0)
        return elf_file_open(blob_from_bytes(TAKE(ours), size));
    return memory_file_copy(snapshot, mapping->start, size);
}

struct elf_file *memory_file_open_headers(struct cursor page)
{
    void *bytes = page.size ? malloc(page.size) : NULL;
    struct elf_file *file =
        bytes ? elf_file_open(blob_from_bytes(memcpy(bytes, page.bytes, page.size), page.size)) : NULL;
    if (file) {
        /* Even where they are in the page, the section headers describe what is not. */
        file->sections.count = 0;
        blob_close(&file->blob);
    }
    return file;
}

static size_t read_segments(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    const struct loaded_file *loaded = blob->data;
    VECTOR_FOR_EACH (segment, &loaded->file->segments)
        if (segment->type == PT_LOAD && range_contains(segment->offset, segment->file_size, offset, 1))
            return snapshot_read_fresh(loaded->snapshot,
                                       loaded->file->memory_bias + segment->addr + (offset - segment->offset),
                                       buffer, size);
    return 0;
}

bool memory_file_copy_tables(struct elf_file *file, struct snapshot *snapshot, uint64_t bias)
{
    struct loaded_file loaded = {.snapshot = snapshot, .file = file};
    file->memory_bias = bias;
    file->blob = (struct blob){.read = read_segments, .size = UINT64_MAX, .data = &loaded};
    elf_file_infer_sections(file);
    bool has_tables = false;
    VECTOR_FOR_EACH (section, &file->sections)
        if (section->size <= MOST_COPIED_BYTES && section_read_all(section).size)
            has_tables |= section->type == SHT_PROGBITS;
    blob_close(&file->blob);
    return has_tables;
}
