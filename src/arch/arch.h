/* What is particular to an architecture. Each is one file and one row in arch.c, and all are built on
 * every host, so that any core opens anywhere. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"

/* Registers go by their DWARF numbers. The program counter has one too. */
#define REGISTER_LIMIT 33
#define NO_REGISTER (-1)
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

struct registers {
    uint64_t known; /* a REGISTER_BIT for each value that means something */
    uint64_t values[REGISTER_LIMIT];
};

#define SYSCALL_ARG_COUNT 6
/* Names are kept in place: a thousand pointers would have to be relocated at each start. */
#define SYSCALL_NAME_BYTES 32

/* The system call that a thread is in. */
struct system_call {
    bool present;
    uint32_t number;
    uint8_t known_args; /* a bit for each of args that is known */
    uint64_t args[SYSCALL_ARG_COUNT];
};

struct register_info {
    const char *name;
    uint8_t regset_slot; /* its word in the NT_PRSTATUS register set */
};

#define NO_OFFSET (-1)

/* What the kernel leaves on the stack for a signal handler. Offsets count from the stack pointer of the
 * trampoline's frame, and are NO_OFFSET for what is not there. */
struct signal_layout {
    const char *code; /* of the trampoline */
    uint8_t code_bytes;
    uint8_t last_instruction_offset; /* in the code */
    uint8_t popped_bytes;            /* by which the stack pointer has risen at that instruction */
    int context_offset;
    const uint8_t *context_slots; /* for each register, its word in the context */
    int siginfo_offset;           /* x86 fills it in only for a handler with SA_SIGINFO */
    int fault_address_offset;
};

struct fault_instruction;
struct fault_memory;
struct instruction;

struct arch {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_bytes;

    const struct register_info *registers;
    int register_count;
    int pc, sp, fp;
    int link_register;     /* NO_REGISTER where a call pushes its return address */
    uint64_t callee_saved; /* REGISTER_BITs */

    /* The NT_PRSTATUS register set, as in cores and from PTRACE_GETREGSET. */
    int regset_words;
    int syscall_number_slot; /* NO_REGISTER if the set does not tell whether a call is under way */
    int thread_pointer_slot; /* NO_REGISTER if the set lacks it */

    int syscall_args[SYSCALL_ARG_COUNT];
    int syscall_result;
    const char (*syscall_names)[SYSCALL_NAME_BYTES]; /* by number; "" for none */
    size_t syscall_count;

    const struct signal_layout *signal_layouts;
    size_t signal_layout_count;
    bool signs_return_addresses; /* their high bits may hold a pointer authentication code */

    /* See arch/instruction.h. */
    uint8_t instruction_alignment;
    /* The bytes with which, less prefixes, calls, jumps, returns, traps and padding begin; NULL for any. */
    const char *boundary_opcodes;
    bool (*decode)(const struct arch *arch, struct cursor code, uint64_t addr, struct instruction *ret);
    /* Writes the instruction that code starts with as assembly. False if it is none. May be NULL. */
    bool (*format)(const struct arch *arch, struct cursor code, uint64_t addr, char *text, size_t text_bytes);

    /* See arch/fault.h. code is what could be read at the program counter. */
    void (*decode_fault)(const struct arch *arch, const struct registers *registers, struct cursor code,
                         const struct fault_memory *memory, struct fault_instruction *ret);
    /* NULL where the register set tells the call. */
    void (*infer_call)(const struct arch *arch, const struct registers *registers,
                       const struct fault_memory *memory, struct system_call *ret);
};

extern const struct arch arch_x86_64, arch_i386, arch_aarch64;

/* NULL for an architecture that we do not know. */
const struct arch *arch_find(uint16_t elf_machine, size_t word_bytes);
const struct arch *arch_host(void);

/* NULL for a number that we do not know. */
const char *arch_syscall_name(const struct arch *arch, uint32_t number);

/* Reads a register set; check the cursor afterwards. *thread_pointer is left alone if the set lacks it. */
void arch_read_regset(const struct arch *arch, struct cursor *regset, struct registers *registers,
                      struct system_call *call, uint64_t *thread_pointer);

/* Enough of the code at an address for arch_signal_layout, decode and format. */
#define ARCH_CODE_BYTES 16

/* The layout of the signal frame, if code starts with a signal trampoline; or NULL. */
const struct signal_layout *arch_signal_layout(const struct arch *arch, struct cursor code);

static inline bool registers_has(const struct registers *registers, int number)
{
    return number >= 0 && number < REGISTER_LIMIT && (registers->known & REGISTER_BIT(number));
}

static inline void registers_set(struct registers *registers, int number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= REGISTER_BIT(number);
}
