/* libdw links a skeleton to its unit only by opening the file that the skeleton names, of whatever kind and
 * in our own root. So we find the file ourselves, copy the unit to a memfd, and put that in place of the
 * name. */
#include "symbol/debug_split.h"

#include <stdio.h>

#include "base/file.h"
#include "module/search.h"

#define MOST_UNIT_BYTES GIB

enum part { PART_INFO, PART_ABBREV, PART_STR_OFFSETS, PART_RNGLISTS, PART_STR, PART_COUNT };

static const char *const part_names[PART_COUNT] = {
    ".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str_offsets.dwo", ".debug_rnglists.dwo", ".debug_str.dwo",
};

/* The numbers of those parts in the index of a package, which libdw reads only from 0.191 on. */
static const uint32_t part_columns[PART_STR] = {DW_SECT_INFO, DW_SECT_ABBREV, DW_SECT_STR_OFFSETS,
                                                DW_SECT_RNGLISTS};

struct split_search {
    struct debug_info *info;
    Dwarf_Die *skeleton;
    Dwarf_Half version;
    uint8_t offset_bytes;
    uint64_t id;
    const char *name; /* in the view of the skeleton's file */
    int fd;           /* of the copy */
};

static void write_copy(struct split_search *search, const struct elf_file *file,
                       const struct cursor *contents)
{
    struct view_part parts[PART_COUNT];
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < PART_COUNT; i++) {
        parts[i] = (struct view_part){.name = part_names[i], .contents = contents[i]};
        total_bytes += contents[i].size;
    }
    search->info->steps_left += MIN(total_bytes, 8 * file->blob.size);
    search->fd = view_write_file(file, parts, PART_COUNT);
}

static bool copy_has_unit(const struct split_search *search)
{
    Dwarf *dwarf = dwarf_begin(search->fd, DWARF_C_READ);
    bool has_unit = false;
    uint64_t id;
    for (Dwarf_CU *unit = NULL; dwarf && !has_unit && debug_spend(search->info, 1000) &&
                                dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL) == 0;)
        has_unit = dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 && id == search->id;
    dwarf_end(dwarf);
    return has_unit;
}

static struct cursor read_part(struct section *section, uint64_t offset, uint64_t size)
{
    return section_read(section, offset, size <= MOST_UNIT_BYTES ? size : 0);
}

static bool is_dwo(struct elf_file *file, void *context)
{
    struct split_search *search = context;
    struct section *sections[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++)
        sections[i] = elf_file_section(file, part_names[i]);
    /* Type units come first, in sections of the same name. */
    VECTOR_FOR_EACH (section, &file->sections)
        if (section->type == SHT_PROGBITS && strcmp(section->name, part_names[PART_INFO]) == 0)
            sections[PART_INFO] = section;
    struct cursor contents[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++)
        contents[i] = read_part(sections[i], 0, section_size(sections[i]));
    write_copy(search, file, contents);
    if (search->fd >= 0 && !copy_has_unit(search))
        close(TAKE_FD(search->fd));
    return search->fd >= 0;
}

/* Finds the unit's part of each section but that of the strings. */
static bool find_parts(const struct split_search *search, struct elf_file *package, struct cursor *contents)
{
    struct cursor index = section_read_all(elf_file_section(package, ".debug_cu_index"));
    cursor_u32(&index); /* the version */
    const uint64_t column_count = cursor_u32(&index), unit_count = cursor_u32(&index);
    const uint64_t slot_count = cursor_u32(&index);
    struct cursor ids = cursor_slice(&index, 8 * slot_count), rows = cursor_slice(&index, 4 * slot_count);
    uint64_t row = 0;
    while (!row && cursor_left(&ids)) {
        const uint32_t slot_row = cursor_u32(&rows);
        row = cursor_u64(&ids) == search->id ? slot_row : 0;
    }
    struct cursor offsets = cursor_at(&index, index.position + 4 * column_count * row);
    struct cursor sizes = cursor_at(&index, index.position + 4 * column_count * (unit_count + row));
    for (uint64_t i = 0; row && i < column_count && cursor_ok(&sizes); i++) {
        const uint32_t column = cursor_u32(&index), offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        for (size_t part = 0; part < PART_STR; part++)
            if (column == part_columns[part])
                contents[part] = read_part(elf_file_section(package, part_names[part]), offset, size);
    }
    return contents[PART_INFO].size;
}

/* The strings of a package are shared and many, so the copy gets only the unit's. Rewrites its offsets. */
static bool gather_strings(const struct split_search *search, struct section *all, uint8_t *offsets,
                           size_t size, byte_vector *strings)
{
    const size_t header_bytes = search->version < 5 ? 0 : 2 * search->offset_bytes;
    for (size_t place = header_bytes; place + search->offset_bytes <= size; place += search->offset_bytes) {
        struct cursor entry = cursor_over(offsets + place, search->offset_bytes);
        const char *text = section_string(all, cursor_word(&entry, search->offset_bytes));
        const uint64_t new_offset = htole64(strings->count);
        if (!text || strings->count > MOST_UNIT_BYTES || !bytes_append_string(strings, text))
            return false;
        memcpy(offsets + place, &new_offset, search->offset_bytes);
    }
    return true;
}

static bool is_package(struct elf_file *package, void *context)
{
    struct split_search *search = context;
    struct cursor contents[PART_COUNT] = {0};
    if (!find_parts(search, package, contents))
        return false;
    CLEANUP(arena_free) struct arena scratch = {0};
    CLEANUP(vector_free) byte_vector strings = {0};
    const size_t size = contents[PART_STR_OFFSETS].size;
    uint8_t *offsets = size ? arena_copy(&scratch, contents[PART_STR_OFFSETS].bytes, size) : NULL;
    if (offsets &&
        !gather_strings(search, elf_file_section(package, part_names[PART_STR]), offsets, size, &strings))
        return false;
    contents[PART_STR_OFFSETS] = cursor_over(offsets, size);
    contents[PART_STR] = cursor_over(strings.items, strings.count);
    write_copy(search, package, contents);
    return search->fd >= 0;
}

static void make_copy(struct split_search *search)
{
    struct debug_info *info = search->info;
    struct image *image = info->image;
    if (info->package && is_package(info->package, search))
        return;
    const char *folder = debug_entry_string(info, search->skeleton, DW_AT_comp_dir);
    elf_file_free(search_split_file(image, folder, search->name, is_dwo, search));
    if (search->fd >= 0 || info->package)
        return;
    const char *package_name = image_printf(image, "%s.dwp", file_base_name(image->info.path));
    if (package_name)
        info->package =
            image_cache_keep(image->cache, search_split_file(image, NULL, package_name, is_package, search));
}

/* The attribute that libdw takes the name from. */
static unsigned name_attribute(Dwarf_Die *skeleton)
{
    return dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name;
}

static void link_copy(const struct split_search *search, Dwarf_Die *ret)
{
    const struct fd_link link = file_fd_link(search->fd);
    _Static_assert(sizeof link.path <= VIEW_SLACK_BYTES, "the path must fit past the end of a section");
    const size_t size = strlen(link.path) + 1;
    char saved[sizeof link.path];
    char *name = (char *)search->name;
    /* The path may overrun other strings for the moment, but not the skeleton's own entry. */
    if (dwarf_hasform(dwarf_attr(search->skeleton, name_attribute(search->skeleton), &(Dwarf_Attribute){0}),
                      DW_FORM_string) &&
        strlen(name) < size)
        return;
    memcpy(saved, name, size);
    memcpy(name, link.path, size);
    dwarf_cu_info(search->skeleton->cu, NULL, NULL, NULL, ret, NULL, NULL, NULL);
    memcpy(name, saved, size);
}

Dwarf_Die debug_full_unit(struct debug_info *info, Dwarf_Die *unit)
{
    struct split_search search = {.info = info, .skeleton = unit, .fd = -1};
    uint8_t type;
    if (dwarf_cu_info(unit->cu, &search.version, &type, NULL, NULL, &search.id, NULL, &search.offset_bytes) !=
            0 ||
        type != DW_UT_skeleton || !(search.name = debug_entry_string(info, unit, name_attribute(unit))))
        return *unit;
    const Dwarf_Off key = dwarf_dieoffset(unit);
    bool is_new;
    Dwarf_Die *full = table_intern(&info->split_units, &key, sizeof key, sizeof *full, &is_new);
    if (full && is_new) {
        make_copy(&search);
        if (search.fd >= 0) {
            link_copy(&search, full);
            close(search.fd);
        }
    }
    if (full && full->cu)
        return *full;
    if (!TAKE_AND_SET(info->told_split_missing, true))
        image_note(info->image,
                   "%s lacks inlined calls: %s is missing or of another build; use --debuginfo-path",
                   info->image->info.path, search.name);
    return *unit;
}
