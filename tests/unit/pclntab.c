/* Tables of each version are built here with one function, into which another is inlined. */
#include "runtime/pclntab.h"

#include "base/number.h"
#include "unit.h"

#define TEXT 0x401000
#define TABLE_ADDR 0x500000
#define FUNC_DATA 0x600000
#define TREE_OFFSET 0x40

/* Where the parts are. */
enum {
    INDEX = 0x80,
    RECORD = 0xc0,
    NAMES = 0x140,
    FILES = 0x180,
    UNITS = 0x1a0,
    VALUES = 0x1c0,
    END = 0x200
};

struct sample {
    int go_minor;
    size_t word;
    uint8_t bytes[END];
    size_t position;
};

static const int versions[] = {2, 16, 18, 20};

static void put(struct sample *sample, uint64_t value, size_t size)
{
    memcpy(sample->bytes + sample->position, &value, size);
    sample->position += size;
}

/* An offset from the start of a part, or in the oldest version from that of the table. */
static uint32_t within(const struct sample *sample, uint32_t part, uint32_t offset)
{
    return sample->go_minor < 16 ? part + offset : offset;
}

static void put_address(struct sample *sample, uint64_t offset)
{
    if (sample->go_minor >= 18)
        put(sample, offset, 4);
    else
        put(sample, TEXT + offset, sample->word);
}

static void put_header_and_index(struct sample *sample)
{
    const int minor = sample->go_minor;
    put(sample,
        minor == 2    ? 0xfffffffb
        : minor == 16 ? 0xfffffffa
        : minor == 18 ? 0xfffffff0
                      : 0xfffffff1,
        6);
    put(sample, 1, 1);
    put(sample, sample->word, 1);
    put(sample, 1, sample->word);
    const uint64_t words[] = {2, TEXT, NAMES, UNITS, FILES, VALUES, INDEX};
    for (size_t i = 0; minor >= 16 && i < ARRAY_COUNT(words); i++)
        if (words[i] != TEXT || minor >= 18)
            put(sample, words[i], sample->word);
    if (minor >= 16)
        sample->position = INDEX;
    put_address(sample, 0x20);
    put(sample, within(sample, INDEX, RECORD - INDEX), minor >= 18 ? 4 : sample->word);
    put_address(sample, 0x60);
    put(sample, UNITS, 4);
}

static void put_record(struct sample *sample)
{
    sample->position = RECORD;
    put_address(sample, 0x20);
    const uint32_t fields[] = {
        within(sample, NAMES, 1),   0, 0, within(sample, VALUES, 1), within(sample, VALUES, 6),
        within(sample, VALUES, 13), 3};
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        put(sample, fields[i], 4);
    if (sample->go_minor >= 16)
        put(sample, 0, 4);
    if (sample->go_minor >= 20)
        put(sample, 9, 4);
    put(sample, 5 << 24 | GO_FUNCTION_TOP_FRAME << 8, 4);
    put(sample, 0, 8);
    put(sample, within(sample, VALUES, 20), 4);
    if (sample->go_minor >= 18) {
        sample->position += 3 * sizeof(uint32_t);
        put(sample, TREE_OFFSET, 4);
    } else {
        sample->position =
            align_up(sample->position, sample->word) + (sample->go_minor >= 16 ? 3 : 4) * sample->word;
        put(sample, FUNC_DATA + TREE_OFFSET, sample->word);
    }
}

static struct sample make_sample(int go_minor, size_t word)
{
    struct sample sample = {go_minor, word};
    put_header_and_index(&sample);
    put_record(&sample);
    memcpy(sample.bytes + NAMES, "\0main.outer\0main.inner", 23);
    memcpy(sample.bytes + FILES, "\0a.go\0b.go", 11);
    sample.position = UNITS + 4;
    put(&sample, within(&sample, FILES, 1), 4);
    put(&sample, within(&sample, FILES, 6), 4);
    /* Bytes 0x10 to 0x20 of the function are inlined. */
    static const uint8_t values[] = {
        0,                               /* no table starts here */
        2,  4,    48, 0x3c, 0,           /* frame: 0, then 24 */
        4,  0x10, 2,  0x10, 1,  0x20, 0, /* file: 1, 2, 1 */
        22, 0x10, 60, 0x10, 57, 0x20, 0, /* line: 10, 40, 11 */
        0,  0x10, 2,  0x10, 1,  0x20, 0, /* node: -1, 0, -1 */
    };
    memcpy(sample.bytes + VALUES, values, sizeof values);
    return sample;
}

static size_t read_tree(void *context, uint64_t addr, void *buffer, size_t size)
{
    const struct sample *sample = context;
    const uint32_t name = within(sample, NAMES, 12);
    const uint32_t long_node[5] = {0, 1, 11, name, 0x20}, short_node[5] = {0, name, 0x20};
    if (addr != FUNC_DATA + TREE_OFFSET || size > sizeof long_node)
        return 0;
    memcpy(buffer, sample->go_minor >= 20 ? short_node : long_node, size);
    return size;
}

static bool use_module_data(const struct sample *sample, struct pclntab *table, size_t func_data_word)
{
    struct sample data = {.position = 0};
    const size_t types_word = sample->go_minor >= 20 ? 37 : 35;
    uint64_t words[48] = {[0] = TABLE_ADDR, [17] = 2, [22] = TEXT};
    words[types_word] = 0x580000;
    words[types_word + 1] = func_data_word == types_word + 3 ? 0x590000 : 0x100;
    words[func_data_word] = FUNC_DATA;
    put(&data, TABLE_ADDR, sample->word); /* a pointer to the table that is not the description */
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        put(&data, words[i], sample->word);
    return pclntab_use_module_data(table, TABLE_ADDR, cursor_over(data.bytes, data.position));
}

static size_t calls_at(struct sample *sample, const struct pclntab *table, uint64_t addr,
                       struct go_call *calls)
{
    struct go_function function;
    const struct go_data_reader reader = {read_tree, sample};
    return pclntab_find(table, addr, &function) ? pclntab_calls(table, &function, addr, &reader, calls) : 0;
}

static void check_function(const struct sample *sample)
{
    struct pclntab table;
    struct go_function function;
    assert_true(pclntab_open(cursor_over(sample->bytes, END), 0, &table));
    assert_false(pclntab_find(&table, TEXT + 0x1f, &function));
    assert_false(pclntab_find(&table, TEXT + 0x60, &function));
    assert_true(pclntab_find(&table, TEXT + 0x5f, &function));
    assert_string_equal(function.name, "main.outer");
    assert_int_equal(function.entry, TEXT + 0x20);
    assert_int_equal(function.flags, sample->go_minor >= 16 ? GO_FUNCTION_TOP_FRAME : 0);
    uint64_t bytes;
    assert_true(pclntab_frame_bytes(&table, &function, TEXT + 0x23, &bytes));
    assert_int_equal(bytes, 0);
    assert_true(pclntab_frame_bytes(&table, &function, TEXT + 0x24, &bytes));
    assert_int_equal(bytes, 24);
}

TEST(every_version_gives_names_and_frame_sizes_for_both_word_sizes)
{
    for (size_t i = 0; i < 2 * ARRAY_COUNT(versions); i++) {
        const struct sample sample = make_sample(versions[i / 2], i % 2 ? 4 : 8);
        check_function(&sample);
    }
}

TEST(inlined_calls_are_found_in_every_version)
{
    static const int cases[][2] = {{2, 0}, {16, 0}, {18, 38}, {20, 40}, {20, 43}};
    for (size_t i = 0; i < 2 * ARRAY_COUNT(cases); i++) {
        struct sample sample = make_sample(cases[i / 2][0], i % 2 ? 4 : 8);
        struct pclntab table;
        struct go_call calls[GO_MOST_CALLS] = {0};
        assert_true(pclntab_open(cursor_over(sample.bytes, END), 0, &table));
        assert_int_equal(use_module_data(&sample, &table, cases[i / 2][1]), sample.go_minor >= 18);
        assert_int_equal(calls_at(&sample, &table, TEXT + 0x20, calls), 1);
        assert_int_equal(calls_at(&sample, &table, TEXT + 0x30, calls), 2);
        assert_string_equal(calls[0].name, "main.inner");
        assert_string_equal(calls[0].file, "b.go");
        assert_int_equal(calls[0].line, 40);
        assert_string_equal(calls[1].name, "main.outer");
        assert_string_equal(calls[1].file, "a.go");
        assert_int_equal(calls[1].line, 11);
    }
}

TEST(without_its_inline_tree_a_function_stands_alone)
{
    struct sample sample = make_sample(20, 8);
    struct pclntab table;
    struct go_call calls[GO_MOST_CALLS] = {0};
    assert_true(pclntab_open(cursor_over(sample.bytes, END), 0, &table));
    assert_int_equal(calls_at(&sample, &table, TEXT + 0x30, calls), 1);
    assert_string_equal(calls[0].name, "main.outer");
}

TEST(the_start_of_the_text_can_come_from_outside_the_table)
{
    struct sample sample = make_sample(20, 8);
    memset(sample.bytes + 24, 0, 8);
    struct pclntab table;
    struct go_function function;
    assert_true(pclntab_open(cursor_over(sample.bytes, END), 0x9000, &table));
    assert_true(pclntab_find(&table, 0x9020, &function));
    assert_true(use_module_data(&sample, &table, 40));
    assert_true(pclntab_find(&table, TEXT + 0x20, &function));
}

TEST(a_damaged_table_gives_strings_from_within_it_or_nothing)
{
    struct dice dice = {{4, 5, 6}};
    for (int round = 0; round < 20000; round++) {
        struct sample sample = make_sample(versions[round % 4], 8);
        dice_damage(&dice, sample.bytes, END);
        const size_t size = round % 5 ? END : dice_below(&dice, END);
        struct pclntab table;
        struct go_call calls[GO_MOST_CALLS];
        if (!pclntab_open(cursor_over(sample.bytes, size), 0, &table))
            continue;
        use_module_data(&sample, &table, 40);
        for (size_t i = calls_at(&sample, &table, TEXT + 0x30, calls); i-- > 0;)
            assert_true(range_contains((uintptr_t)sample.bytes, size, (uintptr_t)calls[i].name,
                                       strlen(calls[i].name) + 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_gives_names_and_frame_sizes_for_both_word_sizes),
        cmocka_unit_test(inlined_calls_are_found_in_every_version),
        cmocka_unit_test(without_its_inline_tree_a_function_stands_alone),
        cmocka_unit_test(the_start_of_the_text_can_come_from_outside_the_table),
        cmocka_unit_test(a_damaged_table_gives_strings_from_within_it_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
