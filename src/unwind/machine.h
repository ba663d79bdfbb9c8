/* A processor that runs instructions on symbols: each register and stack slot holds a place, in terms of
 * the registers and memory at the start. */
#pragma once

#include "arch/instruction.h"
#include "unwind/rule.h"

#define MACHINE_MAX_SLOTS 24

struct machine {
    struct place registers[REGISTER_LIMIT];
    size_t slot_count;
    struct machine_slot {
        uint8_t base;
        int32_t offset;
        struct place value;
    } slots[MACHINE_MAX_SLOTS];
};

void machine_begin(const struct arch *arch, struct machine *machine);
/* A call runs up to its return. */
void machine_run(const struct arch *arch, struct machine *machine, const struct instruction *instruction);

/* The word at address + offset. */
struct place machine_load(const struct machine *machine, struct place address, int64_t offset);

/* Whether the frame pointer points at the value that it had at the start. */
bool machine_has_frame_record(const struct arch *arch, const struct machine *machine);

/* The rule at the start, for a machine that is about to return to return_register or, if there is none, to
 * the address on top of the stack. */
bool machine_rule_at_start(const struct arch *arch, const struct machine *machine, int return_register,
                           struct rule_draft *ret);

/* The rule now, based on a register, for a machine that started at a function's entry. If the register
 * does not lead to the frame, the rule's CFA is unknown. */
void machine_rule_now(const struct arch *arch, const struct machine *machine, int base,
                      struct rule_draft *ret);
