#include "unwind/rule.h"

void rule_begin(struct rule_draft *draft, struct place cfa, struct place return_address)
{
    draft->rule = (struct rule){.cfa = cfa, .return_address = return_address, .saved = draft->saved};
}

void rule_save(struct rule_draft *draft, int reg, struct place place)
{
    place.reg = (uint8_t)reg;
    if (place_equals(place, place_of(PLACE_VALUE, reg, 0)))
        draft->rule.kept |= REGISTER_BIT(reg);
    else if (place.kind != PLACE_UNKNOWN)
        draft->saved[draft->rule.saved_count++] = place;
}

const struct rule *rule_copy(const struct rule *rule, struct arena *arena)
{
    const size_t saved_bytes = rule->saved_count * sizeof *rule->saved;
    struct rule *copy = arena_alloc(arena, 1, sizeof *copy + saved_bytes);
    if (copy) {
        *copy = *rule;
        copy->saved = memcpy(copy + 1, rule->saved, saved_bytes);
    }
    return copy;
}

void rule_for_entry(const struct arch *arch, struct rule_draft *draft)
{
    if (arch->link_register == NO_REGISTER)
        rule_begin(draft, place_of(PLACE_VALUE, arch->sp, arch->word_bytes),
                   place_of(PLACE_MEMORY, BASE_CFA, -arch->word_bytes));
    else
        rule_begin(draft, place_of(PLACE_VALUE, arch->sp, 0), place_of(PLACE_VALUE, arch->link_register, 0));
    draft->rule.kept = arch->callee_saved;
}

void rule_for_frame_pointer(const struct arch *arch, struct rule_draft *draft)
{
    rule_begin(draft, place_of(PLACE_VALUE, arch->fp, 2 * arch->word_bytes),
               place_of(PLACE_MEMORY, BASE_CFA, -arch->word_bytes));
    rule_save(draft, arch->fp, place_of(PLACE_MEMORY, BASE_CFA, -2 * arch->word_bytes));
}

static struct place context_place(const struct arch *arch, const struct signal_layout *layout, int reg)
{
    return place_of(PLACE_MEMORY, BASE_CFA,
                    layout->context_offset + layout->context_slots[reg] * arch->word_bytes);
}

void rule_for_signal(const struct arch *arch, const struct signal_layout *layout, int popped_bytes,
                     struct rule_draft *draft)
{
    rule_begin(draft, place_of(PLACE_VALUE, arch->sp, -popped_bytes), context_place(arch, layout, arch->pc));
    draft->rule.is_signal_frame = draft->rule.caller_was_interrupted = true;
    for (int reg = 0; reg < arch->register_count; reg++)
        if (reg != arch->pc)
            rule_save(draft, reg, context_place(arch, layout, reg));
}
