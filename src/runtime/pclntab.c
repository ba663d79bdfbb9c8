#include "runtime/pclntab.h"

#include "base/number.h"

/* The 32-bit fields that follow the entry in a function's record. */
enum record_field {
    FIELD_NAME,
    FIELD_ARGS,
    FIELD_DEFER_RETURN,
    FIELD_FRAME_TABLE,
    FIELD_FILE_TABLE,
    FIELD_LINE_TABLE,
    FIELD_PC_DATA_COUNT,
    FIELD_UNIT, /* from Go 1.16 */
};

/* The runtime's PCDATA_InlTreeIndex, from Go 1.13 on. */
#define PC_DATA_INLINE_INDEX 2

/* The word of runtime.moduledata that holds runtime.text. */
#define MODULE_TEXT_WORD 22

struct pclntab_layout {
    uint32_t magic;
    bool has_parts;            /* the header gives the offsets of separate parts */
    bool is_relative;          /* addresses are 32-bit offsets */
    uint8_t flags_field;       /* holds four bytes: kind, flags, padding and the count of func data */
    uint8_t inline_tree_slot;  /* among the func data */
    bool has_long_nodes;       /* an inline tree's nodes also have the file and line of the call */
    uint8_t module_types_word; /* in runtime.moduledata */
};

static const struct pclntab_layout layouts[] = {
    {0xfffffffb, false, false, 7, 4, true},    /* Go 1.2 */
    {0xfffffffa, true, false, 8, 3, true},     /* Go 1.16 */
    {0xfffffff0, true, true, 8, 3, true, 35},  /* Go 1.18 */
    {0xfffffff1, true, true, 9, 3, false, 37}, /* Go 1.20 */
};

static const struct pclntab_layout *find_layout(uint32_t magic)
{
    for (size_t i = 0; i < ARRAY_COUNT(layouts); i++)
        if (layouts[i].magic == magic)
            return &layouts[i];
    return NULL;
}

static struct cursor part_from(const struct cursor *bytes, uint64_t offset)
{
    struct cursor rest = cursor_at(bytes, offset);
    return cursor_slice(&rest, cursor_left(&rest));
}

static uint64_t number_at(const struct cursor *numbers, uint64_t index, size_t size)
{
    struct cursor place = cursor_at(numbers, index * size);
    return cursor_word(&place, size);
}

/* NULL unless a string that is not empty starts there. */
static const char *string_at(const struct cursor *strings, uint64_t offset)
{
    struct cursor place = cursor_at(strings, offset);
    const char *text = cursor_string(&place);
    return *text ? text : NULL;
}

static size_t address_bytes(const struct pclntab *table)
{
    return table->layout->is_relative ? sizeof(uint32_t) : table->word_bytes;
}

static void read_parts(struct pclntab *table, struct cursor *header, uint64_t text_start)
{
    cursor_take(header, table->word_bytes); /* the count of files */
    if (table->layout->is_relative) {
        const uint64_t own_start = cursor_word(header, table->word_bytes);
        table->text_start = text_start ? text_start : own_start;
    }
    struct cursor *const parts[] = {&table->names, &table->units, &table->files, &table->pc_values,
                                    &table->records};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        *parts[i] = part_from(header, cursor_word(header, table->word_bytes));
    table->index = table->records;
}

/* The index follows the header, and is followed by the offset of a list of file names. */
static void read_single_part(struct pclntab *table, const struct cursor *header)
{
    table->names = table->files = table->pc_values = table->records = part_from(header, 0);
    table->index = part_from(header, header->position);
    struct cursor trailer = cursor_at(&table->index, (2 * table->function_count + 1) * table->word_bytes);
    table->units = part_from(header, cursor_u32(&trailer));
}

bool pclntab_open(struct cursor bytes, uint64_t text_start, struct pclntab *ret)
{
    struct cursor header = part_from(&bytes, bytes.position);
    struct pclntab table = {.layout = find_layout(cursor_u32(&header))};
    const uint16_t padding = cursor_u16(&header);
    table.pc_quantum = cursor_u8(&header);
    table.word_bytes = cursor_u8(&header);
    if (!table.layout || padding || !table.pc_quantum || (table.word_bytes != 4 && table.word_bytes != 8))
        return false;
    table.function_count = cursor_word(&header, table.word_bytes);
    if (table.layout->has_parts)
        read_parts(&table, &header, text_start);
    else
        read_single_part(&table, &header);
    if (!cursor_ok(&header) || table.function_count >= table.index.size / (2 * address_bytes(&table)))
        return false;
    *ret = table;
    return true;
}

/* The base of func data is the last of a few addresses that follow that of the types. Go 1.27 put sizes among
 * them, and kept the magic. */
static uint64_t find_func_data_base(const struct pclntab *table, const struct cursor *module)
{
    const size_t types_word = table->layout->module_types_word;
    const bool has_sizes = number_at(module, types_word + 1, table->word_bytes) <
                           number_at(module, types_word, table->word_bytes);
    return number_at(module, types_word + (has_sizes ? 6 : 3), table->word_bytes);
}

bool pclntab_use_module_data(struct pclntab *table, uint64_t table_addr, struct cursor data)
{
    if (!table->layout->is_relative)
        return false;
    /* It begins with the addresses of the table and of the names in it. */
    const size_t word_bytes = table->word_bytes;
    const uint64_t index_words = table->function_count + 1;
    while (cursor_left(&data)) {
        if (cursor_word(&data, word_bytes) != table_addr)
            continue;
        const struct cursor module = part_from(&data, data.position - word_bytes);
        const size_t index_length_word = 17;
        if (number_at(&module, index_length_word, word_bytes) != index_words)
            continue;
        table->text_start = number_at(&module, MODULE_TEXT_WORD, word_bytes);
        table->func_data_base = find_func_data_base(table, &module);
        return true;
    }
    return false;
}

static uint64_t entry_of(const struct pclntab *table, uint64_t function_index)
{
    return table->text_start + number_at(&table->index, 2 * function_index, address_bytes(table));
}

static uint32_t field_of(const struct go_function *function, uint64_t field)
{
    return (uint32_t)number_at(&function->fields, field, sizeof(uint32_t));
}

bool pclntab_find(const struct pclntab *table, uint64_t addr, struct go_function *ret)
{
    uint64_t low = 0;
    for (uint64_t high = table->function_count; high - low > 1;) {
        const uint64_t middle = low + (high - low) / 2;
        if (entry_of(table, middle) <= addr)
            low = middle;
        else
            high = middle;
    }
    struct go_function function = {.entry = entry_of(table, low), .end = entry_of(table, low + 1)};
    if (!table->function_count || addr < function.entry || addr >= function.end)
        return false;
    const size_t size = address_bytes(table);
    function.fields = part_from(&table->records, number_at(&table->index, 2 * low + 1, size) + size);
    function.name = string_at(&table->names, field_of(&function, FIELD_NAME));
    if (!cursor_ok(&function.fields) || !function.name)
        return false;
    if (table->layout->has_parts)
        function.flags = field_of(&function, table->layout->flags_field) >> 8 &
                         (GO_FUNCTION_TOP_FRAME | GO_FUNCTION_WRITES_SP);
    *ret = function;
    return true;
}

/* The value at addr in one of a function's tables, which are runs of (change of value, length); or -1. */
static int32_t value_at(const struct pclntab *table, const struct go_function *function, uint32_t offset,
                        uint64_t addr)
{
    struct cursor runs = cursor_at(&table->pc_values, offset);
    uint32_t value = UINT32_MAX;
    for (uint64_t pc = function->entry; offset && addr >= pc;) {
        const uint32_t zigzag = (uint32_t)cursor_uleb(&runs);
        if (!zigzag && pc != function->entry)
            break;
        value += zigzag >> 1 ^ -(zigzag & 1);
        pc += (uint64_t)(uint32_t)cursor_uleb(&runs) * table->pc_quantum;
        if (!cursor_ok(&runs))
            break;
        if (addr < pc)
            return (int32_t)value;
    }
    return -1;
}

bool pclntab_frame_bytes(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                         uint64_t *ret)
{
    const int32_t bytes = value_at(table, function, field_of(function, FIELD_FRAME_TABLE), addr);
    if (bytes >= 0)
        *ret = (uint64_t)bytes;
    return bytes >= 0;
}

/* The place in the innermost function, which may be an inlined one. */
static void find_line(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                      struct go_call *call)
{
    const int32_t file_number = value_at(table, function, field_of(function, FIELD_FILE_TABLE), addr);
    const int32_t line = value_at(table, function, field_of(function, FIELD_LINE_TABLE), addr);
    if (file_number < 0 || line < 0)
        return;
    const uint64_t first_file = table->layout->has_parts ? field_of(function, FIELD_UNIT) : 0;
    struct cursor slot = cursor_at(&table->units, (first_file + (uint64_t)file_number) * sizeof(uint32_t));
    const uint32_t name = cursor_u32(&slot);
    call->file = cursor_ok(&slot) ? string_at(&table->files, name) : NULL;
    call->line = call->file ? (uint32_t)line : 0;
}

/* The node of the inline tree that addr is in, or -1 for the function's own code. */
static int32_t inline_index(const struct pclntab *table, const struct go_function *function, uint64_t addr)
{
    if (field_of(function, FIELD_PC_DATA_COUNT) <= PC_DATA_INLINE_INDEX)
        return -1;
    return value_at(table, function,
                    field_of(function, table->layout->flags_field + 1 + PC_DATA_INLINE_INDEX), addr);
}

/* 0 if unknown. */
static uint64_t inline_tree_addr(const struct pclntab *table, const struct go_function *function)
{
    const struct pclntab_layout *layout = table->layout;
    if (field_of(function, layout->flags_field) >> 24 <= layout->inline_tree_slot)
        return 0;
    const uint64_t fields = layout->flags_field + UINT64_C(1) + field_of(function, FIELD_PC_DATA_COUNT);
    if (!layout->is_relative) {
        const uint64_t first_word =
            align_up(fields * sizeof(uint32_t), table->word_bytes) / table->word_bytes;
        return number_at(&function->fields, first_word + layout->inline_tree_slot, table->word_bytes);
    }
    const uint32_t offset = field_of(function, fields + layout->inline_tree_slot);
    return table->func_data_base && offset != UINT32_MAX ? table->func_data_base + offset : 0;
}

/* The name of the inlined function, and an address whose line is that of the call. NULL if the node is not
 * there, or is no node: releases before Go 1.13 have the same magic as that one, and other data here. */
static const char *read_inline_node(const struct pclntab *table, const struct go_function *function,
                                    const struct go_data_reader *reader, int32_t index, uint64_t *call_addr)
{
    const bool is_long = table->layout->has_long_nodes;
    uint8_t bytes[5 * sizeof(uint32_t)];
    const size_t size = is_long ? sizeof bytes : 4 * sizeof(uint32_t);
    const uint64_t tree = inline_tree_addr(table, function);
    struct cursor node = cursor_over(
        bytes, tree ? reader->read(reader->context, tree + (uint64_t)index * size, bytes, size) : 0);
    cursor_seek(&node, (is_long ? 2 : 1) * sizeof(uint32_t));
    const uint32_t node_line = is_long ? cursor_u32(&node) : 0;
    const uint32_t name = cursor_u32(&node);
    *call_addr = function->entry + cursor_u32(&node);
    if (!cursor_ok(&node) || !name || *call_addr >= function->end)
        return NULL;
    const int32_t call_line = value_at(table, function, field_of(function, FIELD_LINE_TABLE), *call_addr);
    const bool is_node =
        is_long ? call_line == (int32_t)node_line : number_at(&table->names, name - 1, 1) == 0;
    return is_node ? string_at(&table->names, name) : NULL;
}

size_t pclntab_calls(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                     const struct go_data_reader *reader, struct go_call calls[GO_MOST_CALLS])
{
    uint64_t place = addr;
    for (size_t count = 0; count < GO_MOST_CALLS;) {
        struct go_call *call = &calls[count++];
        *call = (struct go_call){.name = function->name};
        find_line(table, function, place, call);
        const int32_t index = inline_index(table, function, place);
        if (index < 0)
            return count;
        call->name = read_inline_node(table, function, reader, index, &place);
        if (!call->name)
            break;
    }
    calls[0].name = function->name;
    return 1;
}
