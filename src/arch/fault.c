#include "arch/fault.h"

#include "base/number.h"

static const struct fault_arch {
    const struct arch *arch;

    __typeof__(fault_decode_x86) *decode;
    __typeof__(fault_infer_call) *infer_call;
} architectures[] = {
    {&arch_x86_64, fault_decode_x86},
    {&arch_i386, fault_decode_x86},
    {&arch_aarch64, fault_decode_aarch64, fault_infer_call_aarch64},
};

static struct fault_arch find(const struct arch *arch)
{
    for (size_t i = 0; i < ARRAY_COUNT(architectures); i++)
        if (architectures[i].arch == arch)
            return architectures[i];
    return (struct fault_arch){0};
}

void fault_decode(const struct arch *arch, const struct registers *registers,
                  const struct fault_memory *memory, struct fault_instruction *ret)
{
    *ret = (struct fault_instruction){0};
    const struct fault_arch row = find(arch);
    if (!row.decode || !registers_has(registers, arch->pc))
        return;
    uint8_t bytes[ARCH_CODE_BYTES];
    const uint64_t pc = registers->values[arch->pc];
    const struct cursor code = cursor_over(bytes, memory->read(memory->context, pc, bytes, sizeof bytes));
    row.decode(arch, registers, code, memory, ret);
    if (arch->format && !arch->format(arch, code, pc, ret->text, sizeof ret->text))
        ret->text[0] = '\0';
}

void fault_infer_call(const struct arch *arch, const struct registers *registers,
                      const struct fault_memory *memory, struct system_call *ret)
{
    const struct fault_arch row = find(arch);
    if (row.infer_call)
        row.infer_call(arch, registers, memory, ret);
}
