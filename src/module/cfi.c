#include "module/cfi.h"

#include <dwarf.h>

#define SEARCH_HEADER_BYTES 12
#define SEARCH_ENTRY_BYTES 8

/* Takes a search table in the encodings that all linkers use. */
static void use_search_table(struct cfi *cfi, struct section *table)
{
    struct cursor header = section_read_all(table);
    const uint8_t version = cursor_u8(&header);
    const uint8_t pointer_encoding = cursor_u8(&header);
    const uint8_t count_encoding = cursor_u8(&header);
    const uint8_t entry_encoding = cursor_u8(&header);
    cursor_u32(&header);
    const uint64_t count = cursor_u32(&header);
    if (version != 1 || pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        count_encoding != DW_EH_PE_udata4 || entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        SEARCH_HEADER_BYTES + count * SEARCH_ENTRY_BYTES > table->size)
        return;
    cfi->table = table;
    cfi->entry_count = count;
}

void cfi_open(struct cfi *cfi, const struct elf_file *file)
{
    struct section *table = elf_file_section(file, ".eh_frame_hdr");
    cfi->frames = elf_file_section(file, ".eh_frame");
    /* libdw looks for the search table only among the sections before the frames. */
    cfi->view = cfi->frames ? view_new(file, (struct section *[]){table, cfi->frames}, 2) : NULL;
    if (!cfi->view)
        return;
    use_search_table(cfi, table);
    if (!cfi->table)
        section_read_all(cfi->frames);
    Dwarf_Addr bias;
    cfi->rules = dwfl_module_eh_cfi(view_module(cfi->view), &bias);
}

void cfi_close(struct cfi *cfi)
{
    view_free(cfi->view);
    *cfi = (struct cfi){0};
}

/* Field 0 is where the function starts, and field 1 where its FDE is. */
static uint64_t entry_field(const struct cfi *cfi, size_t index, size_t field)
{
    struct cursor entry =
        section_read(cfi->table, SEARCH_HEADER_BYTES + index * SEARCH_ENTRY_BYTES + 4 * field, 4);
    return cfi->table->addr + (int32_t)cursor_u32(&entry);
}

/* How many functions start at or below addr. */
static size_t count_entries_up_to(const struct cfi *cfi, uint64_t addr)
{
    size_t low = 0;
    for (size_t high = cfi->entry_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (entry_field(cfi, middle, 0) <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Reads the FDE that libdw will find for addr, and its CIE. */
static bool read_function(struct cfi *cfi, uint64_t addr)
{
    const size_t count = count_entries_up_to(cfi, addr);
    if (count == 0)
        return false;
    const uint64_t offset = entry_field(cfi, count - 1, 1) - cfi->frames->addr;
    struct cursor fde = section_read_table(cfi->frames, offset);
    const uint64_t cie_offset = offset + 4 - cursor_u32(&fde);
    return cursor_ok(&fde) && section_read_table(cfi->frames, cie_offset).size;
}

Dwarf_Frame *cfi_frame(struct cfi *cfi, uint64_t addr)
{
    Dwarf_Frame *frame;
    if (!cfi->rules || (cfi->table && !read_function(cfi, addr)))
        return NULL;
    return dwarf_cfi_addrframe(cfi->rules, addr, &frame) == 0 ? frame : NULL;
}

uint64_t cfi_last_start(const struct cfi *cfi, uint64_t addr)
{
    const size_t count = count_entries_up_to(cfi, addr);
    return count ? entry_field(cfi, count - 1, 0) : 0;
}
