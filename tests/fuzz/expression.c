/* A DWARF expression, on words of either size. Each operation is a byte, and an operand whose size in bytes
 * comes before it. */
#include "unwind/expression.h"

#include <stdlib.h>

#include "base/number.h"

#define MOST_OPERATIONS 256

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Odd addresses cannot be read. */
static bool read_word(__attribute__((unused)) void *context, uint64_t addr, uint64_t *ret)
{
    *ret = ~addr;
    return addr % 2 == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    Dwarf_Op ops[MOST_OPERATIONS];
    struct expression expression = {.ops = ops};
    for (; cursor_left(&input) && expression.count < ARRAY_COUNT(ops); expression.count++) {
        Dwarf_Op *op = &ops[expression.count];
        *op = (Dwarf_Op){.atom = cursor_u8(&input), .offset = expression.count};
        for (int left = cursor_u8(&input) % 9; left > 0; left--)
            op->number = op->number << 8 | cursor_u8(&input);
        op->number2 = -op->number;
    }
    struct registers registers = {0};
    for (int i = 0; i < REGISTER_LIMIT; i += 2)
        registers_set(&registers, i, UINT64_C(1) << (63 - i));
    for (uint8_t word_bytes = 4; word_bytes <= 8; word_bytes += 4) {
        const struct expression_inputs inputs = {&registers, UINT64_MAX - 7, word_bytes, read_word};
        uint64_t value = 0;
        const enum expression_result result = expression_evaluate(&expression, &inputs, &value);
        if ((result != EXPRESSION_OK && value != 0) || (word_bytes == 4 && value > UINT32_MAX))
            abort();
    }
    return 0;
}
