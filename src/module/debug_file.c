#include "module/debug_file.h"

#include "base/number.h"

#define LEAST_STORED_UNIT_BYTES 8
/* A unit's header, and all of its first entry but a very long string in place. */
#define UNIT_START_BYTES KIB

void debug_file_open(struct debug_file *file, struct elf_file *elf)
{
    static const char *const names[DEBUG_SECTION_COUNT] = {
        [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
        [DEBUG_STR] = ".debug_str",           [DEBUG_LINE] = ".debug_line",
        [DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_RANGES] = ".debug_ranges",
        [DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
        [DEBUG_ADDR] = ".debug_addr",         [DEBUG_ARANGES] = ".debug_aranges",
        [DEBUG_FRAME] = ".debug_frame",
    };
    *file = (struct debug_file){.elf = elf};
    if (!elf)
        return;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        file->sections[i] = elf_file_section(elf, names[i]);
    file->view = view_new(elf, file->sections, DEBUG_SECTION_COUNT);
    Dwarf_Addr bias;
    file->dwarf = dwfl_module_getdwarf(view_module(file->view), &bias);
}

void debug_file_close(struct debug_file *file)
{
    view_free(file->view);
    *file = (struct debug_file){0};
}

Dwarf_Frame *debug_file_frame(struct debug_file *file, uint64_t addr)
{
    Dwarf_Addr bias;
    Dwarf_Frame *frame;
    if (!file->dwarf || section_read_all(file->sections[DEBUG_FRAME]).size == 0)
        return NULL;
    return dwarf_cfi_addrframe(dwfl_module_dwarf_cfi(view_module(file->view), &bias), addr, &frame) == 0
               ? frame
               : NULL;
}

bool debug_file_unit_bounds(struct debug_file *file, uint64_t offset, Dwarf_Off *root, Dwarf_Off *end)
{
    size_t header_bytes;
    if (section_read_up_to(file->sections[DEBUG_INFO], offset, UNIT_START_BYTES).size == 0 ||
        dwarf_next_unit(file->dwarf, offset, end, &header_bytes, NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return false;
    *root = offset + header_bytes;
    return *end > *root && *end <= file->sections[DEBUG_INFO]->size;
}

void debug_file_reach(struct debug_file *file, uint64_t offset)
{
    if (file->next_unit == 0) {
        section_read_all(file->sections[DEBUG_ABBREV]);
        section_read_all(file->sections[DEBUG_LINE_STR]);
        section_read_all(file->sections[DEBUG_ADDR]);
    }
    for (Dwarf_Off root, end; file->next_unit <= offset && file->next_unit != UINT64_MAX;) {
        if (debug_file_unit_bounds(file, file->next_unit, &root, &end) &&
            ++file->unit_count <= file->sections[DEBUG_INFO]->stored_size / LEAST_STORED_UNIT_BYTES) {
            file->next_unit = end;
            continue;
        }
        /* libdw keeps a kilobyte for each unit, so it must stop where we do: at a header of zeros. */
        struct section *info = file->sections[DEBUG_INFO];
        const struct cursor header = section_read_up_to(info, file->next_unit, 12);
        if (header.size)
            memset(info->bytes + file->next_unit, 0, header.size);
        file->next_unit = UINT64_MAX;
    }
}
