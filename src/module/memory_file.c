#include "module/memory_file.h"

#define MOST_COPIED_BYTES (256 * MIB)

struct loaded_file {
    struct snapshot *snapshot;
    uint64_t addr;               /* of the first byte; or, once the segments are known, the bias */
    struct cursor page;          /* what has been read already */
    const struct elf_file *file; /* with the segments */
};

struct elf_file *memory_file_copy(struct snapshot *snapshot, uint64_t addr, uint64_t size)
{
    void *bytes = size && size <= MOST_COPIED_BYTES ? malloc(size) : NULL;
    return bytes ? elf_file_open(blob_from_bytes(bytes, snapshot_read_fresh(snapshot, addr, bytes, size)))
                 : NULL;
}

static size_t read_in_place(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    const struct loaded_file *loaded = blob->data;
    if (!range_contains(0, loaded->page.size, offset, size))
        return snapshot_read_fresh(loaded->snapshot, loaded->addr + offset, buffer, size);
    memcpy(buffer, loaded->page.bytes + offset, size);
    return size;
}

struct elf_file *memory_file_peek(struct snapshot *snapshot, uint64_t addr, uint64_t size)
{
    struct loaded_file loaded = {.snapshot = snapshot, .addr = addr};
    struct elf_file *file = elf_file_open(
        (struct blob){.read = read_in_place, .size = MIN(size, MOST_COPIED_BYTES), .data = &loaded});
    if (file)
        blob_close(&file->blob);
    return file;
}

struct elf_file *memory_file_open_headers(struct snapshot *snapshot, uint64_t addr, struct cursor page)
{
    if (page.size == 0)
        return NULL;
    struct loaded_file loaded = {.snapshot = snapshot, .addr = addr, .page = page};
    struct elf_file *file =
        elf_file_open_headers((struct blob){.read = read_in_place, .size = UINT64_MAX, .data = &loaded});
    if (file)
        blob_close(&file->blob);
    return file;
}

static size_t read_segments(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    const struct loaded_file *loaded = blob->data;
    VECTOR_FOR_EACH (segment, &loaded->file->segments)
        if (segment->type == PT_LOAD && range_contains(segment->offset, segment->file_size, offset, 1))
            return snapshot_read_fresh(
                loaded->snapshot, loaded->addr + segment->addr + (offset - segment->offset), buffer, size);
    return 0;
}

bool memory_file_copy_tables(struct elf_file *file, struct snapshot *snapshot, uint64_t bias)
{
    struct loaded_file loaded = {.snapshot = snapshot, .addr = bias, .file = file};
    file->blob = (struct blob){.read = read_segments, .size = UINT64_MAX, .data = &loaded};
    elf_file_infer_sections(file, bias);
    bool has_tables = false;
    VECTOR_FOR_EACH (section, &file->sections)
        if (section->size <= MOST_COPIED_BYTES && section_read_all(section).size)
            has_tables |= section->type == SHT_PROGBITS;
    blob_close(&file->blob);
    return has_tables;
}
