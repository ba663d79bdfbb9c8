#include "symbol/debug_entry.h"

#include "module/search.h"

#define MOST_ORIGINS 16
/* An entry but for a very long string in place, or a few items of a range list. */
#define LOOK_AHEAD_BYTES KIB

/* NULL for a split unit, which libdw has whole. */
static struct debug_file *file_of(struct debug_info *info, Dwarf_CU *unit)
{
    const Dwarf *dwarf = dwarf_cu_getdwarf(unit);
    return dwarf == info->main->dwarf ? info->main : dwarf == info->dwz.dwarf ? &info->dwz : NULL;
}

static struct debug_file *dwz_file(struct debug_info *info)
{
    if (!TAKE_AND_SET(info->tried_dwz, true)) {
        debug_file_open(&info->dwz, search_dwz_file(info->image, info->main->elf));
        if (info->dwz.dwarf)
            dwarf_setalt(info->main->dwarf, info->dwz.dwarf);
    }
    return info->dwz.dwarf ? &info->dwz : NULL;
}

uint64_t debug_entry_number(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : 0;
}

static void read_string_offsets(struct debug_file *file, Dwarf_CU *unit)
{
    Dwarf_Die root;
    uint8_t offset_bytes;
    if (!dwarf_cu_die(unit, &root, NULL, NULL, NULL, &offset_bytes, NULL, NULL))
        return;
    const uint64_t header_bytes = offset_bytes == 8 ? 16 : 8;
    section_read_table(file->sections[DEBUG_STR_OFFSETS],
                       debug_entry_number(&root, DW_AT_str_offsets_base) - header_bytes);
}

const char *debug_entry_string(struct debug_info *info, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(entry, name, &attribute))
        return NULL;
    const unsigned form = dwarf_whatform(&attribute);
    struct debug_file *file = file_of(info, attribute.cu);
    if (file && (form == DW_FORM_GNU_strp_alt || form == DW_FORM_strp_sup))
        file = dwz_file(info);
    if (file && (form == DW_FORM_strx || (form >= DW_FORM_strx1 && form <= DW_FORM_strx4)))
        read_string_offsets(file, attribute.cu);
    const char *text = dwarf_formstring(&attribute);
    if (!file || !text)
        return text;
    struct section *section = file->sections[form == DW_FORM_string      ? DEBUG_INFO
                                             : form == DW_FORM_line_strp ? DEBUG_LINE_STR
                                                                         : DEBUG_STR];
    return section ? section_string(section, (uintptr_t)text - (uintptr_t)section->bytes) : NULL;
}

/* Moves to the entry that this one is an instance or the definition of. */
static bool go_to_origin(struct debug_info *info, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(entry, DW_AT_abstract_origin, &attribute) &&
        !dwarf_attr(entry, DW_AT_specification, &attribute))
        return false;
    const unsigned form = dwarf_whatform(&attribute);
    const bool is_in_dwz =
        form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
    struct debug_file *file = file_of(info, attribute.cu);
    if (file && is_in_dwz)
        file = dwz_file(info);
    if (file && (is_in_dwz || form == DW_FORM_ref_addr))
        debug_file_reach(file, UINT64_MAX);
    if (form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8) {
        /* libdw 0.188 looks for these in the wrong file. */
        struct cursor offset = cursor_over(attribute.valp, form == DW_FORM_ref_sup4 ? 4 : 8);
        if (!file || !dwarf_offdie(file->dwarf, cursor_word(&offset, offset.size), entry))
            return false;
    } else if (form == DW_FORM_ref_sig8 || !dwarf_formref_die(&attribute, entry)) {
        return false;
    }
    return !file ||
           section_read_up_to(file->sections[DEBUG_INFO], dwarf_dieoffset(entry), LOOK_AHEAD_BYTES).size;
}

const char *debug_entry_function_name(struct debug_info *info, Dwarf_Die entry)
{
    const char *name = NULL;
    int origin_count = 0;
    do {
        const char *linkage_name = debug_entry_string(info, &entry, DW_AT_linkage_name);
        if (!linkage_name)
            linkage_name = debug_entry_string(info, &entry, DW_AT_MIPS_linkage_name);
        /* A C function's is only an alias, such as glibc's "__GI_read". */
        if (linkage_name && linkage_name[0] == '_' && (linkage_name[1] == 'Z' || linkage_name[1] == 'R'))
            return linkage_name;
        if (!name)
            name = debug_entry_string(info, &entry, DW_AT_name);
    } while (++origin_count < MOST_ORIGINS && go_to_origin(info, &entry));
    return name && name[0] ? name : NULL;
}

void debug_visit_range(struct debug_info *info, struct debug_batch batch, uint64_t start, uint64_t end,
                       debug_visitor *visit, void *context)
{
    if (start < info->lowest_code_addr || end <= batch.queries[0].addr)
        return;
    size_t low = 0;
    for (size_t high = batch.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (batch.queries[middle].addr < start)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < batch.count && batch.queries[low].addr < end && debug_spend(info, 1); low++)
        visit(&batch.queries[low], context);
}

/* Reads the start of the entry's range list. Returns the section in which the rest is still to be read. */
static struct section *start_range_list(struct debug_info *info, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Half version;
    if (!dwarf_attr(entry, DW_AT_ranges, &attribute) ||
        dwarf_cu_info(entry->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return NULL;
    struct section *section = info->main->sections[version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
    /* These have lists that are found through other tables. */
    if (dwarf_whatform(&attribute) == DW_FORM_rnglistx || !file_of(info, entry->cu))
        section_read_all(section);
    else
        section_read_up_to(section, debug_entry_number(entry, DW_AT_ranges), LOOK_AHEAD_BYTES);
    return section;
}

void debug_visit_entry(struct debug_info *info, struct debug_batch batch, Dwarf_Die *entry,
                       debug_visitor *visit, void *context)
{
    struct section *list = start_range_list(info, entry);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0;
         debug_spend(info, 1) && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        debug_visit_range(info, batch, start, end, visit, context);
        section_read_up_to(list, (uint64_t)next, LOOK_AHEAD_BYTES);
    }
}
