/* The forms that DWARF values are stored in, and what they refer to. */
#include "symbol/debug_unit.h"

uint64_t debug_read_length(struct cursor *cursor, struct debug_format *format)
{
    const uint32_t length = cursor_u32(cursor);
    format->offset_bytes = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? cursor_u64(cursor) : length;
}

int debug_form_bytes(uint32_t form, struct debug_format format)
{
    /* One more than the size, so that 0 can stand for the other forms. */
    static const uint8_t sizes[] = {
        [DW_FORM_flag_present] = 1, [DW_FORM_implicit_const] = 1, [DW_FORM_data1] = 2,   [DW_FORM_flag] = 2,
        [DW_FORM_ref1] = 2,         [DW_FORM_strx1] = 2,          [DW_FORM_addrx1] = 2,  [DW_FORM_data2] = 3,
        [DW_FORM_ref2] = 3,         [DW_FORM_strx2] = 3,          [DW_FORM_addrx2] = 3,  [DW_FORM_strx3] = 4,
        [DW_FORM_addrx3] = 4,       [DW_FORM_data4] = 5,          [DW_FORM_ref4] = 5,    [DW_FORM_strx4] = 5,
        [DW_FORM_addrx4] = 5,       [DW_FORM_ref_sup4] = 5,       [DW_FORM_data8] = 9,   [DW_FORM_ref8] = 9,
        [DW_FORM_ref_sig8] = 9,     [DW_FORM_ref_sup8] = 9,       [DW_FORM_data16] = 17,
    };
    switch (form) {
    case DW_FORM_addr:
        return format.addr_bytes;
    case DW_FORM_ref_addr:
        return format.version == 2 ? format.addr_bytes : format.offset_bytes;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return format.offset_bytes;
    default:
        return form < ARRAY_COUNT(sizes) ? sizes[form] - 1 : -1;
    }
}

struct debug_value debug_read_value(struct cursor *cursor, uint32_t form, struct debug_format format)
{
    struct debug_value value = {.form = form == DW_FORM_indirect ? (uint32_t)cursor_uleb(cursor) : form};
    const int size = debug_form_bytes(value.form, format);
    if (size >= 0) {
        value.number = cursor_word(cursor, (size_t)size);
        return value;
    }
    switch (value.form) {
    case DW_FORM_string:
        value.string = cursor_string(cursor);
        break;
    case DW_FORM_sdata:
        value.number = (uint64_t)cursor_sleb(cursor);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        value.number = cursor_uleb(cursor);
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_take(cursor, cursor_uleb(cursor));
        break;
    case DW_FORM_block1:
        cursor_take(cursor, cursor_u8(cursor));
        break;
    case DW_FORM_block2:
        cursor_take(cursor, cursor_u16(cursor));
        break;
    case DW_FORM_block4:
        cursor_take(cursor, cursor_u32(cursor));
        break;
    default:
        cursor_fail(cursor);
    }
    return value;
}

uint64_t debug_table_entry(struct section *section, uint64_t base, uint64_t index, size_t entry_bytes)
{
    struct cursor entry = section_read(section, base + index * entry_bytes, entry_bytes);
    return cursor_word(&entry, entry_bytes);
}

const char *debug_string(const struct debug_unit *unit, struct debug_value value)
{
    struct section *const *sections = unit->file->sections;
    switch (value.form) {
    case DW_FORM_string:
        return value.string;
    case DW_FORM_strp:
        return section_string(sections[DEBUG_STR], value.number);
    case DW_FORM_line_strp:
        return section_string(sections[DEBUG_LINE_STR], value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt: {
        const struct debug_file *dwz = debug_dwz_file(unit->file->owner);
        return dwz ? section_string(dwz->sections[DEBUG_STR], value.number) : NULL;
    }
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return section_string(sections[DEBUG_STR],
                              debug_table_entry(sections[DEBUG_STR_OFFSETS], unit->strings_base, value.number,
                                                unit->format.offset_bytes));
    default:
        return NULL;
    }
}

bool debug_is_address(struct debug_value value)
{
    return value.form == DW_FORM_addr || value.form == DW_FORM_addrx ||
           value.form == DW_FORM_GNU_addr_index ||
           (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

uint64_t debug_address(const struct debug_unit *unit, struct debug_value value)
{
    if (value.form == DW_FORM_addr || !debug_is_address(value))
        return value.number;
    /* Addresses need relocation, so a split unit leaves them with its skeleton. */
    const struct debug_unit *owner = unit->skeleton ? unit->skeleton : unit;
    return debug_table_entry(owner->file->sections[DEBUG_ADDR], owner->addr_base, value.number,
                             owner->format.addr_bytes);
}

struct debug_unit *debug_reference(struct debug_unit *unit, struct debug_value value, uint64_t *offset)
{
    *offset = value.number;
    switch (value.form) {
    case DW_FORM_ref1 ... DW_FORM_ref_udata:
        *offset += unit->offset;
        return unit;
    case DW_FORM_ref_addr:
        return *offset >= unit->offset && *offset < unit->end ? unit : debug_unit_around(unit->file, *offset);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt: {
        struct debug_file *dwz = debug_dwz_file(unit->file->owner);
        return dwz ? debug_unit_around(dwz, *offset) : NULL;
    }
    default:
        return NULL;
    }
}
