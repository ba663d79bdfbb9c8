/* Split DWARF: the entries of a skeleton unit are in a .dwo file, or in a .dwp package of many. */
#include "base/file.h"
#include "module/search.h"
#include "symbol/debug_unit.h"

/* The columns of a package's index. Version 2 has the same numbers, but no range lists. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8, COLUMN_LIMIT };

struct split_search {
    struct debug_unit *skeleton;
    struct debug_unit *found;
};

/* starts holds where the unit's part of each section begins. */
static struct debug_unit *attach(struct debug_unit *skeleton, struct debug_file *file,
                                 const uint64_t starts[COLUMN_LIMIT])
{
    struct debug_unit *unit = debug_unit_at(file, starts[COLUMN_INFO], starts[COLUMN_ABBREV]);
    if (!unit || unit->split_id != skeleton->split_id)
        return NULL;
    unit->skeleton = skeleton;
    unit->base_addr = skeleton->base_addr;
    unit->strings_base = starts[COLUMN_STR_OFFSETS];
    if (unit->format.version < 5) {
        unit->ranges_base = skeleton->root.fields[FIELD_SPLIT_RANGES_BASE].number;
        return unit;
    }
    /* The bases are implied: they follow the tables' headers. */
    const uint64_t length_bytes = unit->format.offset_bytes == 8 ? 12 : 4;
    unit->strings_base += length_bytes + 4;
    unit->ranges_base = starts[COLUMN_RNGLISTS];
    unit->rnglists_base = starts[COLUMN_RNGLISTS] + length_bytes + 8;
    return unit;
}

static struct debug_unit *find_in_package(struct debug_unit *skeleton, struct debug_file *package)
{
    struct cursor index = section_read_all(elf_file_section(package->elf, ".debug_cu_index"));
    cursor_u32(&index); /* the version */
    const uint64_t column_count = cursor_u32(&index);
    cursor_u32(&index); /* the number of units */
    const uint64_t slot_count = cursor_u32(&index);
    const struct cursor ids = cursor_slice(&index, 8 * slot_count);
    const struct cursor rows = cursor_slice(&index, 4 * slot_count);
    const uint64_t id = skeleton->split_id, mask = slot_count - 1;
    uint64_t row = 0;
    for (uint64_t i = 0; !row && i < slot_count && cursor_ok(&index) && debug_spend(package->owner, 1); i++) {
        const uint64_t slot = (id + i * (id >> 32 | 1)) & mask;
        struct cursor slot_id = cursor_at(&ids, 8 * slot), slot_row = cursor_at(&rows, 4 * slot);
        if (cursor_u64(&slot_id) == id)
            row = cursor_u32(&slot_row);
    }
    if (!row || column_count > 2 * COLUMN_LIMIT)
        return NULL;
    uint64_t starts[COLUMN_LIMIT] = {0};
    struct cursor offsets = cursor_at(&index, index.position + 4 * column_count * row);
    for (uint64_t i = 0; i < column_count; i++) {
        const uint32_t column = cursor_u32(&index), start = cursor_u32(&offsets);
        starts[column < COLUMN_LIMIT ? column : 0] = start;
    }
    return cursor_ok(&offsets) ? attach(skeleton, package, starts) : NULL;
}

static bool is_package(struct elf_file *elf, void *context)
{
    struct split_search *search = context;
    struct debug_file *file = debug_file_of(search->skeleton->file->owner, elf, ".dwo");
    search->found = file ? find_in_package(search->skeleton, file) : NULL;
    return search->found;
}

/* Type units may come first, in the same section or in others of its name. */
static bool is_dwo(struct elf_file *elf, void *context)
{
    struct split_search *search = context;
    struct debug_info *info = search->skeleton->file->owner;
    VECTOR_FOR_EACH (section, &elf->sections) {
        struct debug_file *file =
            strcmp(section->name, ".debug_info.dwo") == 0 && debug_spend(info, elf->sections.count)
                ? debug_file_of(info, elf, ".dwo")
                : NULL;
        if (!file)
            continue;
        file->sections[DEBUG_INFO] = section;
        uint64_t starts[COLUMN_LIMIT] = {0};
        for (uint64_t end; debug_spend(info, 16) && (end = debug_unit_end(file, starts[COLUMN_INFO]));
             starts[COLUMN_INFO] = end)
            if ((search->found = attach(search->skeleton, file, starts)))
                return true;
    }
    return false;
}

static struct debug_unit *find_split(struct debug_unit *skeleton, const char *name)
{
    struct debug_info *info = skeleton->file->owner;
    struct image *image = info->image;
    struct split_search search = {.skeleton = skeleton};
    if (info->package && (search.found = find_in_package(skeleton, info->package)))
        return search.found;
    const char *folder = debug_string(skeleton, skeleton->root.fields[FIELD_FOLDER]);
    if (search_split_file(image, folder, name, is_dwo, &search))
        return search.found;
    const char *package_name =
        info->package ? NULL : image_printf(image, "%s.dwp", file_base_name(image->info.path));
    if (package_name && search_split_file(image, NULL, package_name, is_package, &search)) {
        info->package = search.found->file;
        return search.found;
    }
    if (!TAKE_AND_SET(info->told_split_missing, true))
        image_note(image, "%s lacks inlined calls: %s is missing or of another build; use --debuginfo-path",
                   image->info.path, name);
    return NULL;
}

struct debug_unit *debug_full_unit(struct debug_unit *unit)
{
    const char *name = debug_string(unit, unit->root.fields[FIELD_SPLIT_NAME]);
    if (name && !TAKE_AND_SET(unit->tried_split, true))
        unit->split = find_split(unit, name);
    return unit->split ? unit->split : unit;
}
