/* DWARF expressions. */
#include "unwind/expression.h"

#include <dwarf.h>

#include "base/number.h"
#include "unit.h"

#define CFA 0x9000
#define READABLE_ADDR 0x7000
#define STORED_WORD UINT64_C(0x1122334455667788)
enum { KNOWN_REGISTER = 7, UNKNOWN_REGISTER = 6 };

struct outcome {
    enum expression_result result;
    uint64_t value;
};

static bool read_word(__attribute__((unused)) void *context, uint64_t addr, uint64_t *ret)
{
    *ret = STORED_WORD;
    return addr == READABLE_ADDR;
}

/* Lays the operations out as if a branch took three bytes and any other one. */
static struct outcome evaluate(uint8_t word_bytes, Dwarf_Op *ops, size_t count)
{
    for (size_t i = 0, offset = 0; i < count; i++) {
        ops[i].offset = offset;
        offset += ops[i].atom == DW_OP_skip || ops[i].atom == DW_OP_bra ? 3 : 1;
    }
    struct registers registers = {0};
    registers_set(&registers, KNOWN_REGISTER, READABLE_ADDR + 16);
    const struct expression_inputs inputs = {&registers, CFA, word_bytes, read_word};
    struct outcome outcome = {0};
    outcome.result = expression_evaluate(&(struct expression){count, ops}, &inputs, &outcome.value);
    return outcome;
}

#define RUN(word_bytes, ...)                                                                                 \
    evaluate(word_bytes, (Dwarf_Op[]){__VA_ARGS__}, sizeof((Dwarf_Op[]){__VA_ARGS__}) / sizeof(Dwarf_Op))
#define FAILS(why, ...) assert_int_equal(RUN(8, __VA_ARGS__).result, why)
#define GIVES(expected, ...) assert_gives(RUN(8, __VA_ARGS__), expected)

static void assert_gives(struct outcome outcome, uint64_t value)
{
    assert_int_equal(outcome.result, EXPRESSION_OK);
    assert_int_equal(outcome.value, value);
}

TEST(registers_and_memory_are_read)
{
    GIVES(READABLE_ADDR + 24, {DW_OP_breg7, 8});
    GIVES(READABLE_ADDR + 8, {DW_OP_bregx, KNOWN_REGISTER, -8});
    GIVES(CFA + 8, {DW_OP_call_frame_cfa}, {DW_OP_plus_uconst, 8});
    GIVES(STORED_WORD, {DW_OP_breg7, -16}, {DW_OP_deref});
    GIVES(0x7788, {DW_OP_breg7, -16}, {DW_OP_deref_size, 2});
    assert_gives(RUN(4, {DW_OP_breg7, -16}, {DW_OP_deref}), (uint32_t)STORED_WORD);
}

TEST(what_is_missing_is_told_from_what_is_wrong)
{
    FAILS(EXPRESSION_UNKNOWN_REGISTER, {DW_OP_breg0 + UNKNOWN_REGISTER}, {DW_OP_deref});
    FAILS(EXPRESSION_UNKNOWN_REGISTER, {DW_OP_bregx, (UINT64_C(1) << 32) + KNOWN_REGISTER});
    FAILS(EXPRESSION_UNREADABLE, {DW_OP_lit8}, {DW_OP_deref});
    FAILS(EXPRESSION_INVALID, {DW_OP_nop});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_plus});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_pick, 1});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_rot});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_mod});
    FAILS(EXPRESSION_INVALID, {DW_OP_breg7, -16}, {DW_OP_deref_size, 9});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_lit1}, {DW_OP_call2});
}

TEST(operands_are_moved_as_the_standard_says)
{
    GIVES(1, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_swap});
    GIVES(1, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_over});
    GIVES(1, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_pick, 2});
    GIVES(2, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_rot});
    GIVES(1, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_rot}, {DW_OP_drop});
    GIVES(3, {DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_rot}, {DW_OP_drop}, {DW_OP_drop});
}

TEST(arithmetic_is_defined_at_its_edges)
{
    GIVES(INT64_MIN, {DW_OP_consts, INT64_MIN}, {DW_OP_consts, -1}, {DW_OP_div});
    GIVES(0, {DW_OP_lit1}, {DW_OP_constu, 64}, {DW_OP_shl});
    GIVES(0, {DW_OP_consts, -1}, {DW_OP_constu, 64}, {DW_OP_shr});
    GIVES(-1, {DW_OP_consts, -8}, {DW_OP_constu, 200}, {DW_OP_shra});
    GIVES(5, {DW_OP_consts, -5}, {DW_OP_abs});
    GIVES(-5, {DW_OP_lit5}, {DW_OP_neg});
    GIVES(-6, {DW_OP_lit5}, {DW_OP_not});
}

TEST(a_loop_runs_to_its_end_and_an_endless_one_is_refused)
{
    /* Doubles 1, five times. */
    GIVES(32, {DW_OP_lit1}, {DW_OP_lit5}, {DW_OP_swap}, {DW_OP_dup}, {DW_OP_plus}, {DW_OP_swap}, {DW_OP_lit1},
          {DW_OP_minus}, {DW_OP_dup}, {DW_OP_bra, -10}, {DW_OP_drop});
    GIVES(1, {DW_OP_lit1}, {DW_OP_skip, 1}, {DW_OP_lit2});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_skip, -3});
    FAILS(EXPRESSION_INVALID, {DW_OP_lit1}, {DW_OP_skip, -4});
}

static int64_t narrow(uint8_t word_bytes, uint64_t value)
{
    return word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

/* Appends a random tree of operations, and returns what C makes of it. */
static uint64_t grow(struct dice *dice, uint8_t word_bytes, int depth, Dwarf_Op *ops, size_t *count)
{
    if (depth == 0) {
        const uint64_t value = narrow(word_bytes, dice_roll(dice)) >> dice_below(dice, 64);
        ops[(*count)++] = (Dwarf_Op){DW_OP_consts, value};
        return value;
    }
    const uint64_t left = grow(dice, word_bytes, depth - 1, ops, count);
    const uint64_t right = grow(dice, word_bytes, (int)dice_below(dice, depth), ops, count);
    const int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    const Dwarf_Op choices[] = {
        {DW_OP_plus, left + right},
        {DW_OP_minus, left - right},
        {DW_OP_mul, left * right},
        {DW_OP_and, left & right},
        {DW_OP_or, left | right},
        {DW_OP_xor, left ^ right},
        {DW_OP_eq, left == right},
        {DW_OP_ne, left != right},
        {DW_OP_lt, signed_left < signed_right},
        {DW_OP_le, signed_left <= signed_right},
        {DW_OP_gt, signed_left > signed_right},
        {DW_OP_ge, signed_left >= signed_right},
        signed_right > 0 ? (Dwarf_Op){DW_OP_div, signed_left / signed_right} : (Dwarf_Op){DW_OP_drop, left},
    };
    const Dwarf_Op *choice = &choices[dice_below(dice, ARRAY_COUNT(choices))];
    ops[(*count)++] = (Dwarf_Op){choice->atom};
    return narrow(word_bytes, choice->number);
}

TEST(random_arithmetic_agrees_with_c_on_words_of_either_size)
{
    struct dice dice = {{1}};
    for (int round = 0; round < 20000; round++) {
        const uint8_t word_bytes = round % 2 ? 4 : 8;
        Dwarf_Op ops[32];
        size_t count = 0;
        const uint64_t value = grow(&dice, word_bytes, 1 + (int)dice_below(&dice, 4), ops, &count);
        assert_gives(evaluate(word_bytes, ops, count), word_bytes == 4 ? (uint32_t)value : value);
    }
}

TEST(random_operations_give_a_word_or_nothing)
{
    struct dice dice = {{2}};
    int success_count = 0;
    for (int round = 0; round < 20000; round++) {
        Dwarf_Op ops[8];
        for (size_t i = 0; i < ARRAY_COUNT(ops); i++)
            ops[i] = (Dwarf_Op){i < 4 ? DW_OP_consts : dice_below(&dice, DW_OP_lit4),
                                (int64_t)dice_roll(&dice) >> dice_below(&dice, 64)};
        const struct outcome outcome = evaluate(4, ops, ARRAY_COUNT(ops));
        assert_true(outcome.value <= (outcome.result == EXPRESSION_OK ? UINT32_MAX : 0));
        success_count += outcome.result == EXPRESSION_OK;
    }
    assert_true(success_count > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(registers_and_memory_are_read),
        cmocka_unit_test(what_is_missing_is_told_from_what_is_wrong),
        cmocka_unit_test(operands_are_moved_as_the_standard_says),
        cmocka_unit_test(arithmetic_is_defined_at_its_edges),
        cmocka_unit_test(a_loop_runs_to_its_end_and_an_endless_one_is_refused),
        cmocka_unit_test(random_arithmetic_agrees_with_c_on_words_of_either_size),
        cmocka_unit_test(random_operations_give_a_word_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
