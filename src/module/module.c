/* Which module each mapping belongs to. libdwfl's own account of a process is not used: it ignores file
 * offsets, so it misplaces a file that is mapped twice, and it opens every module at once. */
#include "module/gdb_jit.h"
#include "module/identify.h"

struct module_map {
    struct image_cache *cache;
    struct snapshot *snapshot;
    struct table modules; /* struct map_entry, by struct module_key */

    /* For one layout_version. */
    uint64_t layout_version;
    struct table owners;      /* a module or NULL, by struct mapping_key */
    struct table first_pages; /* where each file's is mapped, by its name; filled in when first needed */
    const struct module *executable;
    bool tried_executable;

    struct gdb_jit gdb_jit;
    uint64_t code_stamp; /* of the files that were mapped as code when gdb_jit was set up; 0 before that */
    bool checked_code_stamp; /* for this layout_version */
};

/* Searches open modules that the report has no use for, so one is listed only when a caller gets it. */
struct map_entry {
    struct module module;
    bool is_listed;
};

struct module_key {
    const struct image *image;
    uint64_t start;
    uint64_t bias;
};

struct mapping_key {
    uint64_t start;
    uint64_t end;
    uint64_t inode;
};

struct module_map *module_map_new(struct image_cache *cache, struct snapshot *snapshot)
{
    struct module_map *map = malloc(sizeof *map);
    if (map)
        *map = (struct module_map){.cache = cache, .snapshot = snapshot};
    return map;
}

void module_map_free(struct module_map *map)
{
    if (!map)
        return;
    TABLE_FOR_EACH (struct map_entry, entry, &map->modules)
        if (entry->module.image->snapshot == map->snapshot)
            entry->module.image->snapshot = NULL;
    table_free(&map->modules);
    table_free(&map->owners);
    table_free(&map->first_pages);
    gdb_jit_free(&map->gdb_jit);
    free(map);
}

static const struct module *add_module(struct module_map *map, struct image *image, struct module_span span)
{
    const struct module_key key = {.image = image, .start = span.start, .bias = span.bias};
    bool is_new;
    struct map_entry *entry = table_intern(&map->modules, &key, sizeof key, sizeof *entry, &is_new);
    if (!entry)
        return NULL;
    span.info = &image->info;
    if (is_new)
        entry->module = (struct module){.span = span, .image = image};
    if (!image->snapshot)
        image->snapshot = map->snapshot;
    return &entry->module;
}

static bool came_with_snapshot(const struct snapshot *snapshot, const struct module *module)
{
    if (snapshot->origin == SNAPSHOT_SAVED)
        VECTOR_FOR_EACH (span, &snapshot->modules)
            if (span->start == module->span.start)
                return true;
    return false;
}

static const struct module *hand_out(struct module_map *map, const struct module *module)
{
    struct map_entry *entry = (struct map_entry *)module;
    if (!entry)
        return NULL;
    module->image->snapshot = map->snapshot;
    if (!TAKE_AND_SET(entry->is_listed, true)) {
        if (!came_with_snapshot(map->snapshot, module))
            (void)VECTOR_PUSH(&map->snapshot->modules, module->span);
        if (module->image->note)
            snapshot_note(map->snapshot, "%s", module->image->note);
    }
    return module;
}

static struct module_span span_of_segments(const struct elf_file *file, uint64_t bias, uint64_t page_bytes)
{
    struct module_span span = {.start = UINT64_MAX, .bias = bias};
    VECTOR_FOR_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD)
            continue;
        span.start = MIN(span.start, align_down(bias + segment->addr, page_bytes));
        span.end = MAX(span.end, align_up(bias + segment->addr + segment->memory_size, page_bytes));
    }
    return span;
}

static const struct module *load_module(struct module_map *map, const struct mapped_file *mapped)
{
    const struct mapping *mapping = mapped->mapping;
    struct image *image = identify_image(map->cache, map->snapshot, mapped);
    if (!image)
        return NULL;
    if (image->file) {
        uint64_t bias;
        if (!placement_bias(map->snapshot, image->file, mapped, &bias))
            return NULL;
        if (!placement_is_whole(map->snapshot, image->file, mapping, bias))
            return add_module(
                map, image, (struct module_span){.start = mapping->start, .end = mapping->end, .bias = bias});
        return add_module(map, image, span_of_segments(image->file, bias, map->snapshot->page_bytes));
    }
    /* Without the file or its headers, offsets are a guess, as is whether it was a module at all. */
    if (map->snapshot->origin == SNAPSHOT_LIVE ||
        !((mapping->flags & MAPPING_EXEC) || mapped->is_executable || strstr(mapping->name, ".so")))
        return NULL;
    const uint64_t base = mapped->header_addr ? mapped->header_addr : mapping->start - mapping->offset;
    return add_module(map, image, (struct module_span){.start = base, .end = mapping->end, .bias = base});
}

static const struct module *module_of_file(struct module_map *map, const struct mapping *mapping)
{
    const struct snapshot *snapshot = map->snapshot;
    if (!placement_may_be_elf(mapping) ||
        (snapshot->origin == SNAPSHOT_LIVE && !placement_is_near_code(snapshot, mapping)))
        return NULL;
    const struct mapping_key key = {.start = mapping->start, .end = mapping->end, .inode = mapping->inode};
    bool is_new;
    const struct module **owner = table_intern(&map->owners, &key, sizeof key, sizeof *owner, &is_new);
    if (owner && is_new) {
        const struct mapped_file mapped = {
            .mapping = mapping,
            .header_addr = placement_find_header(snapshot, &map->first_pages, mapping),
            .is_executable = placement_is_executable(snapshot, mapping),
        };
        *owner = load_module(map, &mapped);
    }
    return owner ? *owner : NULL;
}

/* The main program, placed by the auxiliary vector, where no mapping bears its name. */
static const struct module *unnamed_executable(struct module_map *map)
{
    struct snapshot *snapshot = map->snapshot;
    if (TAKE_AND_SET(map->tried_executable, true))
        return map->executable;
    const struct mapping *entry = snapshot_find_mapping(snapshot, snapshot_auxv(snapshot, AT_ENTRY));
    const char *path = snapshot->executable ? snapshot->executable : map->cache->options.executable;
    if (!path || (entry && placement_may_be_elf(entry)))
        return NULL;
    const struct mapping stand_in = {.name = path};
    const struct mapped_file mapped = {
        .mapping = &stand_in,
        .header_addr = align_down(snapshot_auxv(snapshot, AT_PHDR), 4 * KIB),
        .is_executable = true,
    };
    map->executable = load_module(map, &mapped);
    /* No address can be shown to lie in it, so nothing else would bring the note out. */
    if (map->executable && !map->executable->image->file && map->executable->image->note)
        snapshot_note(snapshot, "%s", map->executable->image->note);
    return map->executable;
}

static const struct segment *segment_at(const struct module *module, uint64_t addr)
{
    if (!module || !module->image->file || addr < module->span.start || addr >= module->span.end)
        return NULL;
    return elf_file_load_at(module->image->file, addr - module->span.bias);
}

/* A segment need not be mapped from its file: .bss never is, and programs move their code to huge pages. */
static const struct module *module_around(struct module_map *map, uint64_t addr)
{
    const struct snapshot *snapshot = map->snapshot;
    const size_t index = snapshot_mapping_index(snapshot, addr);
    size_t first, end;
    placement_neighbours(snapshot, addr, &first, &end);
    const struct module *module = NULL;
    for (size_t i = index; !module && i-- > first;)
        module = module_of_file(map, &snapshot->mappings.items[i]);
    if (segment_at(module, addr))
        return module;
    module = NULL;
    for (size_t i = index; !module && i < end; i++)
        module = module_of_file(map, &snapshot->mappings.items[i]);
    if (segment_at(module, addr))
        return module;
    module = unnamed_executable(map);
    return segment_at(module, addr) ? module : NULL;
}

static uint64_t stamp_code_files(const struct snapshot *snapshot)
{
    uint64_t stamp = 1;
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        if ((mapping->flags & MAPPING_EXEC) && placement_may_be_elf(mapping))
            stamp = (stamp * 31 + mapping->start) * 31 + mapping->inode;
    return stamp;
}

static void find_gdb_jit_lists(struct module_map *map)
{
    const uint64_t stamp = stamp_code_files(map->snapshot);
    if (TAKE_AND_SET(map->code_stamp, stamp) == stamp)
        return;
    gdb_jit_free(&map->gdb_jit);
    const struct module *previous = NULL;
    VECTOR_FOR_EACH (mapping, &map->snapshot->mappings) {
        const struct module *module =
            placement_may_start_module(mapping) ? module_of_file(map, mapping) : NULL;
        if (module && TAKE_AND_SET(previous, module) != module)
            gdb_jit_add_module(&map->gdb_jit, module);
    }
}

static const struct module *generated_module(struct module_map *map, uint64_t addr)
{
    if (!TAKE_AND_SET(map->checked_code_stamp, true))
        find_gdb_jit_lists(map);
    const struct gdb_jit_object *object = gdb_jit_find(&map->gdb_jit, map->cache, map->snapshot, addr);
    return object ? add_module(map, object->image,
                               (struct module_span){.start = object->start, .end = object->end})
                  : NULL;
}

static void follow_layout(struct module_map *map)
{
    if (map->layout_version == map->snapshot->layout_version)
        return;
    map->layout_version = map->snapshot->layout_version;
    table_free(&map->owners);
    table_free(&map->first_pages);
    map->executable = NULL;
    map->tried_executable = map->checked_code_stamp = false;
}

const struct module *module_find(struct module_map *map, uint64_t addr)
{
    follow_layout(map);
    const struct mapping *mapping = snapshot_find_mapping(map->snapshot, addr);
    const struct module *module = mapping ? module_of_file(map, mapping) : NULL;
    if (!module && (mapping || map->snapshot->origin != SNAPSHOT_LIVE))
        module = module_around(map, addr);
    if (!module && mapping && (mapping->flags & MAPPING_EXEC))
        module = generated_module(map, addr);
    return hand_out(map, module);
}

void module_find_all(struct module_map *map)
{
    follow_layout(map);
    const size_t note_count = map->snapshot->notes.count;
    VECTOR_FOR_EACH (mapping, &map->snapshot->mappings)
        if (placement_may_start_module(mapping))
            module_find(map, mapping->start);
    module_find(map, snapshot_auxv(map->snapshot, AT_ENTRY));
    /* The frames of a saved snapshot lack nothing for want of a file. */
    if (map->snapshot->origin == SNAPSHOT_SAVED)
        map->snapshot->notes.count = note_count;
}

static bool is_on_a_stack(const struct snapshot *snapshot, const struct module_info *info)
{
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        VECTOR_FOR_EACH (frame, &(*thread)->stack.frames)
            if (frame->location && frame->location->module == info)
                return true;
    return false;
}

void module_retract_notes(struct module_map *map)
{
    TABLE_FOR_EACH (struct map_entry, entry, &map->modules) {
        const struct image *image = entry->module.image;
        if (image->note && !is_on_a_stack(map->snapshot, &image->info))
            snapshot_drop_note(map->snapshot, image->note);
    }
}

size_t module_read(struct module_map *map, uint64_t addr, void *buffer, size_t size)
{
    size_t done = snapshot_read(map->snapshot, addr, buffer, size);
    if (done == size)
        return done;
    const struct module *module = module_find(map, addr + done);
    const struct segment *segment = segment_at(module, addr + done);
    if (segment && !(segment->flags & PF_W))
        done +=
            image_read(module->image, addr + done - module->span.bias, (uint8_t *)buffer + done, size - done);
    return done;
}

bool module_is_code(struct module_map *map, uint64_t addr)
{
    const struct mapping *mapping = snapshot_find_mapping(map->snapshot, addr);
    if (mapping && (mapping->flags & MAPPING_EXEC))
        return true;
    /* Only a core can lack a mapping, or its permissions. */
    if (map->snapshot->origin == SNAPSHOT_LIVE || (mapping && (mapping->flags & MAPPING_WRITE)))
        return false;
    const struct module *module = module_find(map, addr);
    const struct segment *segment = segment_at(module, addr);
    return segment ? segment->flags & PF_X
                   : module && !module->image->file && mapping && mapping->dumped_bytes == 0;
}

Dwarf_Frame *module_cfi_frame(const struct module *module, uint64_t addr)
{
    return image_cfi_frame(module->image, addr - module->span.bias);
}

static struct module_symbol placed(const struct module *module, const struct symtab_match *match)
{
    return (struct module_symbol){
        .name = match->name,
        .start = match->start + module->span.bias,
        .size = match->size,
    };
}

void module_expect_symbol(const struct module *module, uint64_t addr)
{
    symtab_expect(&module->image->symtab, addr - module->span.bias);
}

bool module_symbol_at(const struct module *module, uint64_t addr, struct module_symbol *ret)
{
    struct symtab_match match;
    if (!image_symbol_at(module->image, addr - module->span.bias, &match))
        return false;
    *ret = placed(module, &match);
    return true;
}

bool module_symbol_named(const struct module *module, const char *name, struct module_symbol *ret)
{
    struct symtab_match match;
    if (!symtab_find_named(image_symtab(module->image), name, &match))
        return false;
    *ret = placed(module, &match);
    return true;
}

const struct pclntab *module_go_table(const struct module *module)
{
    return image_go_table(module->image);
}
