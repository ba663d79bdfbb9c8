/* The ranges of addresses that an entry covers, and which queries lie in them. */
#include "symbol/debug_unit.h"

/* A kind and two LEB128 numbers. */
#define MOST_RANGE_BYTES 21

struct visit {
    const struct debug_unit *unit;
    struct debug_batch batch;
    debug_visitor *visit;
    void *context;
};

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

/* False once the steps are used up. */
static bool visit_range(const struct visit *visit, uint64_t start, uint64_t end)
{
    struct debug_info *info = visit->unit->file->owner;
    debug_visit_range(info, visit->batch, start, end, visit->visit, visit->context);
    return debug_spend(info, 4);
}

/* Offsets from the base of discarded code may reach into code that was kept. */
static bool visit_offsets(const struct visit *visit, uint64_t base, uint64_t start, uint64_t end)
{
    const bool is_discarded = base + start < base;
    return visit_range(visit, base + start, is_discarded ? 0 : base + end);
}

/* Before DWARF 5. */
static void visit_ranges(const struct visit *visit, uint64_t offset)
{
    const struct debug_unit *unit = visit->unit;
    struct section *section = (unit->skeleton ? unit->skeleton : unit)->file->sections[DEBUG_RANGES];
    const size_t addr_bytes = unit->format.addr_bytes;
    const uint64_t sets_base = addr_bytes == 8 ? UINT64_MAX : UINT32_MAX;
    for (uint64_t base = unit->base_addr;; offset += 2 * addr_bytes) {
        struct cursor pair = section_read(section, offset, 2 * addr_bytes);
        const uint64_t start = cursor_word(&pair, addr_bytes);
        const uint64_t end = cursor_word(&pair, addr_bytes);
        if (start == sets_base)
            base = end;
        if ((start == 0 && end == 0) || !visit_offsets(visit, base, start, start == sets_base ? start : end))
            return;
    }
}

static uint64_t read_address(const struct debug_unit *unit, struct cursor *cursor, bool is_index)
{
    return debug_address(unit,
                         debug_read_value(cursor, is_index ? DW_FORM_addrx : DW_FORM_addr, unit->format));
}

/* False at the end of the list. */
static bool visit_list_entry(const struct visit *visit, struct cursor *entry, uint64_t *base)
{
    const uint8_t kind = cursor_u8(entry);
    const bool is_index = kind <= DW_RLE_startx_length;
    if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
        return false;
    const uint64_t start =
        kind == DW_RLE_offset_pair ? cursor_uleb(entry) : read_address(visit->unit, entry, is_index);
    switch (kind) {
    case DW_RLE_offset_pair:
        return visit_offsets(visit, *base, start, cursor_uleb(entry));
    case DW_RLE_startx_endx:
    case DW_RLE_start_end:
        return visit_range(visit, start, read_address(visit->unit, entry, is_index));
    case DW_RLE_startx_length:
    case DW_RLE_start_length:
        return visit_range(visit, start, start + cursor_uleb(entry));
    default:
        /* A base that the linker zeroed is that of discarded code. */
        *base = start ? start : UINT64_MAX;
        return visit_range(visit, 0, 0);
    }
}

static void visit_list(const struct visit *visit, struct debug_value value)
{
    const struct debug_unit *unit = visit->unit;
    struct section *section = unit->file->sections[DEBUG_RNGLISTS];
    uint64_t offset = unit->ranges_base + value.number;
    if (value.form == DW_FORM_rnglistx)
        offset = unit->rnglists_base +
                 debug_table_entry(section, unit->rnglists_base, value.number, unit->format.offset_bytes);
    for (uint64_t base = unit->base_addr;;) {
        struct cursor entry = section_read_up_to(section, offset, MOST_RANGE_BYTES);
        if (!visit_list_entry(visit, &entry, &base) || !cursor_ok(&entry))
            return;
        offset += entry.position;
    }
}

void debug_visit_entry(const struct debug_unit *unit, const struct debug_entry *entry,
                       struct debug_batch batch, debug_visitor *visitor, void *context)
{
    const struct visit visit = {.unit = unit, .batch = batch, .visit = visitor, .context = context};
    const struct debug_value ranges = entry->fields[FIELD_RANGES], high = entry->fields[FIELD_HIGH_PC];
    if (ranges.form && unit->format.version >= 5) {
        visit_list(&visit, ranges);
    } else if (ranges.form) {
        visit_ranges(&visit, unit->ranges_base + ranges.number);
    } else if (high.form) {
        const uint64_t start = debug_address(unit, entry->fields[FIELD_LOW_PC]);
        visit_range(&visit, start, debug_is_address(high) ? debug_address(unit, high) : start + high.number);
    }
}
