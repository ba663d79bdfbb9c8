/* Runs a unit's line program past the queries, without building its table. */
#include "symbol/debug_unit.h"

#define MOST_FILES 1000000

struct line_program {
    struct debug_format format;
    uint8_t instruction_bytes;
    int8_t line_base;
    uint8_t line_range;
    uint8_t first_special_opcode;
    struct cursor argument_counts; /* of the standard opcodes */
    struct cursor code;
};

struct row {
    uint64_t addr;
    uint64_t file;
    uint32_t line;
    uint32_t column;
};

struct machine {
    struct debug_info *info;
    struct debug_batch batch;
    size_t unanswered_count;
    struct row row;
    struct row previous; /* the row that holds up to this one's address */
    bool is_in_sequence;
    bool is_discarded; /* the sequence is of code that the linker dropped */
};

static void read_old_names(struct cursor *header, struct debug_lines *lines)
{
    /* Folder 0 is the unit's own, and files count from 1. */
    bool has_room = VECTOR_PUSH(&lines->folders, lines->unit->root.fields[FIELD_FOLDER]) &&
                    VECTOR_PUSH(&lines->files, (struct debug_file_name){0});
    for (const char *name; has_room && *(name = cursor_string(header));)
        has_room = lines->folders.count < MOST_FILES &&
                   VECTOR_PUSH(&lines->folders, (struct debug_value){.form = DW_FORM_string, .string = name});
    for (const char *name; has_room && *(name = cursor_string(header));) {
        const struct debug_file_name file = {
            .name = {.form = DW_FORM_string, .string = name},
            .folder = cursor_uleb(header),
        };
        cursor_uleb(header); /* its time */
        cursor_uleb(header); /* its size */
        has_room = lines->files.count < MOST_FILES && VECTOR_PUSH(&lines->files, file);
    }
}

/* From DWARF 5 on, folders and files are tables that describe their own columns. */
static void read_name_table(struct cursor *header, struct debug_format format, struct debug_lines *lines,
                            bool is_files)
{
    const uint8_t column_count = cursor_u8(header);
    const struct cursor columns = *header;
    for (int i = 0; i < 2 * column_count; i++)
        cursor_uleb(header);
    const uint64_t row_count = cursor_uleb(header);
    if (row_count > MIN(MOST_FILES, cursor_left(header)) ||
        !debug_spend(lines->unit->file->owner, row_count * column_count))
        cursor_fail(header);
    for (uint64_t row = 0; row < row_count && cursor_ok(header); row++) {
        struct debug_file_name file = {0};
        struct cursor column = columns;
        for (int i = 0; i < column_count; i++) {
            const uint64_t content = cursor_uleb(&column);
            const struct debug_value value = debug_read_value(header, (uint32_t)cursor_uleb(&column), format);
            if (content == DW_LNCT_path)
                file.name = value;
            else if (content == DW_LNCT_directory_index)
                file.folder = value.number;
        }
        if (!(is_files ? VECTOR_PUSH(&lines->files, file) : VECTOR_PUSH(&lines->folders, file.name)))
            cursor_fail(header);
    }
}

static bool read_header(struct debug_lines *lines, struct line_program *program)
{
    const struct debug_unit *unit = lines->unit;
    struct section *section = unit->file->sections[DEBUG_LINE];
    const uint64_t offset = unit->root.fields[FIELD_LINE_TABLE].number;
    struct debug_format *format = &program->format;
    struct cursor start = section_read_up_to(section, offset, 12);
    const uint64_t length = debug_read_length(&start, format);
    program->code = section_read(section, offset + start.position, length);
    format->version = cursor_u16(&program->code);
    format->addr_bytes = unit->format.addr_bytes;
    if (format->version >= 5)
        cursor_u16(&program->code); /* the sizes of an address and a segment */
    struct cursor header = cursor_slice(&program->code, cursor_word(&program->code, format->offset_bytes));
    program->instruction_bytes = cursor_u8(&header);
    cursor_take(&header, format->version >= 4 ? 2 : 1); /* operations in an instruction, and is_stmt */
    program->line_base = (int8_t)cursor_u8(&header);
    program->line_range = cursor_u8(&header);
    program->first_special_opcode = cursor_u8(&header);
    program->argument_counts = cursor_slice(&header, (uint64_t)program->first_special_opcode - 1);
    if (format->version >= 5) {
        read_name_table(&header, *format, lines, false);
        read_name_table(&header, *format, lines, true);
    } else {
        read_old_names(&header, lines);
    }
    return cursor_ok(&header) && format->version >= 2 && format->version <= 5 && program->line_range &&
           debug_spend(unit->file->owner, length);
}

static void take_line(struct debug_query *query, void *context)
{
    struct machine *machine = context;
    if (TAKE_AND_SET(query->has_line, true))
        return;
    query->file_index = machine->previous.file;
    query->line = machine->previous.line;
    query->column = machine->previous.column;
    machine->unanswered_count--;
}

static void emit_row(struct machine *machine)
{
    const uint64_t addr = machine->row.addr;
    if (!machine->is_in_sequence)
        machine->is_discarded |= addr < machine->info->lowest_code_addr;
    else if (!machine->is_discarded && addr > machine->previous.addr)
        debug_visit_range(machine->info, machine->batch, machine->previous.addr, addr, take_line, machine);
    machine->previous = machine->row;
    machine->is_in_sequence = true;
}

static void start_sequence(struct machine *machine)
{
    machine->row = (struct row){.file = 1, .line = 1};
    machine->is_in_sequence = machine->is_discarded = false;
}

static void run_extended(struct machine *machine, struct cursor instruction)
{
    const uint8_t opcode = cursor_u8(&instruction);
    if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        start_sequence(machine);
    } else if (opcode == DW_LNE_set_address) {
        machine->row.addr = cursor_word(&instruction, cursor_left(&instruction));
        machine->is_discarded |= machine->row.addr >= UINT64_MAX - 1;
    }
}

static void run_standard(struct machine *machine, struct line_program *program, uint8_t opcode)
{
    struct cursor *code = &program->code;
    struct row *row = &machine->row;
    switch (opcode) {
    case 0:
        run_extended(machine, cursor_slice(code, cursor_uleb(code)));
        break;
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        row->addr += cursor_uleb(code) * program->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(code);
        break;
    case DW_LNS_set_file:
        row->file = cursor_uleb(code);
        break;
    case DW_LNS_set_column:
        row->column = (uint32_t)cursor_uleb(code);
        break;
    case DW_LNS_const_add_pc:
        row->addr += (255 - program->first_special_opcode) / program->line_range * program->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        row->addr += cursor_u16(code);
        break;
    default:
        for (int left = program->argument_counts.bytes[opcode - 1]; left > 0; left--)
            cursor_uleb(code);
    }
}

void debug_find_lines(const struct debug_unit *unit, struct debug_batch batch, struct debug_lines *ret)
{
    *ret = (struct debug_lines){.unit = unit};
    struct machine machine = {.info = unit->file->owner, .batch = batch, .unanswered_count = batch.count};
    struct line_program program;
    if (!unit->root.fields[FIELD_LINE_TABLE].form || !unit->file->sections[DEBUG_LINE])
        return;
    if (!read_header(ret, &program)) {
        machine.info->is_damaged = true;
        return;
    }
    start_sequence(&machine);
    while (machine.unanswered_count && cursor_left(&program.code)) {
        const uint8_t opcode = cursor_u8(&program.code);
        if (opcode < program.first_special_opcode) {
            run_standard(&machine, &program, opcode);
            continue;
        }
        const unsigned step = opcode - program.first_special_opcode;
        machine.row.addr += step / program.line_range * program.instruction_bytes;
        machine.row.line += (uint32_t)program.line_base + step % program.line_range;
        emit_row(&machine);
    }
}

static const char *join(struct arena *arena, const char *folder, const char *name)
{
    if (!folder || !folder[0] || !name || name[0] == '/')
        return name;
    return arena_printf(arena, "%.4096s/%.4096s", folder, strncmp(name, "./", 2) == 0 ? name + 2 : name);
}

const char *debug_file_path(struct debug_lines *lines, uint64_t index)
{
    if (index >= lines->files.count)
        return NULL;
    struct debug_file_name *file = &lines->files.items[index];
    if (file->path)
        return file->path;
    const struct debug_unit *unit = lines->unit;
    struct arena *arena = unit->file->owner->arena;
    file->path = debug_string(unit, file->name);
    if (file->folder < lines->folders.count)
        file->path = join(arena, debug_string(unit, lines->folders.items[file->folder]), file->path);
    /* Distributions record a relative folder, which adds nothing. */
    const char *base = debug_string(unit, unit->root.fields[FIELD_FOLDER]);
    if (base && base[0] == '/')
        file->path = join(arena, base, file->path);
    return file->path;
}

void debug_lines_free(struct debug_lines *lines)
{
    vector_free(&lines->folders);
    vector_free(&lines->files);
}
