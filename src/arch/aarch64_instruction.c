/* Instructions of aarch64: branches, and the few forms that build and take down frames. */
#include "arch/aarch64_field.h"
#include "arch/instruction.h"

enum { X8 = 8, X30 = 30, SP_OR_ZERO = 31 };

/* For operands in which 31 is the zero register. */
static int data_register(uint32_t word, int low)
{
    const int reg = (int)field(word, low, 5);
    return reg == SP_OR_ZERO ? NO_REGISTER : reg;
}

static void clobber(struct instruction *ret, int reg)
{
    if (reg != NO_REGISTER)
        ret->clobbered |= REGISTER_BIT(reg);
}

static void set_target(struct instruction *ret, enum flow flow, enum target_kind kind, uint64_t target)
{
    ret->flow = flow;
    ret->target_kind = kind;
    ret->target = target;
}

static void describe_control(uint32_t word, uint64_t addr, struct instruction *ret)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        set_target(ret, word >> 31 ? FLOW_CALL : FLOW_JUMP, TARGET_DIRECT,
                   addr + signed_field(word, 0, 26) * 4);
    else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        set_target(ret, FLOW_BRANCH, TARGET_DIRECT, addr + signed_field(word, 5, 19) * 4);
    else if ((word & 0x7e000000) == 0x36000000) /* tbz */
        set_target(ret, FLOW_BRANCH, TARGET_DIRECT, addr + signed_field(word, 5, 14) * 4);
    else if ((word & 0xfedf0000) == 0xd61f0000) /* br, blr, with or without authentication */
        set_target(ret, field(word, 21, 1) ? FLOW_CALL : FLOW_JUMP, TARGET_REGISTER, field(word, 5, 5));
    else if ((word & 0xffff0000) == 0xd65f0000) /* ret, retaa */
        set_target(ret, FLOW_RETURN, TARGET_REGISTER, field(word, 11, 1) ? X30 : field(word, 5, 5));
    else if ((word & 0xffe0001f) == 0xd4000001) /* svc */
        ret->flow = FLOW_SYSTEM_CALL;
    else if ((word & 0xff000000) == 0xd4000000) /* brk, hlt */
        ret->flow = FLOW_TRAP;
    else if ((word & 0xfff00000) == 0xd5300000) /* mrs */
        clobber(ret, data_register(word, 0));
    ret->is_padding = word == 0xd503201f;
    ret->is_breakpoint = word == 0xd4200000;
}

struct transfer {
    int registers[2];
    int count;
    bool is_load;
    bool is_general; /* not of vector registers */
    bool is_whole;   /* of 64 bits each */
    bool writes_back, is_post_indexed;
    int64_t offset;
};

static void describe_transfer(int base, const struct transfer *transfer, struct instruction *ret)
{
    const int64_t first_offset = transfer->is_post_indexed ? 0 : transfer->offset;
    for (int i = 0; transfer->is_general && i < transfer->count; i++) {
        const int reg = transfer->registers[i];
        if (!transfer->is_load && transfer->is_whole)
            instruction_add_effect(ret, EFFECT_STORE, reg, base, first_offset + 8 * i);
        else if (transfer->is_load && transfer->is_whole && reg != NO_REGISTER && reg != base)
            instruction_add_effect(ret, EFFECT_LOAD, reg, base, first_offset + 8 * i);
        else if (transfer->is_load)
            clobber(ret, reg);
    }
    if (transfer->writes_back)
        instruction_add_effect(ret, EFFECT_COPY, base, base, transfer->offset);
}

static void describe_memory(uint32_t word, struct instruction *ret)
{
    const uint32_t size = field(word, 30, 2);
    struct transfer transfer = {
        .registers = {data_register(word, 0), data_register(word, 10)},
        .count = 1,
        .is_load = field(word, 22, 2) != 0,
        .is_general = !field(word, 26, 1),
        .is_whole = size == 3 && !field(word, 23, 1),
    };
    if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
        transfer.count = 2;
        transfer.is_load = field(word, 22, 1);
        transfer.is_whole = size == 2;
        transfer.writes_back = field(word, 23, 1);
        transfer.is_post_indexed = field(word, 23, 2) == 1;
        transfer.offset = signed_field(word, 15, 7) * (4 << (transfer.is_general ? size / 2 : size));
    } else if ((word & 0x3b000000) == 0x39000000) { /* ldr, str with a scaled offset */
        transfer.offset = (int64_t)field(word, 10, 12) << size;
    } else if ((word & 0x3b200000) == 0x38000000) { /* with an unscaled one */
        transfer.writes_back = field(word, 10, 1);
        transfer.is_post_indexed = field(word, 10, 2) == 1;
        transfer.offset = signed_field(word, 12, 9);
    } else {
        transfer.is_load |= (word & 0x3b000000) == 0x18000000; /* of a literal */
        transfer.is_whole = false;
    }
    describe_transfer((int)field(word, 5, 5), &transfer, ret);
}

static void describe_arithmetic(uint32_t word, struct instruction *ret)
{
    const int to = data_register(word, 0);
    if ((word & 0xbf800000) == 0x91000000) { /* add, sub of a constant */
        const int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
        instruction_add_effect(ret, EFFECT_COPY, (int)field(word, 0, 5), (int)field(word, 5, 5),
                               field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != NO_REGISTER &&
               data_register(word, 16) != NO_REGISTER) { /* mov */
        instruction_add_effect(ret, EFFECT_COPY, to, data_register(word, 16), 0);
    } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) {
        /* add and sub of an extended register, and "and" of a constant, can set sp. */
        clobber(ret, (int)field(word, 0, 5));
    } else {
        ret->loads_syscall_number = (word & 0x7fe00000) == 0x52800000 && to == X8; /* movz */
        ret->constant = field(word, 5, 16);
        clobber(ret, to);
    }
}

/* A PLT stub, taken as one jump: adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; br x17 */
static bool describe_stub(uint32_t adrp, struct cursor rest, uint64_t addr, struct instruction *ret)
{
    const uint32_t ldr = cursor_u32(&rest), add = cursor_u32(&rest), br = cursor_u32(&rest);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211 ||
        (add & 0xffc003ff) != 0x91000210 || br != 0xd61f0220)
        return false;
    const int64_t pages = signed_field(adrp, 5, 19) * 4 + field(adrp, 29, 2);
    set_target(ret, FLOW_JUMP, TARGET_SLOT, (addr & ~UINT64_C(4095)) + pages * 4096 + field(ldr, 10, 12) * 8);
    return true;
}

bool aarch64_decode(const struct arch *arch, struct cursor code, uint64_t addr, struct instruction *ret)
{
    const uint32_t word = cursor_u32(&code);
    if (!cursor_ok(&code) || addr % arch->instruction_alignment)
        return false;
    *ret = (struct instruction){.size = 4};
    if (describe_stub(word, code, addr, ret))
        return true;
    if (word >> 16 == 0) /* udf */
        ret->flow = FLOW_TRAP;
    else if ((word & 0x1c000000) == 0x14000000)
        describe_control(word, addr, ret);
    else if ((word & 0x0a000000) == 0x08000000)
        describe_memory(word, ret);
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
        describe_arithmetic(word, ret);
    return true;
}
