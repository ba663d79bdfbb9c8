/* Units of .debug_info, their abbreviations and their entries. */
#include "symbol/debug_unit.h"

#include <stdio.h>

#include "module/search.h"

#define MOST_ATTRIBUTES 256
#define MOST_ABBREVIATION_BYTES 2048
#define MOST_UNIT_HEADER_BYTES 40
#define MOST_ENTRY_BYTES MIB

struct debug_attribute {
    uint32_t form;
    enum debug_field field;
    int64_t constant; /* for DW_FORM_implicit_const */
};

/* A table that is parsed only as far as the codes that were asked for. */
struct debug_abbreviations {
    VECTOR(struct debug_abbreviation) parsed;
    uint64_t next_offset;
    bool is_ended;
};

struct place_key {
    const struct debug_file *file;
    uint64_t offset;
    uint64_t format;
};

struct debug_file *debug_file_of(struct debug_info *info, struct elf_file *elf, const char *ending)
{
    static const char *const names[DEBUG_SECTION_COUNT] = {
        [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",           [DEBUG_STR] = "str",
        [DEBUG_LINE] = "line",         [DEBUG_LINE_STR] = "line_str",       [DEBUG_RANGES] = "ranges",
        [DEBUG_RNGLISTS] = "rnglists", [DEBUG_STR_OFFSETS] = "str_offsets", [DEBUG_ADDR] = "addr",
        [DEBUG_ARANGES] = "aranges",
    };

    const size_t key = table_count(&info->files);
    struct debug_file *file = elf ? table_intern(&info->files, &key, sizeof key, sizeof *file, NULL) : NULL;
    if (!file)
        return NULL;
    file->owner = info;
    file->elf = elf;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, ".debug_%s%s", names[i], ending);
        file->sections[i] = elf_file_section(elf, name);
    }
    return file;
}

struct debug_file *debug_dwz_file(struct debug_info *info)
{
    if (!TAKE_AND_SET(info->tried_dwz, true))
        info->dwz = debug_file_of(info, search_dwz_file(info->image, info->main->elf), "");
    return info->dwz;
}

void debug_release_units(struct debug_info *info)
{
    TABLE_FOR_EACH (struct debug_abbreviations, abbreviations, &info->abbreviations)
        vector_free(&abbreviations->parsed);
    TABLE_FOR_EACH (struct debug_file, file, &info->files)
        vector_free(&file->unit_ends);
    table_free(&info->abbreviations);
    table_free(&info->units);
    table_free(&info->files);
}

static enum debug_field field_of(uint64_t attribute)
{
    static const struct {
        uint16_t attribute;
        uint16_t field;
    } fields[] = {
        {DW_AT_name, FIELD_NAME},
        {DW_AT_linkage_name, FIELD_LINKAGE_NAME},
        {DW_AT_MIPS_linkage_name, FIELD_LINKAGE_NAME},
        {DW_AT_abstract_origin, FIELD_ORIGIN},
        {DW_AT_specification, FIELD_ORIGIN},
        {DW_AT_low_pc, FIELD_LOW_PC},
        {DW_AT_high_pc, FIELD_HIGH_PC},
        {DW_AT_ranges, FIELD_RANGES},
        {DW_AT_call_file, FIELD_CALL_FILE},
        {DW_AT_call_line, FIELD_CALL_LINE},
        {DW_AT_call_column, FIELD_CALL_COLUMN},
        {DW_AT_stmt_list, FIELD_LINE_TABLE},
        {DW_AT_comp_dir, FIELD_FOLDER},
        {DW_AT_dwo_name, FIELD_SPLIT_NAME},
        {DW_AT_GNU_dwo_name, FIELD_SPLIT_NAME},
        {DW_AT_GNU_dwo_id, FIELD_SPLIT_ID},
        {DW_AT_addr_base, FIELD_ADDR_BASE},
        {DW_AT_GNU_addr_base, FIELD_ADDR_BASE},
        {DW_AT_str_offsets_base, FIELD_STRINGS_BASE},
        {DW_AT_rnglists_base, FIELD_RNGLISTS_BASE},
        {DW_AT_GNU_ranges_base, FIELD_SPLIT_RANGES_BASE},
    };
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        if (fields[i].attribute == attribute)
            return fields[i].field;
    return FIELD_IGNORED;
}

static bool parse_abbreviation(struct debug_unit *unit)
{
    struct debug_abbreviations *table = unit->abbreviations;
    struct cursor cursor =
        section_read_up_to(unit->file->sections[DEBUG_ABBREV], table->next_offset, MOST_ABBREVIATION_BYTES);
    struct debug_abbreviation abbreviation = {.code = cursor_uleb(&cursor), .has_fixed_size = true};
    if (abbreviation.code == 0)
        return false;
    abbreviation.tag = (uint32_t)cursor_uleb(&cursor);
    abbreviation.has_children = cursor_u8(&cursor);
    struct debug_attribute attributes[MOST_ATTRIBUTES];
    for (;;) {
        struct debug_attribute attribute = {.field = field_of(cursor_uleb(&cursor))};
        attribute.form = (uint32_t)cursor_uleb(&cursor);
        if (attribute.form == 0)
            break;
        if (abbreviation.attribute_count == MOST_ATTRIBUTES)
            return false;
        if (attribute.form == DW_FORM_implicit_const)
            attribute.constant = cursor_sleb(&cursor);
        const int size = debug_form_bytes(attribute.form, unit->format);
        abbreviation.has_fixed_size &= size >= 0;
        abbreviation.fixed_bytes += (uint32_t)size;
        abbreviation.has_code |= attribute.field == FIELD_HIGH_PC || attribute.field == FIELD_RANGES;
        attributes[abbreviation.attribute_count++] = attribute;
    }
    table->next_offset += cursor.position;
    struct debug_info *info = unit->file->owner;
    abbreviation.attributes =
        arena_copy(&info->abbreviations.arena, attributes, abbreviation.attribute_count * sizeof *attributes);
    return cursor_ok(&cursor) && (abbreviation.attributes || abbreviation.attribute_count == 0) &&
           debug_spend(info, 8 * cursor.position) && VECTOR_PUSH(&table->parsed, abbreviation);
}

static const struct debug_abbreviation *search_abbreviations(struct debug_unit *unit, uint64_t code)
{
    struct debug_abbreviations *table = unit->abbreviations;
    const size_t count = table->parsed.count;
    const bool is_ahead = count && code > count && table->parsed.items[count - 1].code == count;
    for (size_t i = is_ahead ? count : 0; debug_spend(unit->file->owner, 1); i++) {
        if (i == table->parsed.count && (table->is_ended || !parse_abbreviation(unit)))
            break;
        if (table->parsed.items[i].code == code)
            return &table->parsed.items[i];
    }
    table->is_ended = true;
    return NULL;
}

const struct debug_abbreviation *debug_read_code(struct debug_unit *unit, struct cursor *cursor)
{
    const uint64_t code = cursor_uleb(cursor);
    if (code == 0)
        return NULL;
    /* Compilers number them from 1. */
    const struct debug_abbreviations *table = unit->abbreviations;
    if (code <= table->parsed.count && table->parsed.items[code - 1].code == code)
        return &table->parsed.items[code - 1];
    const struct debug_abbreviation *abbreviation = search_abbreviations(unit, code);
    if (!abbreviation)
        cursor_fail(cursor);
    return abbreviation;
}

void debug_read_fields(const struct debug_unit *unit, const struct debug_abbreviation *abbreviation,
                       struct cursor *cursor, struct debug_entry *ret)
{
    *ret = (struct debug_entry){0};
    for (size_t i = 0; i < abbreviation->attribute_count; i++) {
        const struct debug_attribute *attribute = &abbreviation->attributes[i];
        struct debug_value *value = &ret->fields[attribute->field];
        *value = debug_read_value(cursor, attribute->form, unit->format);
        if (attribute->form == DW_FORM_implicit_const)
            value->number = (uint64_t)attribute->constant;
    }
}

void debug_skip_fields(const struct debug_unit *unit, const struct debug_abbreviation *abbreviation,
                       struct cursor *cursor)
{
    if (abbreviation->has_fixed_size)
        cursor_take(cursor, abbreviation->fixed_bytes);
    else
        for (size_t i = 0; i < abbreviation->attribute_count; i++)
            debug_read_value(cursor, abbreviation->attributes[i].form, unit->format);
}

bool debug_entry_at(struct debug_unit *unit, uint64_t offset, struct debug_entry *ret)
{
    if (offset < unit->entries_offset || offset >= unit->end)
        return false;
    /* Only a string in place makes an entry long. */
    for (uint64_t window = 512; window <= MOST_ENTRY_BYTES; window *= 8) {
        struct cursor cursor =
            section_read(unit->file->sections[DEBUG_INFO], offset, MIN(window, unit->end - offset));
        const struct debug_abbreviation *abbreviation = debug_read_code(unit, &cursor);
        if (!abbreviation)
            break;
        debug_read_fields(unit, abbreviation, &cursor, ret);
        if (cursor_ok(&cursor))
            return true;
    }
    return false;
}

uint64_t debug_unit_end(struct debug_file *file, uint64_t offset)
{
    uint8_t buffer[12];
    struct cursor header = section_peek(file->sections[DEBUG_INFO], offset, buffer, sizeof buffer);
    struct debug_format format;
    const uint64_t length = debug_read_length(&header, &format);
    const bool is_whole = length && range_contains(0, section_size(file->sections[DEBUG_INFO]),
                                                   offset + header.position, length);
    return is_whole ? offset + header.position + length : 0;
}

static bool read_unit_header(struct debug_unit *unit, uint64_t abbreviations_base)
{
    struct debug_format *format = &unit->format;
    struct cursor header =
        section_read_up_to(unit->file->sections[DEBUG_INFO], unit->offset, MOST_UNIT_HEADER_BYTES);
    debug_read_length(&header, format);
    format->version = cursor_u16(&header);
    unit->type = format->version >= 5 ? cursor_u8(&header) : DW_UT_compile;
    if (format->version >= 5)
        format->addr_bytes = cursor_u8(&header);
    struct place_key key = {unit->file, abbreviations_base + cursor_word(&header, format->offset_bytes)};
    if (format->version < 5)
        format->addr_bytes = cursor_u8(&header);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&header);
    if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        cursor_take(&header, 8 + format->offset_bytes);
    unit->entries_offset = unit->offset + header.position;
    if (!cursor_ok(&header) || format->version < 2 || format->version > 5 ||
        (format->addr_bytes != 4 && format->addr_bytes != 8))
        return false;

    memcpy(&key.format, format, sizeof *format);
    bool is_new;
    unit->abbreviations = table_intern(&unit->file->owner->abbreviations, &key, sizeof key,
                                       sizeof *unit->abbreviations, &is_new);
    if (unit->abbreviations && is_new)
        unit->abbreviations->next_offset = key.offset;
    return unit->abbreviations;
}

static bool read_unit(struct debug_unit *unit, uint64_t abbreviations_base)
{
    unit->end = debug_unit_end(unit->file, unit->offset);
    if (!unit->end || !read_unit_header(unit, abbreviations_base) ||
        !debug_entry_at(unit, unit->entries_offset, &unit->root))
        return false;
    const struct debug_value *fields = unit->root.fields;
    if (fields[FIELD_SPLIT_ID].form)
        unit->split_id = fields[FIELD_SPLIT_ID].number;
    unit->addr_base = fields[FIELD_ADDR_BASE].number;
    unit->strings_base = fields[FIELD_STRINGS_BASE].number;
    unit->rnglists_base = fields[FIELD_RNGLISTS_BASE].number;
    unit->base_addr = debug_address(unit, fields[FIELD_LOW_PC]);
    return true;
}

struct debug_unit *debug_unit_at(struct debug_file *file, uint64_t offset, uint64_t abbreviations_base)
{
    struct debug_info *info = file->owner;
    const struct place_key key = {.file = file, .offset = offset};
    bool is_new;
    struct debug_unit *unit = table_intern(&info->units, &key, sizeof key, sizeof *unit, &is_new);
    if (unit && is_new) {
        *unit = (struct debug_unit){.file = file, .offset = offset};
        if (!debug_spend(info, 256) || !read_unit(unit, abbreviations_base)) {
            unit->file = NULL;
            info->is_damaged = true;
        }
    }
    return unit && unit->file ? unit : NULL;
}

struct debug_unit *debug_unit_around(struct debug_file *file, uint64_t offset)
{
    for (uint64_t end = file->unit_ends.count ? file->unit_ends.items[file->unit_ends.count - 1] : 0;
         end <= offset;) {
        end = debug_unit_end(file, end);
        if (!end || !debug_spend(file->owner, 16) || !VECTOR_PUSH(&file->unit_ends, end))
            return NULL;
    }
    size_t low = 0;
    for (size_t high = file->unit_ends.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (file->unit_ends.items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return debug_unit_at(file, low ? file->unit_ends.items[low - 1] : 0, 0);
}
