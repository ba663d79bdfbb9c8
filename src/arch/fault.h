/* What an instruction was doing when its thread faulted or was stopped. */
#pragma once

#include "arch/arch.h"

struct fault_memory {
    size_t (*read)(void *context, uint64_t addr, void *buffer, size_t size);
    void *context;
};

enum fault_operation {
    FAULT_OTHER,
    FAULT_BRANCH,    /* a call or jump through a pointer; the operand is its target */
    FAULT_RETURN,    /* likewise */
    FAULT_DIVISION,  /* of integers; the operand is the divisor */
    FAULT_UNDEFINED, /* made to trap, or no instruction at all */
    FAULT_PRIVILEGED,
};

struct fault_access {
    uint64_t addr;
    uint32_t size;
    bool is_write;
};

struct fault_instruction {
    char text[96]; /* empty where we have no disassembler */
    enum fault_operation operation;
    bool has_operand;
    uint64_t operand;
    struct fault_access accesses[2]; /* those whose address follows from the known registers */
    size_t access_count;
};

/* Decodes the instruction at the program counter. One that cannot be read does nothing. */
void fault_decode(const struct arch *arch, const struct registers *registers,
                  const struct fault_memory *memory, struct fault_instruction *ret);

/* Tells the system call from the code, for an architecture whose cores do not record it. */
void fault_infer_call(const struct arch *arch, const struct registers *registers,
                      const struct fault_memory *memory, struct system_call *ret);

/* Use these through struct arch. */
void fault_decode_x86(const struct arch *arch, const struct registers *registers, struct cursor code,
                      const struct fault_memory *memory, struct fault_instruction *ret);
void fault_decode_aarch64(const struct arch *arch, const struct registers *registers, struct cursor code,
                          const struct fault_memory *memory, struct fault_instruction *ret);
void fault_infer_call_aarch64(const struct arch *arch, const struct registers *registers,
                              const struct fault_memory *memory, struct system_call *ret);
