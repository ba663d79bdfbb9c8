#include "arch/fault.h"

void fault_decode(const struct arch *arch, const struct registers *registers,
                  const struct fault_memory *memory, struct fault_instruction *ret)
{
    *ret = (struct fault_instruction){0};
    if (!registers_has(registers, arch->pc))
        return;
    uint8_t bytes[ARCH_CODE_BYTES];
    const uint64_t pc = registers->values[arch->pc];
    const struct cursor code = cursor_over(bytes, memory->read(memory->context, pc, bytes, sizeof bytes));
    arch->decode_fault(arch, registers, code, memory, ret);
    if (arch->format && !arch->format(arch, code, pc, ret->text, sizeof ret->text))
        ret->text[0] = '\0';
}

void fault_infer_call(const struct arch *arch, const struct registers *registers,
                      const struct fault_memory *memory, struct system_call *ret)
{
    if (arch->infer_call)
        arch->infer_call(arch, registers, memory, ret);
}
