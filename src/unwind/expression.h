/* DWARF expressions, as call frame information uses them. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"

struct expression {
    size_t count;
    const Dwarf_Op *ops;
};

struct expression_inputs {
    const struct registers *registers;
    uint64_t cfa;
    uint8_t word_bytes;
    bool (*read_word)(void *context, uint64_t addr, uint64_t *ret);
    void *context;
};

enum expression_result {
    EXPRESSION_OK,
    EXPRESSION_UNKNOWN_REGISTER,
    EXPRESSION_UNREADABLE,
    EXPRESSION_INVALID, /* also one that runs too long */
};

enum expression_result expression_evaluate(const struct expression *expression,
                                           const struct expression_inputs *inputs, uint64_t *ret);
