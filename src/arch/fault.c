#include "arch/fault.h"

#include "base/number.h"

#define LONGEST_INSTRUCTION_BYTES 15

static const struct fault_arch {
    const struct arch *arch;
    uint64_t siginfo_offset;
    __typeof__(fault_decode_x86) *decode;
    __typeof__(fault_infer_call) *infer_call;
} architectures[] = {
    {&arch_x86_64, 304, fault_decode_x86}, /* after the ucontext */
    {&arch_i386, 12, fault_decode_x86},    /* after the handler's three arguments */
    {&arch_aarch64, 0, fault_decode_aarch64, fault_infer_call_aarch64},
};

static struct fault_arch find(const struct arch *arch)
{
    for (size_t i = 0; i < ARRAY_COUNT(architectures); i++)
        if (architectures[i].arch == arch)
            return architectures[i];
    return (struct fault_arch){0};
}

bool fault_decode(const struct arch *arch, const struct registers *registers,
                  const struct fault_memory *memory, struct fault_instruction *ret)
{
    *ret = (struct fault_instruction){0};
    const struct fault_arch row = find(arch);
    if (!row.decode || !registers_has(registers, arch->pc))
        return false;
    uint8_t code[LONGEST_INSTRUCTION_BYTES];
    const size_t size = memory->read(memory->context, registers->values[arch->pc], code, sizeof code);
    if (size > 0)
        row.decode(arch, registers, cursor_over(code, size), memory, ret);
    return size > 0;
}

uint64_t fault_siginfo_addr(const struct arch *arch, uint64_t trampoline_sp)
{
    return trampoline_sp + find(arch).siginfo_offset;
}

void fault_infer_call(const struct arch *arch, const struct registers *registers,
                      const struct fault_memory *memory, struct system_call *ret)
{
    const struct fault_arch row = find(arch);
    if (row.infer_call)
        row.infer_call(arch, registers, memory, ret);
}
