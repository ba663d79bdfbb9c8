/* Which files a core's segments are of, when it has no list of them: qemu writes none, and the kernel drops
 * it for a process with very many mappings. */
#include "source/core/file.h"
#include "source/core/link_map.h"
#include "source/core/startup.h"

#define MOST_OBJECT_SEGMENTS 64

/* From the object's own program headers, if the core has its first page. */
static bool add_by_headers(struct core *core, uint64_t header_addr, const char *name)
{
    struct snapshot *snapshot = core->snapshot;
    uint8_t page[4 * KIB];
    struct cursor bytes = cursor_over(page, snapshot_read(snapshot, header_addr, page, sizeof page));
    struct elf_header header;
    if (!elf_read_header(bytes, &header))
        return false;
    cursor_seek(&bytes, header.segments_offset);
    const size_t count_before = core->files.count;
    uint64_t bias = 0;
    for (size_t i = 0; i < MIN(header.segment_count, MOST_OBJECT_SEGMENTS); i++) {
        const struct program_header load = elf_read_segment(&bytes, header.word_bytes);
        if (!cursor_ok(&bytes) || load.type != PT_LOAD || !load.file_bytes)
            continue;
        if (core->files.count == count_before)
            bias = header_addr - (load.start - load.offset);
        const struct mapping file = {
            .start = align_down(bias + load.start, snapshot->page_bytes),
            .end = align_up(bias + load.start + load.file_bytes, snapshot->page_bytes),
            .offset = align_down(load.offset, snapshot->page_bytes),
            .name = name,
        };
        if (!VECTOR_PUSH(&core->files, file))
            return false;
    }
    return core->files.count > count_before;
}

/* Without headers, only the part up to the end of the code is named: the offsets of data are not known. */
static bool add_by_code(struct core *core, const struct loaded_object *object, const char *name)
{
    const size_t first = core_load_index(core, object->bias);
    for (size_t i = first; i < MIN(core->loads.count, first + MOST_OBJECT_SEGMENTS); i++) {
        const struct program_header *load = &core->loads.items[i];
        const uint64_t end = load->start + load->memory_bytes;
        if (load->start > object->dynamic_addr)
            break;
        if (load->flags & PF_X)
            return VECTOR_PUSH(&core->files,
                               (struct mapping){.start = object->bias, .end = end, .name = name});
    }
    return true;
}

/* A guess that is wrong does no harm: a file is checked before it is used. */
static const char *absolute_path(struct snapshot *snapshot, const char *folder, const char *path)
{
    if (!path || path[0] == '/' || !folder)
        return path;
    return arena_printf(&snapshot->arena, "%s/%s", folder, strncmp(path, "./", 2) == 0 ? path + 2 : path);
}

bool core_infer_files(struct core *core)
{
    struct snapshot *snapshot = core->snapshot;
    const char *folder = startup_folder(snapshot);
    const char *program = snapshot->executable = absolute_path(snapshot, folder, startup_program(snapshot));
    if (program && program[0] == '/')
        add_by_headers(core, align_down(snapshot_auxv(snapshot, AT_PHDR), 4 * KIB), program);

    CLEANUP(link_map_free) struct link_map map = {0};
    if (!link_map_read(snapshot, &map))
        return false;
    VECTOR_FOR_EACH (object, &map.objects) {
        /* The program has no name here, and the vDSO's is no path. */
        const char *name = strchr(object->name, '/') ? absolute_path(snapshot, folder, object->name) : NULL;
        if (name && object->bias && !add_by_headers(core, object->bias, name) &&
            !add_by_code(core, object, name))
            return false;
    }
    if (!map.objects.count && snapshot_auxv(snapshot, AT_BASE)) {
        snapshot_note(
            snapshot,
            "The core lists no files, and lacks the dynamic loader's data, so its libraries are unknown.");
        snapshot->is_partial = true;
    }
    return true;
}
