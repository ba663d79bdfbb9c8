#include "arch/fault.h"
#include "arch/x86_zydis.h"
#include "base/number.h"

struct decoded {
    const struct arch *arch;
    const struct registers *registers;
    const struct fault_memory *memory;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static uint64_t low_bits(uint64_t value, unsigned count)
{
    return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

static bool read_register(const struct decoded *decoded, ZydisRegister wanted, uint64_t *ret)
{
    const struct arch *arch = decoded->arch;
    const ZydisMachineMode mode = decoded->instruction.machine_mode;
    if (wanted == ZYDIS_REGISTER_NONE || wanted == ZYDIS_REGISTER_RIP) {
        *ret = wanted == ZYDIS_REGISTER_RIP
                   ? decoded->registers->values[arch->pc] + decoded->instruction.length
                   : 0;
        return true;
    }
    const char *name = ZydisRegisterGetString(ZydisRegisterGetLargestEnclosing(mode, wanted));
    const int shift = wanted >= ZYDIS_REGISTER_AH && wanted <= ZYDIS_REGISTER_BH ? 8 : 0;
    for (int i = 0; name && i < arch->register_count; i++) {
        if (strcmp(arch->registers[i].name, name) == 0) {
            *ret = low_bits(decoded->registers->values[i] >> shift, ZydisRegisterGetWidth(mode, wanted));
            return registers_has(decoded->registers, i);
        }
    }
    return false;
}

static bool find_access(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                        struct fault_access *ret)
{
    uint64_t base, index;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS ||
        !read_register(decoded, operand->mem.base, &base) ||
        !read_register(decoded, operand->mem.index, &index))
        return false;
    *ret = (struct fault_access){
        .addr = base + index * operand->mem.scale + (uint64_t)operand->mem.disp.value,
        .size = operand->size / 8,
        .is_write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
    };
    /* Zydis gives what a push or call writes as [rsp]. */
    if (ret->is_write && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        operand->mem.segment == ZYDIS_REGISTER_SS)
        ret->addr -= ret->size;
    ret->addr = low_bits(ret->addr, decoded->instruction.address_width);
    return true;
}

static bool read_operand(const struct decoded *decoded, const ZydisDecodedOperand *operand, uint64_t *ret)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return read_register(decoded, operand->reg.value, ret);
    struct fault_access access;
    uint8_t bytes[sizeof *ret];
    if (!find_access(decoded, operand, &access) || access.size > sizeof bytes)
        return false;
    struct cursor value =
        cursor_over(bytes, decoded->memory->read(decoded->memory->context, access.addr, bytes, access.size));
    *ret = cursor_word(&value, access.size);
    return cursor_ok(&value);
}

static enum fault_operation classify(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_JMP:
        return FAULT_BRANCH;
    case ZYDIS_MNEMONIC_RET:
        return FAULT_RETURN;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        return FAULT_DIVISION;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FAULT_UNDEFINED;
    default:
        return instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ? FAULT_PRIVILEGED : FAULT_OTHER;
    }
}

void fault_decode_x86(const struct arch *arch, const struct registers *registers, struct cursor code,
                      const struct fault_memory *memory, struct fault_instruction *ret)
{
    struct decoded decoded = {arch, registers, memory};
    if (!x86_run_zydis(arch, code, &decoded.instruction, decoded.operands))
        return;

    ret->operation = classify(&decoded.instruction);
    const ZydisInstructionCategory category = decoded.instruction.meta.category;
    if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
        category == ZYDIS_CATEGORY_PREFETCH || ret->operation == FAULT_UNDEFINED)
        return;
    for (size_t i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (ret->access_count < ARRAY_COUNT(ret->accesses) &&
            find_access(&decoded, operand, &ret->accesses[ret->access_count]))
            ret->access_count++;
        const bool is_main =
            ret->operation == FAULT_RETURN ? operand->type == ZYDIS_OPERAND_TYPE_MEMORY : i == 0;
        if (is_main && ret->operation != FAULT_OTHER)
            ret->has_operand = read_operand(&decoded, operand, &ret->operand);
    }
}
