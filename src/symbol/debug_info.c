/* Sorts a batch's queries by unit, and puts together what each unit says. */
#include "symbol/debug_unit.h"

#define MOST_INLINED_CALLS 1000
#define LEAST_STEPS 20000000
#define STEPS_PER_BYTE 8
#define STEPS_PER_QUERY 2000

struct debug_info *debug_info_open(struct image *image, struct arena *arena)
{
    struct elf_file *elf = image_dwarf_file(image);
    struct debug_info *info = elf ? malloc(sizeof *info) : NULL;
    if (!info)
        return NULL;
    *info = (struct debug_info){.image = image, .arena = arena, .lowest_code_addr = elf_file_code_start(elf)};
    info->main = debug_file_of(info, elf, "");
    if (info->main)
        return info;
    debug_info_free(info);
    return NULL;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    debug_release_units(info);
    table_free(&info->names);
    free(info);
}

static int compare_queries(const void *left, const void *right)
{
    const struct debug_query *a = left, *b = right;
    if (a->has_unit != b->has_unit)
        return a->has_unit ? 1 : -1;
    return a->unit_offset != b->unit_offset ? compare_u64(a->unit_offset, b->unit_offset)
                                            : compare_u64(a->addr, b->addr);
}

/* Those without a unit come first. Returns them. */
static struct debug_batch sort_queries(struct debug_query *queries, size_t count)
{
    qsort(queries, count, sizeof *queries, compare_queries);
    struct debug_batch unplaced = {.queries = queries};
    while (unplaced.count < count && !queries[unplaced.count].has_unit)
        unplaced.count++;
    return unplaced;
}

static void place_in_unit(struct debug_query *query, void *unit_offset)
{
    if (!TAKE_AND_SET(query->has_unit, true))
        query->unit_offset = *(const uint64_t *)unit_offset;
}

/* The next set of .debug_aranges: its pairs of address and size. */
static struct cursor next_set(struct cursor *sets, uint64_t *unit_offset, size_t *addr_bytes)
{
    struct debug_format format;
    const size_t start = sets->position;
    const uint64_t length = debug_read_length(sets, &format);
    const size_t length_bytes = sets->position - start;
    struct cursor set = cursor_slice(sets, length);
    cursor_u16(&set); /* the version */
    *unit_offset = cursor_word(&set, format.offset_bytes);
    *addr_bytes = cursor_u8(&set) == 4 ? 4 : 8;
    cursor_seek(&set, align_up(length_bytes + set.position + 1, 2 * *addr_bytes) - length_bytes);
    return set;
}

static void place_by_address_table(struct debug_info *info, struct debug_batch batch)
{
    for (struct cursor sets = section_read_all(info->main->sections[DEBUG_ARANGES]); cursor_left(&sets);) {
        uint64_t unit_offset;
        size_t addr_bytes;
        for (struct cursor set = next_set(&sets, &unit_offset, &addr_bytes); cursor_left(&set);) {
            const uint64_t start = cursor_word(&set, addr_bytes);
            debug_visit_range(info, batch, start, start + cursor_word(&set, addr_bytes), place_in_unit,
                              &unit_offset);
        }
    }
}

static int compare_offsets(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

typedef VECTOR(uint64_t) offset_vector;

/* The units that .debug_aranges accounts for, in order. */
static void list_units(struct debug_info *info, offset_vector *ret)
{
    for (struct cursor sets = section_read_all(info->main->sections[DEBUG_ARANGES]); cursor_left(&sets);) {
        uint64_t unit_offset;
        size_t addr_bytes;
        next_set(&sets, &unit_offset, &addr_bytes);
        if (!VECTOR_PUSH(ret, unit_offset))
            break;
    }
    VECTOR_SORT(ret, compare_offsets);
}

/* clang, Go and others write no .debug_aranges, so each of their units has to be asked. */
static void place_by_unit_entries(struct debug_info *info, struct debug_batch batch)
{
    CLEANUP(vector_free) offset_vector listed = {0};
    list_units(info, &listed);
    size_t next_listed = 0;
    uint64_t offset = 0;
    for (uint64_t end; debug_spend(info, 16) && (end = debug_unit_end(info->main, offset)); offset = end) {
        while (next_listed < listed.count && listed.items[next_listed] < offset)
            next_listed++;
        if (next_listed < listed.count && listed.items[next_listed] == offset)
            continue;
        const struct debug_unit *unit = debug_unit_at(info->main, offset, 0);
        if (unit)
            debug_visit_entry(unit, &unit->root, batch, place_in_unit, &offset);
    }
    info->is_damaged |= offset == 0;
}

/* Where the last unit with a query ends at the latest. */
static uint64_t info_bytes_needed(struct debug_info *info, const struct debug_query *last)
{
    CLEANUP(vector_free) offset_vector listed = {0};
    list_units(info, &listed);
    VECTOR_FOR_EACH (offset, &listed)
        if (*offset > last->unit_offset)
            return *offset;
    return UINT64_MAX;
}

void debug_info_plan(struct debug_info *info, struct debug_query *queries, size_t count,
                     debug_need_vector *needs)
{
    struct section *const *sections = info->main->sections;
    info->steps_left = LEAST_STEPS + STEPS_PER_QUERY * count;
    /* By what is stored, so that a small file cannot inflate its allowance. Real ones shrink less than
     * 8-fold. */
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        if (sections[i])
            info->steps_left += STEPS_PER_BYTE * MIN(sections[i]->size, 8 * sections[i]->stored_size);
    place_by_address_table(info, sort_queries(queries, count));
    const bool is_placed = sort_queries(queries, count).count == 0;
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        if (!section_is_compressed(sections[i]) || sections[i]->inflated_size)
            continue;
        const uint64_t size =
            i == DEBUG_INFO && is_placed ? info_bytes_needed(info, &queries[count - 1]) : UINT64_MAX;
        (void)VECTOR_PUSH(needs,
                          (struct debug_need){.section = sections[i], .size = MIN(size, sections[i]->size)});
    }
}

static void set_place(struct source_call *call, struct debug_lines *lines, uint64_t file_index, uint32_t line,
                      uint32_t column)
{
    /* Line 0 marks code that the compiler could tie to no line. */
    call->file = line ? debug_file_path(lines, file_index) : NULL;
    if (call->file) {
        call->line = line;
        call->column = column;
    }
}

static void write_calls(struct debug_info *info, struct debug_lines *lines, struct debug_query *query)
{
    size_t count = 1;
    for (const struct debug_scope *scope = query->scope; scope && scope->caller; scope = scope->caller)
        if (++count > MOST_INLINED_CALLS)
            return;
    query->calls = ARENA_ARRAY(info->arena, struct source_call, count);
    if (!query->calls)
        return;
    query->call_count = count;
    set_place(&query->calls[0], lines, query->file_index, query->line, query->column);
    struct source_call *call = query->calls;
    for (const struct debug_scope *scope = query->scope; scope; scope = scope->caller, call++) {
        if (scope->caller || query->wants_name)
            call->raw_name = debug_scope_name(scope);
        if (scope->caller)
            set_place(call + 1, lines, scope->call_file, scope->call_line, scope->call_column);
    }
}

static void answer_in_unit(struct debug_info *info, struct debug_batch batch)
{
    struct debug_unit *unit = debug_unit_at(info->main, batch.queries[0].unit_offset, 0);
    if (!unit)
        return;
    CLEANUP(debug_lines_free) struct debug_lines lines;
    debug_find_lines(unit, batch, &lines);
    struct debug_unit *full = debug_full_unit(unit);
    if (full != unit)
        info->steps_left += STEPS_PER_BYTE * MIN(full->end - full->offset, 8 * full->file->elf->blob.size);
    debug_find_scopes(full, batch);
    for (size_t i = 0; i < batch.count; i++)
        write_calls(info, &lines, &batch.queries[i]);
}

void debug_info_answer(struct debug_info *info, struct debug_query *queries, size_t count)
{
    const struct debug_batch unplaced = sort_queries(queries, count);
    if (unplaced.count)
        place_by_unit_entries(info, unplaced);
    for (size_t first = sort_queries(queries, count).count, end; first < count; first = end) {
        for (end = first + 1; end < count && queries[end].unit_offset == queries[first].unit_offset;)
            end++;
        answer_in_unit(info, (struct debug_batch){.queries = queries + first, .count = end - first});
    }
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        info->is_damaged |= info->main->sections[i] && info->main->sections[i]->encoding == SECTION_DAMAGED;
    const struct module_info *module = &info->image->info;
    if (info->is_damaged && !TAKE_AND_SET(info->told_damage, true))
        image_note(info->image, "the DWARF in %s is damaged, so lines and inlined calls may be missing",
                   module->debug_path ? module->debug_path : module->path);
}
