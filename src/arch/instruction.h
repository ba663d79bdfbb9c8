/* Machine instructions, reduced to what they do to the flow of control and to a stack frame. */
#pragma once

#include "arch/arch.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* to the target or to the next instruction */
    FLOW_RETURN,
    FLOW_SYSTEM_CALL,
    FLOW_TRAP,
};

enum target_kind {
    TARGET_COMPUTED,
    TARGET_DIRECT,   /* target is the address */
    TARGET_SLOT,     /* the address is stored at target */
    TARGET_REGISTER, /* the address is in the register with the number target */
};

enum effect_kind {
    EFFECT_COPY,  /* reg = base + offset */
    EFFECT_LOAD,  /* reg = the word at base + offset */
    EFFECT_STORE, /* the word at base + offset = reg, which may be NO_REGISTER */
};

struct effect {
    enum effect_kind kind;
    int reg;
    int base;
    int64_t offset;
};

#define INSTRUCTION_MAX_EFFECTS 3

struct instruction {
    uint8_t size;
    enum flow flow;
    enum target_kind target_kind;
    uint64_t target;
    bool is_padding;
    bool is_breakpoint;        /* of the kind that a debugger puts in the place of another instruction */
    bool loads_syscall_number; /* it moves constant to the register that selects a system call */
    uint32_t constant;
    /* In order. Those of a call or return leave out the return address. */
    uint8_t effect_count;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    uint64_t clobbered; /* REGISTER_BITs of what it changes in other ways */
};

static inline void instruction_add_effect(struct instruction *instruction, enum effect_kind kind, int reg,
                                          int base, int64_t offset)
{
    instruction->effects[instruction->effect_count++] = (struct effect){kind, reg, base, offset};
}

/* Use these through struct arch. */
#define X86_BOUNDARY_OPCODES "\x0f\x90\xc2\xc3\xcc\xe8\xe9\xeb\xf4\xff"
bool x86_decode(const struct arch *arch, struct cursor code, uint64_t addr, struct instruction *ret);
bool x86_format(const struct arch *arch, struct cursor code, uint64_t addr, char *text, size_t text_bytes);
bool aarch64_decode(const struct arch *arch, struct cursor code, uint64_t addr, struct instruction *ret);
