/* Sorts a batch's queries by unit, and puts together what each unit says. */
#include "symbol/debug_scope.h"
#include "symbol/debug_split.h"

#define MOST_LINE_PROGRAM_BYTES (64 * MIB)
/* A later batch that needs more must inflate all again, and like code has its units side by side. */
#define SPARE_INFO_BYTES (64 * KIB)
#define LEAST_STEPS 5000000
#define STEPS_PER_BYTE 2
#define STEPS_PER_QUERY 2000

struct debug_info *debug_info_open(struct image *image, struct arena *arena)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info)
        return NULL;
    info->image = image;
    info->arena = arena;
    info->main = image_dwarf(image);
    info->lowest_code_addr = elf_file_code_start(info->main->elf);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    if (info->dwz.dwarf)
        dwarf_setalt(info->main->dwarf, NULL);
    struct elf_file *dwz = info->dwz.elf;
    debug_file_close(&info->dwz);
    elf_file_free(dwz);
    elf_file_free(info->package);
    table_free(&info->split_units);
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

/* The next set of .debug_aranges: its pairs of address and size. dwarf_getaranges would serve, but it visits
 * every unit, and so needs all of .debug_info before it tells which part of that we need. */
static struct cursor next_set(struct cursor *sets, uint64_t *unit_offset, size_t *addr_bytes)
{
    size_t offset_bytes;
    struct cursor set = section_next_table(sets, &offset_bytes);
    const size_t length_bytes = offset_bytes == 8 ? 12 : 4;
    cursor_u16(&set); /* the version */
    *unit_offset = cursor_word(&set, offset_bytes);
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
    debug_file_reach(info->main, UINT64_MAX);
    for (Dwarf_Off root, end; debug_file_unit_bounds(info->main, offset, &root, &end); offset = end) {
        while (next_listed < listed.count && listed.items[next_listed] < offset)
            next_listed++;
        Dwarf_Die unit;
        if ((next_listed == listed.count || listed.items[next_listed] != offset) &&
            dwarf_offdie(info->main->dwarf, root, &unit))
            debug_visit_entry(info, batch, &unit, place_in_unit, &offset);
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
            return *offset + SPARE_INFO_BYTES;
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
        if (!section_is_compressed(sections[i]) || i == DEBUG_FRAME)
            continue;
        const uint64_t needed =
            i == DEBUG_INFO && is_placed ? info_bytes_needed(info, &queries[count - 1]) : UINT64_MAX;
        const struct debug_need need = {sections[i], MIN(needed, sections[i]->size)};
        if (need.size > sections[i]->inflated_size)
            (void)VECTOR_PUSH(needs, need);
    }
}

/* The lines of code that the linker dropped start at address 0, and libdw would mix them with those of the
 * code that is really there. So they are sent far away before it reads them. */
static void banish_dropped_lines(struct cursor program, uint8_t addr_bytes)
{
    const uint8_t set_address_0[3 + 8] = {0, 1 + addr_bytes, DW_LNE_set_address};
    const size_t size = 3 + (size_t)addr_bytes;
    for (uint8_t *found;
         (found = memmem(cursor_here(&program), cursor_left(&program), set_address_0, size));) {
        found[size - 1] = 0xf0;
        cursor_seek(&program, (uint64_t)(found - program.bytes) + size);
    }
}

/* A unit with lines, ready for libdw. */
struct unit {
    Dwarf_Die root;
    Dwarf_Files *files; /* NULL without lines */
    const char *folder;
};

static bool open_unit(struct debug_info *info, uint64_t offset, struct unit *unit)
{
    struct debug_file *file = info->main;
    Dwarf_Off root, end;
    debug_file_reach(file, offset);
    if (!debug_file_unit_bounds(file, offset, &root, &end) ||
        section_read(file->sections[DEBUG_INFO], offset, end - offset).size == 0 ||
        !dwarf_offdie(file->dwarf, root, &unit->root) || dwarf_tag(&unit->root) == DW_TAG_invalid)
        return false;
    unit->folder = debug_entry_string(info, &unit->root, DW_AT_comp_dir);
    if (!dwarf_hasattr(&unit->root, DW_AT_stmt_list) || !file->sections[DEBUG_LINE])
        return true;
    const struct cursor program =
        section_read_table(file->sections[DEBUG_LINE], debug_entry_number(&unit->root, DW_AT_stmt_list));
    banish_dropped_lines(program, file->elf->word_bytes);
    /* libdw keeps up to a hundred bytes for each byte of it. */
    if (program.size > MOST_LINE_PROGRAM_BYTES || !debug_spend(info, program.size) ||
        dwarf_getsrcfiles(&unit->root, &unit->files, NULL) != 0)
        info->is_damaged = true;
    return true;
}

static void set_place(struct debug_info *info, const struct unit *unit, struct source_call *call,
                      const char *path, uint64_t line, uint64_t column)
{
    /* Line 0 marks code that the compiler could tie to no line. */
    if (!path || line == 0)
        return;
    /* Distributions record a relative folder, which adds nothing. */
    if (path[0] != '/' && unit->folder && unit->folder[0] == '/')
        path = arena_printf(info->arena, "%.4096s/%.4096s", unit->folder, path);
    *call = (struct source_call){.file = path, .line = (uint32_t)line, .column = (uint32_t)column};
}

static void write_calls(struct debug_info *info, struct unit *unit, struct debug_query *query)
{
    size_t count = 1;
    for (const struct debug_scope *scope = query->scope; scope && scope->caller; scope = scope->caller)
        count++;
    struct source_call *call = query->calls = ARENA_ARRAY(info->arena, struct source_call, count);
    if (!call)
        return;
    query->call_count = count;
    Dwarf_Line *row = unit->files ? dwarf_getsrc_die(&unit->root, query->addr) : NULL;
    int line, column;
    if (row && dwarf_lineno(row, &line) == 0 && dwarf_linecol(row, &column) == 0)
        set_place(info, unit, call, dwarf_linesrc(row, NULL, NULL), (uint32_t)line, (uint32_t)column);
    for (const struct debug_scope *scope = query->scope; scope; scope = scope->caller, call++) {
        Dwarf_Die entry = scope->entry;
        if (scope->caller || query->wants_name)
            call->raw_name = debug_entry_function_name(info, entry);
        if (scope->caller)
            set_place(info, unit, call + 1,
                      dwarf_filesrc(unit->files, debug_entry_number(&entry, DW_AT_call_file), NULL, NULL),
                      debug_entry_number(&entry, DW_AT_call_line),
                      debug_entry_number(&entry, DW_AT_call_column));
    }
}

static void answer_in_unit(struct debug_info *info, struct debug_batch batch)
{
    struct unit unit = {0};
    if (!open_unit(info, batch.queries[0].unit_offset, &unit)) {
        info->is_damaged = true;
        return;
    }
    Dwarf_Die full = debug_full_unit(info, &unit.root);
    debug_find_scopes(info, batch, &full);
    for (size_t i = 0; i < batch.count; i++)
        write_calls(info, &unit, &batch.queries[i]);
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
    if (info->is_damaged && !elf_file_lacked_memory(info->main->elf) &&
        !TAKE_AND_SET(info->told_damage, true))
        image_note(
            info->image,
            blob_has_changed(&info->main->elf->blob)
                ? "%s has changed since it was mapped, so names, lines and inlined calls may be missing"
                : "the DWARF in %s is damaged, so lines and inlined calls may be missing",
            module->debug_path ? module->debug_path : module->path);
}
