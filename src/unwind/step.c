#include "unwind/step.h"

#include "unwind/expression.h"

#define MOST_OVERFLOW_BYTES (64 * KIB)
#define MOST_BYTES_ABOVE_FIBER 128

static bool move_window(struct walk *walk, uint64_t addr)
{
    VECTOR_FOR_EACH (region, &walk->thread->regions)
        if (range_contains(region->start, region->size, addr, walk->arch->word_bytes)) {
            walk->window = *region;
            return true;
        }
    return false;
}

static bool fetch(struct walk *walk, uint64_t addr)
{
    struct reader *reader = walk->unwinder->snapshot->reader;
    if (walk->was_retaken)
        return false;
    if (move_window(walk, addr))
        return true;
    walk->end = STACK_END_UNREADABLE;
    if (!reader->ops->read_stack)
        return false;
    walk->window = (struct region){0};
    const enum stack_read result =
        reader->ops->read_stack(reader, walk->thread, addr, walk->arch->word_bytes, &walk->end);
    walk->was_retaken = result == STACK_READ_RETAKEN;
    if (result == STACK_READ_FAILED &&
        (walk->end == STACK_END_MOVED || walk->end == STACK_END_TIMEOUT || walk->end == STACK_END_BYTE_LIMIT))
        walk->refusal = walk->end;
    return result == STACK_READ_OK && move_window(walk, addr);
}

static inline bool read_word(struct walk *walk, uint64_t addr, uint64_t *ret)
{
    const size_t size = walk->arch->word_bytes;
    if (!range_contains(walk->window.start, walk->window.size, addr, size) && !fetch(walk, addr))
        return false;
    struct cursor word = cursor_over(walk->window.bytes + (addr - walk->window.start), size);
    *ret = size == sizeof(uint64_t) ? cursor_u64(&word) : cursor_u32(&word);
    return true;
}

bool step_read(struct walk *walk, uint64_t addr, uint64_t *ret)
{
    return read_word(walk, addr, ret);
}

bool step_is_above(const struct walk *walk, const struct position *frame, uint64_t addr)
{
    const struct mapping *mapping = snapshot_find_mapping(walk->unwinder->snapshot, addr);
    const uint64_t sp = position_sp(walk, frame);
    /* After an overflow, the stack pointer is a little below its stack. */
    return mapping && addr >= sp && (sp >= mapping->start || mapping->start - sp <= MOST_OVERFLOW_BYTES);
}

bool step_take_registers(struct walk *walk)
{
    struct reader *reader = walk->unwinder->snapshot->reader;
    if (walk->may_take_registers && !walk->is_trial && !walk->was_retaken && reader->ops->take_registers) {
        walk->may_take_registers = false;
        walk->was_retaken = reader->ops->take_registers(reader, walk->thread);
    }
    if (walk->was_retaken)
        walk->window = (struct region){0};
    return walk->was_retaken;
}

/* Some libraries begin a fiber's stack with a null return address. */
static bool is_fiber_base(const struct walk *walk, uint64_t pc, uint64_t cfa)
{
    const struct mapping *mapping = snapshot_find_mapping(walk->unwinder->snapshot, cfa - 1);
    return pc == 0 && mapping && mapping->end - cfa <= MOST_BYTES_ABOVE_FIBER;
}

static bool read_for_expression(void *walk, uint64_t addr, uint64_t *ret)
{
    return step_read(walk, addr, ret);
}

static bool evaluate(struct walk *walk, const struct expression *expression,
                     const struct registers *registers, uint64_t cfa, uint64_t *ret)
{
    const struct expression_inputs inputs = {registers, cfa, walk->arch->word_bytes, read_for_expression,
                                             walk};
    const enum expression_result result = expression_evaluate(expression, &inputs, ret);
    if (result == EXPRESSION_UNKNOWN_REGISTER)
        return step_fail(walk, STACK_END_UNKNOWN_REGISTER);
    if (result == EXPRESSION_INVALID)
        return step_fail(walk, STACK_END_NO_RULE);
    return result == EXPRESSION_OK;
}

/* A place's base plus its offset. */
static inline bool locate(struct walk *walk, const struct place *place, const struct registers *registers,
                          uint64_t cfa, uint64_t *ret)
{
    if (place->base == BASE_EXPRESSION)
        return evaluate(walk, place->expression, registers, cfa, ret);
    if (place->base != BASE_CFA && !registers_has(registers, place->base))
        return step_fail(walk, STACK_END_UNKNOWN_REGISTER);
    *ret = (place->base == BASE_CFA ? cfa : registers->values[place->base]) + (uint64_t)place->offset;
    return true;
}

static inline bool resolve(struct walk *walk, const struct place *place, const struct registers *registers,
                           uint64_t cfa, uint64_t *ret)
{
    return locate(walk, place, registers, cfa, ret) &&
           (place->kind == PLACE_VALUE || read_word(walk, *ret, ret));
}

static inline void restore(struct walk *walk, const struct place *place, const struct registers *registers,
                           uint64_t cfa, struct registers *caller)
{
    uint64_t value;
    if (!locate(walk, place, registers, cfa, &value))
        return;
    if (place->kind == PLACE_MEMORY) {
        /* In an epilogue, CFI still names the slots of registers that have been popped. */
        if (value < registers->values[walk->arch->sp] && !move_window(walk, value)) {
            if (!registers_has(registers, place->reg))
                return;
            value = registers->values[place->reg];
        } else if (!read_word(walk, value, &value)) {
            return;
        }
    }
    registers_set(caller, place->reg, value);
}

bool step_by_rule(struct walk *walk, const struct rule *rule, const struct position *frame,
                  struct position *caller)
{
    const struct registers *registers = &frame->registers;
    uint64_t cfa, pc;
    if (rule->return_address.kind == PLACE_UNKNOWN)
        return step_fail(walk, STACK_END_COMPLETE);
    if (!resolve(walk, &rule->cfa, registers, 0, &cfa) ||
        !locate(walk, &rule->return_address, registers, cfa, &pc))
        return false;
    caller->slot_addr = rule->return_address.kind == PLACE_MEMORY ? pc : 0;
    if (rule->return_address.kind == PLACE_MEMORY && !read_word(walk, caller->slot_addr, &pc))
        return false;
    pc &= walk->unwinder->address_mask;
    caller->kept = rule->kept;
    caller->registers.known = registers->known & rule->kept;
    for (uint64_t left = caller->registers.known; left; left &= left - 1)
        caller->registers.values[__builtin_ctzll(left)] = registers->values[__builtin_ctzll(left)];
    registers_set(&caller->registers, walk->arch->sp, cfa);
    registers_set(&caller->registers, walk->arch->pc, pc);
    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct place *place = &rule->saved[i];
        if (place->reg != walk->arch->sp)
            restore(walk, place, registers, cfa, &caller->registers);
        else if (!resolve(walk, place, registers, cfa, &caller->registers.values[place->reg]))
            return false;
    }
    caller->site = site_find(walk->unwinder, pc, !rule->caller_was_interrupted);
    if (!caller->site || (!caller->site->is_code && !rule->caller_was_interrupted))
        return step_fail(walk,
                         is_fiber_base(walk, pc, cfa) ? STACK_END_COMPLETE : STACK_END_BAD_RETURN_ADDRESS);
    return !walk->was_retaken;
}
