#include "unwind/machine.h"

static struct place initial(int reg)
{
    return place_of(PLACE_VALUE, reg, 0);
}

static struct place moved(struct place place, int64_t offset)
{
    if (offset == 0)
        return place;
    return place.kind == PLACE_VALUE ? place_of(PLACE_VALUE, place.base, place.offset + offset)
                                     : (struct place){0};
}

void machine_begin(const struct arch *arch, struct machine *machine)
{
    *machine = (struct machine){0};
    for (int reg = 0; reg < arch->register_count; reg++)
        machine->registers[reg] = initial(reg);
}

static size_t slot_index(const struct machine *machine, struct place address)
{
    size_t i = 0;
    while (i < machine->slot_count &&
           (machine->slots[i].base != address.base || machine->slots[i].offset != address.offset))
        i++;
    return i;
}

struct place machine_load(const struct machine *machine, struct place address, int64_t offset)
{
    address = moved(address, offset);
    if (address.kind != PLACE_VALUE)
        return (struct place){0};
    const size_t index = slot_index(machine, address);
    return index < machine->slot_count ? machine->slots[index].value
                                       : place_of(PLACE_MEMORY, address.base, address.offset);
}

static bool is_preserved(const struct arch *arch, int reg)
{
    return reg == arch->link_register || (arch->callee_saved & REGISTER_BIT(reg));
}

static bool belongs_to_caller(const struct arch *arch, struct place value)
{
    return place_equals(value, initial(value.base)) && is_preserved(arch, value.base);
}

static void store(const struct arch *arch, struct machine *machine, const struct effect *effect)
{
    const struct place address = moved(machine->registers[effect->base], effect->offset);
    const struct place value =
        effect->reg == NO_REGISTER ? (struct place){0} : machine->registers[effect->reg];
    if (address.kind != PLACE_VALUE || (address.base != arch->sp && address.base != arch->fp))
        return;
    const size_t index = slot_index(machine, address);
    const bool is_push = effect->base == arch->sp && effect->offset == -arch->word_bytes;
    /* A stub saves its own frame pointer, and the target of a tail call saves what has just been restored. */
    const bool is_saved_again =
        value.kind != PLACE_UNKNOWN && value.base == arch->sp && is_preserved(arch, effect->reg);
    /* Local variables would soon take all the slots. */
    if (index == machine->slot_count && index < MACHINE_MAX_SLOTS &&
        (is_push || is_saved_again || belongs_to_caller(arch, value)))
        machine->slot_count++;
    if (index < machine->slot_count)
        machine->slots[index] = (struct machine_slot){address.base, address.offset, value};
}

void machine_run(const struct arch *arch, struct machine *machine, const struct instruction *instruction)
{
    struct place *registers = machine->registers;
    for (int i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->kind == EFFECT_STORE)
            store(arch, machine, effect);
        else if (effect->kind == EFFECT_LOAD)
            registers[effect->reg] = machine_load(machine, registers[effect->base], effect->offset);
        else
            registers[effect->reg] = moved(registers[effect->base], effect->offset);
    }
    uint64_t lost = instruction->clobbered;
    if (instruction->flow == FLOW_CALL)
        lost |= (REGISTER_BIT(arch->register_count) - 1) & ~(arch->callee_saved | REGISTER_BIT(arch->sp));
    for (; lost; lost &= lost - 1)
        registers[__builtin_ctzll(lost)] = (struct place){0};
}

bool machine_has_frame_record(const struct arch *arch, const struct machine *machine)
{
    return place_equals(machine_load(machine, machine->registers[arch->fp], 0), initial(arch->fp));
}

/* Only the frame's own part of the stack is sure to hold still what it held. */
static bool is_in_frame(const struct arch *arch, struct place place)
{
    return place.kind == PLACE_MEMORY &&
           (place.base == arch->sp ? place.offset >= 0 : place.base == arch->fp);
}

bool machine_rule_at_start(const struct arch *arch, const struct machine *machine, int return_register,
                           struct rule_draft *ret)
{
    const struct place sp = machine->registers[arch->sp];
    const bool pops = return_register == NO_REGISTER;
    const struct place cfa = moved(sp, pops ? arch->word_bytes : 0);
    const struct place target = pops ? machine_load(machine, sp, 0) : machine->registers[return_register];
    const bool is_in_register = place_equals(target, initial(target.base)) && target.base != arch->sp;
    if (cfa.kind != PLACE_VALUE || (cfa.base == arch->sp && cfa.offset < 0) ||
        !(is_in_register || is_in_frame(arch, target) ||
          (target.kind == PLACE_MEMORY && target.base == cfa.base && cfa.base != arch->sp)))
        return false;
    rule_begin(ret, cfa, target);
    for (int reg = 0; reg < arch->register_count; reg++) {
        const struct place value = machine->registers[reg];
        /* What is popped may lie in the red zone, or be saved there by an instruction that we have seen. */
        if ((arch->callee_saved & REGISTER_BIT(reg)) &&
            (value.kind == PLACE_VALUE || is_in_frame(arch, value)))
            rule_save(ret, reg, value);
    }
    return true;
}

/* Where a register's value from the function's entry is now. */
static struct place find_saved(const struct arch *arch, const struct machine *machine, int reg,
                               int cfa_offset)
{
    const struct place sp = machine->registers[arch->sp];
    const bool is_intact = place_equals(machine->registers[reg], initial(reg));
    for (size_t i = 0; i < machine->slot_count; i++) {
        const struct machine_slot *slot = &machine->slots[i];
        const bool is_popped = sp.kind == PLACE_VALUE && slot->offset < sp.offset;
        /* The slot is better than the register, which another path may have changed. */
        if (slot->base == arch->sp && place_equals(slot->value, initial(reg)) && !(is_popped && is_intact))
            return place_of(PLACE_MEMORY, BASE_CFA, (int64_t)slot->offset - cfa_offset);
    }
    return is_intact ? initial(reg) : (struct place){0};
}

void machine_rule_now(const struct arch *arch, const struct machine *machine, int base,
                      struct rule_draft *ret)
{
    rule_for_entry(arch, ret);
    const int cfa_offset = ret->rule.cfa.offset;
    const struct place value = machine->registers[base];
    const bool leads_to_frame = value.kind == PLACE_VALUE && value.base == arch->sp;
    rule_begin(
        ret,
        leads_to_frame ? place_of(PLACE_VALUE, base, (int64_t)cfa_offset - value.offset) : (struct place){0},
        arch->link_register == NO_REGISTER ? ret->rule.return_address
                                           : find_saved(arch, machine, arch->link_register, cfa_offset));
    for (int reg = 0; reg < arch->register_count; reg++)
        if (arch->callee_saved & REGISTER_BIT(reg))
            rule_save(ret, reg, find_saved(arch, machine, reg, cfa_offset));
}
