/* Instructions of x86-64 and i386, through Zydis. */
#include "arch/instruction.h"
#include "arch/x86_zydis.h"

struct decoded {
    const struct arch *arch;
    uint64_t addr;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool run_decoder(const struct arch *arch, struct cursor code, uint64_t addr, struct decoded *ret)
{
    ret->arch = arch;
    ret->addr = addr;
    return x86_run_zydis(arch, code, &ret->info, ret->operands);
}

/* The DWARF number of the general register that reg is, or is a part of. */
static int enclosing_register(const struct decoded *decoded, ZydisRegister reg)
{
    static const uint8_t numbers_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    const int encoding = (int)whole - ZYDIS_REGISTER_RAX;
    return decoded->arch->word_bytes == 8 ? numbers_64[encoding] : encoding;
}

static int whole_register(const struct decoded *decoded, ZydisRegister reg)
{
    const bool is_whole =
        ZydisRegisterGetWidth(decoded->info.machine_mode, reg) == decoded->arch->word_bytes * 8;
    return is_whole ? enclosing_register(decoded, reg) : NO_REGISTER;
}

static int register_operand(const struct decoded *decoded, int index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(decoded, operand->reg.value)
                                                        : NO_REGISTER;
}

static bool is_flat_memory(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE &&
           operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
}

/* The register of an operand of the form [register + displacement]. */
static int base_operand(const struct decoded *decoded, int index)
{
    const ZydisDecodedOperand *operand = &decoded->operands[index];
    return is_flat_memory(operand) ? whole_register(decoded, operand->mem.base) : NO_REGISTER;
}

static bool describe_move(const struct decoded *decoded, struct instruction *ret)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    const int to = register_operand(decoded, 0), from = register_operand(decoded, 1);
    const int to_base = base_operand(decoded, 0), from_base = base_operand(decoded, 1);
    if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        ret->loads_syscall_number =
            enclosing_register(decoded, operands[0].reg.value) == decoded->arch->syscall_result;
        ret->constant = (uint32_t)operands[1].imm.value.u;
    }
    if (to != NO_REGISTER && from != NO_REGISTER)
        instruction_add_effect(ret, EFFECT_COPY, to, from, 0);
    else if (to != NO_REGISTER && from_base != NO_REGISTER)
        instruction_add_effect(ret, decoded->info.mnemonic == ZYDIS_MNEMONIC_LEA ? EFFECT_COPY : EFFECT_LOAD,
                               to, from_base, operands[1].mem.disp.value);
    else if (to_base != NO_REGISTER)
        instruction_add_effect(ret, EFFECT_STORE, from, to_base, operands[0].mem.disp.value);
    /* i386 assemblers pad with moves of a register to itself. */
    ret->is_padding = ret->effect_count && ret->effects[0].kind == EFFECT_COPY &&
                      ret->effects[0].base == to && ret->effects[0].offset == 0;
    return ret->effect_count > 0;
}

static bool describe_addition(const struct decoded *decoded, int sign, struct instruction *ret)
{
    const int reg = register_operand(decoded, 0);
    if (reg == NO_REGISTER || decoded->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    instruction_add_effect(ret, EFFECT_COPY, reg, reg,
                           (int64_t)(int32_t)decoded->operands[1].imm.value.s * sign);
    return true;
}

static void describe_push(const struct arch *arch, int reg, struct instruction *ret)
{
    instruction_add_effect(ret, EFFECT_STORE, reg, arch->sp, -arch->word_bytes);
    instruction_add_effect(ret, EFFECT_COPY, arch->sp, arch->sp, -arch->word_bytes);
}

static void describe_pop(const struct arch *arch, int reg, struct instruction *ret)
{
    if (reg != NO_REGISTER)
        instruction_add_effect(ret, EFFECT_LOAD, reg, arch->sp, 0);
    if (reg != arch->sp)
        instruction_add_effect(ret, EFFECT_COPY, arch->sp, arch->sp, arch->word_bytes);
}

/* False if the effects do not tell all that happens to registers. */
static bool describe_effects(const struct decoded *decoded, struct instruction *ret)
{
    const struct arch *arch = decoded->arch;
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
        return describe_move(decoded, ret);
    case ZYDIS_MNEMONIC_ADD:
        return describe_addition(decoded, 1, ret);
    case ZYDIS_MNEMONIC_SUB:
        return describe_addition(decoded, -1, ret);
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        describe_push(arch, register_operand(decoded, 0), ret);
        return true;
    case ZYDIS_MNEMONIC_POP:
        describe_pop(arch, register_operand(decoded, 0), ret);
        return true;
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        describe_pop(arch, NO_REGISTER, ret);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        instruction_add_effect(ret, EFFECT_COPY, arch->sp, arch->fp, 0);
        describe_pop(arch, arch->fp, ret);
        return true;
    case ZYDIS_MNEMONIC_NOP:
        ret->is_padding = true;
        return true;
    default:
        return false;
    }
}

static enum flow flow_of(const struct decoded *decoded)
{
    switch (decoded->info.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return decoded->info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? FLOW_TRAP : FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return FLOW_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_TRAP;
    default:
        return decoded->info.meta.category == ZYDIS_CATEGORY_COND_BR ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static void describe_target(const struct decoded *decoded, struct instruction *ret)
{
    const ZydisDecodedOperand *operand = &decoded->operands[0];
    const bool is_direct = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const int reg = register_operand(decoded, 0);
    ZyanU64 target;
    if (reg != NO_REGISTER) {
        ret->target_kind = TARGET_REGISTER;
        ret->target = (uint64_t)reg;
    } else if ((is_direct || is_flat_memory(operand)) &&
               ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded->info, operand, decoded->addr, &target))) {
        ret->target_kind = is_direct ? TARGET_DIRECT : TARGET_SLOT;
        ret->target = decoded->arch->word_bytes == 8 ? target : (uint32_t)target;
    }
}

static uint64_t written_registers(const struct decoded *decoded)
{
    uint64_t written = 0;
    for (int i = 0; i < decoded->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        const int reg = enclosing_register(decoded, operand->reg.value);
        if (reg != NO_REGISTER)
            written |= REGISTER_BIT(reg);
    }
    return written;
}

bool x86_decode(const struct arch *arch, struct cursor code, uint64_t addr, struct instruction *ret)
{
    struct decoded decoded;
    if (!run_decoder(arch, code, addr, &decoded))
        return false;
    *ret = (struct instruction){.size = decoded.info.length, .flow = flow_of(&decoded)};
    ret->is_breakpoint = decoded.info.mnemonic == ZYDIS_MNEMONIC_INT3;
    if (ret->flow == FLOW_CALL || ret->flow == FLOW_JUMP || ret->flow == FLOW_BRANCH)
        describe_target(&decoded, ret);
    else if (ret->flow == FLOW_SYSTEM_CALL)
        ret->clobbered = REGISTER_BIT(arch->syscall_result);
    else if (ret->flow == FLOW_NEXT && !describe_effects(&decoded, ret))
        ret->clobbered = written_registers(&decoded);
    /* This is how i386 code learns its own address. */
    if (arch->word_bytes == 4 && ret->flow == FLOW_CALL && ret->target == addr + ret->size) {
        ret->flow = FLOW_NEXT;
        describe_push(arch, NO_REGISTER, ret);
    }
    return true;
}

bool x86_format(const struct arch *arch, struct cursor code, uint64_t addr, char *text, size_t text_bytes)
{
    struct decoded decoded;
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    return run_decoder(arch, code, addr, &decoded) &&
           ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.info, decoded.operands,
                                                        decoded.info.operand_count_visible, text, text_bytes,
                                                        addr, NULL));
}
