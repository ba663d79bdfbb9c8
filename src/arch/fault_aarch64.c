#include <errno.h>

#include "arch/aarch64_field.h"
#include "arch/fault.h"

#define INSTRUCTION_BYTES 4
#define SVC_0 0xd4000001
#define SYSCALL_NUMBER_REGISTER 8

/* The index of "ldr x0, [x1, w2, sxtw #3]", before its shift. */
static bool read_index(const struct registers *registers, uint32_t word, uint64_t *ret)
{
    enum { UXTW = 2, SXTW = 6, ZERO_REGISTER = 31 };
    const int number = (int)field(word, 16, 5);
    const uint64_t value = number == ZERO_REGISTER ? 0 : registers->values[number];
    const uint32_t extension = field(word, 13, 3);
    *ret = extension == UXTW ? (uint32_t)value : extension == SXTW ? (uint64_t)(int32_t)value : value;
    return registers_has(registers, number);
}

/* Fills in all but the base register's part of the address. */
static bool decode_access(const struct registers *registers, uint32_t word, struct fault_access *ret)
{
    const bool is_vector = field(word, 26, 1);
    uint32_t scale = field(word, 30, 2);
    *ret = (struct fault_access){.is_write = !field(word, 22, 1)};
    switch (field(word, 28, 2)) {
    case 0: /* exclusive and ordered, and vector structures */
        ret->size = is_vector ? 1 : 1U << scale;
        return true;
    case 2: /* a pair */
        scale = 2 + (is_vector ? scale : scale >> 1);
        ret->size = 2U << scale;
        ret->addr = field(word, 23, 2) == 1 ? 0 : (uint64_t)signed_field(word, 15, 7) << scale;
        return true;
    case 3:
        break;
    default:
        return false;
    }
    if (field(word, 23, 1) && is_vector)
        scale = 4;
    else if (field(word, 23, 1))
        ret->is_write = false;
    ret->size = 1U << scale;
    if (field(word, 24, 1)) {
        ret->addr = (uint64_t)field(word, 10, 12) << scale;
    } else if (!field(word, 21, 1)) {
        ret->addr = field(word, 10, 2) == 1 ? 0 : (uint64_t)signed_field(word, 12, 9);
    } else if (field(word, 10, 2) == 0) { /* atomic */
        *ret = (struct fault_access){.size = ret->size, .is_write = true};
    } else {
        if (field(word, 10, 2) != 2 || !read_index(registers, word, &ret->addr))
            return false;
        ret->addr <<= field(word, 12, 1) ? scale : 0;
    }
    return true;
}

void fault_decode_aarch64(const struct arch *arch, const struct registers *registers, struct cursor code,
                          __attribute__((unused)) const struct fault_memory *memory,
                          struct fault_instruction *ret)
{
    const uint32_t word = cursor_u32(&code);
    if (!cursor_ok(&code))
        return;
    const bool is_load_or_store = (word & 0x0a000000) == 0x08000000;
    const int base = field(word, 5, 5) == 31 ? arch->sp : (int)field(word, 5, 5);
    if (word >> 16 == 0) {
        ret->operation = FAULT_UNDEFINED;
    } else if (is_load_or_store && registers_has(registers, base) &&
               decode_access(registers, word, ret->accesses)) {
        /* Linux ignores the top byte of a user address. */
        const uint64_t addr = ret->accesses[0].addr + registers->values[base];
        ret->accesses[0].addr = addr >> 55 & 1 ? addr : addr << 8 >> 8;
        ret->access_count = 1;
    }
}

/* The kernel has already stepped back to the svc of a call that it would restart. One that it would not has
 * its result in place of its first argument. qemu leaves the thread after the svc, with its arguments. */
void fault_infer_call_aarch64(const struct arch *arch, const struct registers *registers,
                              const struct fault_memory *memory, struct system_call *ret)
{
    if (!registers_has(registers, arch->pc) || !registers_has(registers, SYSCALL_NUMBER_REGISTER))
        return;
    uint8_t bytes[2 * INSTRUCTION_BYTES];
    const uint64_t start = registers->values[arch->pc] - INSTRUCTION_BYTES;
    struct cursor code = cursor_over(bytes, memory->read(memory->context, start, bytes, sizeof bytes));
    const bool is_after = cursor_u32(&code) == SVC_0, is_before = cursor_u32(&code) == SVC_0;
    if (!is_after && !is_before)
        return;
    *ret = (struct system_call){true, (uint32_t)registers->values[SYSCALL_NUMBER_REGISTER]};
    for (int i = 0; i < SYSCALL_ARG_COUNT; i++) {
        ret->args[i] = registers->values[arch->syscall_args[i]];
        ret->known_args |= registers_has(registers, arch->syscall_args[i]) << i;
    }
    if (!is_before && ret->args[0] == (uint64_t)-EINTR)
        ret->known_args &= ~1U;
}
