#include "unwind/expression.h"

#include <dwarf.h>

#define MOST_OPERANDS 64
#define MOST_STEPS 1000
#define BRANCH_BYTES 3

struct evaluation {
    const struct expression_inputs *inputs;
    enum expression_result result; /* keeps the first failure */
    size_t depth;
    uint64_t operands[MOST_OPERANDS];
};

static uint64_t fail(struct evaluation *evaluation, enum expression_result result)
{
    if (evaluation->result == EXPRESSION_OK)
        evaluation->result = result;
    return 0;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == MOST_OPERANDS)
        fail(evaluation, EXPRESSION_INVALID);
    else
        evaluation->operands[evaluation->depth++] =
            evaluation->inputs->word_bytes == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct evaluation *evaluation, uint64_t index)
{
    return index < evaluation->depth ? evaluation->operands[evaluation->depth - 1 - index]
                                     : fail(evaluation, EXPRESSION_INVALID);
}

static uint64_t pop(struct evaluation *evaluation)
{
    return evaluation->depth ? evaluation->operands[--evaluation->depth]
                             : fail(evaluation, EXPRESSION_INVALID);
}

static int64_t as_signed(const struct evaluation *evaluation, uint64_t value)
{
    return evaluation->inputs->word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t register_value(struct evaluation *evaluation, uint64_t number)
{
    const struct registers *registers = evaluation->inputs->registers;
    return number < REGISTER_LIMIT && registers_has(registers, (int)number)
               ? registers->values[number]
               : fail(evaluation, EXPRESSION_UNKNOWN_REGISTER);
}

static uint64_t dereference(struct evaluation *evaluation, uint64_t size)
{
    const struct expression_inputs *inputs = evaluation->inputs;
    const uint64_t addr = pop(evaluation);
    uint64_t value;
    if (evaluation->result != EXPRESSION_OK || size > inputs->word_bytes)
        return fail(evaluation, EXPRESSION_INVALID);
    if (!inputs->read_word(inputs->context, addr, &value))
        return fail(evaluation, EXPRESSION_UNREADABLE);
    return size < sizeof value ? value & ((UINT64_C(1) << size * 8) - 1) : value;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t atom)
{
    const uint64_t right = pop(evaluation), left = pop(evaluation);
    const int64_t signed_right = as_signed(evaluation, right), signed_left = as_signed(evaluation, left);
    if (right == 0 && (atom == DW_OP_div || atom == DW_OP_mod))
        return fail(evaluation, EXPRESSION_INVALID);
    /* clang-format off */
    switch (atom) {
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_xor: return left ^ right;
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_div: return signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right);
    case DW_OP_mod: return left % right;
    case DW_OP_shl: return right < 64 ? left << right : 0;
    case DW_OP_shr: return right < 64 ? left >> right : 0;
    case DW_OP_shra: return (uint64_t)(signed_left >> (right < 64 ? right : 63));
    case DW_OP_eq: return left == right;
    case DW_OP_ne: return left != right;
    case DW_OP_lt: return signed_left < signed_right;
    case DW_OP_le: return signed_left <= signed_right;
    case DW_OP_gt: return signed_left > signed_right;
    case DW_OP_ge: return signed_left >= signed_right;
    default: return fail(evaluation, EXPRESSION_INVALID);
    }
    /* clang-format on */
}

/* The value that an operation pushes, after it has popped what it uses. */
static uint64_t compute(struct evaluation *evaluation, const Dwarf_Op *op)
{
    /* clang-format off */
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31: return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts: return op->number;
    case DW_OP_reg0 ... DW_OP_reg31: return register_value(evaluation, op->atom - DW_OP_reg0);
    case DW_OP_regx: return register_value(evaluation, op->number);
    case DW_OP_breg0 ... DW_OP_breg31: return register_value(evaluation, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx: return register_value(evaluation, op->number) + op->number2;
    case DW_OP_call_frame_cfa: return evaluation->inputs->cfa;
    case DW_OP_dup: return peek(evaluation, 0);
    case DW_OP_over: return peek(evaluation, 1);
    case DW_OP_pick: return peek(evaluation, op->number);
    case DW_OP_deref: return dereference(evaluation, evaluation->inputs->word_bytes);
    case DW_OP_deref_size: return dereference(evaluation, op->number);
    case DW_OP_plus_uconst: return pop(evaluation) + op->number;
    case DW_OP_neg: return -pop(evaluation);
    case DW_OP_not: return ~pop(evaluation);
    case DW_OP_abs:
        return as_signed(evaluation, peek(evaluation, 0)) < 0 ? -pop(evaluation) : pop(evaluation);
    default: return combine(evaluation, op->atom);
    }
    /* clang-format on */
}

/* Moves the top operand below the next count - 1. */
static void rotate(struct evaluation *evaluation, size_t count)
{
    if (evaluation->depth < count) {
        fail(evaluation, EXPRESSION_INVALID);
        return;
    }
    uint64_t *lowest = &evaluation->operands[evaluation->depth - count];
    const uint64_t top = lowest[count - 1];
    memmove(lowest + 1, lowest, (count - 1) * sizeof *lowest);
    *lowest = top;
}

/* The index of the operation that a branch leads to; the count if it leads past the last. */
static size_t branch_target(const struct expression *expression, const Dwarf_Op *branch)
{
    const uint64_t offset = branch->offset + BRANCH_BYTES + (uint64_t)(int16_t)branch->number;
    size_t index = 0;
    while (index < expression->count && expression->ops[index].offset != offset)
        index++;
    return index;
}

enum expression_result expression_evaluate(const struct expression *expression,
                                           const struct expression_inputs *inputs, uint64_t *ret)
{
    struct evaluation evaluation = {.inputs = inputs};
    for (size_t next = 0, steps = 0; next < expression->count && evaluation.result == EXPRESSION_OK;
         steps++) {
        const Dwarf_Op *op = &expression->ops[next++];
        if (steps == MOST_STEPS)
            return EXPRESSION_INVALID;
        if (op->atom == DW_OP_skip || op->atom == DW_OP_bra) {
            if (op->atom == DW_OP_skip || pop(&evaluation))
                next = branch_target(expression, op);
        } else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot) {
            rotate(&evaluation, op->atom == DW_OP_swap ? 2 : 3);
        } else if (op->atom == DW_OP_drop) {
            pop(&evaluation);
        } else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value) {
            push(&evaluation, compute(&evaluation, op));
        }
    }
    const uint64_t value = pop(&evaluation);
    if (evaluation.result == EXPRESSION_OK)
        *ret = value;
    return evaluation.result;
}
