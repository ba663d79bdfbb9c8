#include "unwind/derive.h"

#include "unwind/advance.h"
#include "unwind/check.h"
#include "unwind/scan.h"

#define MOST_CALLER_FRAME_BYTES (16 * KIB)
#define MOST_CALLER_CODE_BYTES (8 * KIB)

static void set_base(struct position *frame, uint64_t cfa)
{
    const struct place *place = &frame->site->rule->cfa;
    registers_set(&frame->registers, place->base, cfa - (uint64_t)place->offset);
}

static bool derive_base(struct walk *walk, struct position *frame, struct position *caller)
{
    uint64_t frame_bytes;
    if (!insight_frame_bytes(walk->unwinder, frame->site, &frame_bytes))
        return false;
    struct position tried = *frame;
    set_base(&tried, position_sp(walk, frame) + frame_bytes);
    if (!step_by_rule(walk, frame->site->rule, &tried, caller))
        return false;
    const struct site *site = caller->site;
    const bool is_plain = site->call.kind > CALL_UNSURE || site->method == FRAME_SIGNAL || !site->module;
    if (!is_plain && !advance_is_outermost(walk, caller))
        return false;
    *frame = tried;
    return true;
}

/* Whether the frame was called from just before addr, in a function that outer called. */
static bool fits_between(struct walk *walk, const struct position *frame, uint64_t addr,
                         const struct site *outer)
{
    struct position tried = *frame, caller, next;
    registers_set(&tried.registers, walk->arch->link_register, addr);
    return step_by_rule(walk, frame->site->rule, &tried, &caller) &&
           check_link(walk, frame, &caller) == REACH_SURELY && caller.site->rule &&
           step_by_rule(walk, caller.site->rule, &caller, &next) && next.site == outer &&
           check_link(walk, &caller, &next) == REACH_SURELY &&
           check_chain(walk, &caller, &next, CHECK_MANY_FRAMES) == VERDICT_SOUND;
}

/* Counts the calls in outer's callee that fit, and gives the return address of the last. */
static int find_calls_between(struct walk *walk, const struct position *frame, const struct site *outer,
                              uint64_t *ret)
{
    struct instruction instruction;
    const uint64_t start = outer->call.target;
    int count = 0;
    for (uint64_t addr = start;
         addr - start < MOST_CALLER_CODE_BYTES && code_decode(&walk->unwinder->code, addr, &instruction);) {
        addr += instruction.size;
        if (instruction.flow == FLOW_CALL && instruction.target_kind == TARGET_DIRECT &&
            insight_reach(walk->unwinder, frame->site, instruction.target) == REACH_SURELY &&
            fits_between(walk, frame, addr, outer)) {
            *ret = addr;
            count++;
        }
    }
    return count;
}

/* A leaf's return address is in the link register alone. But the next one is on the stack, the call before
 * that names the leaf's caller, and the caller may call the leaf in just one place. */
static bool derive_link_register(struct walk *walk, struct position *frame, struct position *caller)
{
    const uint64_t sp = position_sp(walk, frame);
    struct site *outer;
    for (uint64_t addr = sp; addr - sp < MOST_CALLER_FRAME_BYTES && step_is_above(walk, frame, addr) &&
                             scan_read_site(walk, addr, &outer);
         addr += walk->arch->word_bytes) {
        uint64_t return_addr = 0;
        const int count = outer && outer->call.kind == CALL_DIRECT
                              ? find_calls_between(walk, frame, outer, &return_addr)
                              : 0;
        if (count > 1)
            break;
        if (count == 1) {
            registers_set(&frame->registers, walk->arch->link_register, return_addr);
            return step_by_rule(walk, frame->site->rule, frame, caller);
        }
    }
    return false;
}

bool derive_and_step(struct walk *walk, struct position *frame, struct position *caller)
{
    const struct rule *rule = frame->site->rule;
    const bool lacks_base =
        rule->cfa.base < REGISTER_LIMIT && !registers_has(&frame->registers, rule->cfa.base);
    const bool lacks_return_addr =
        rule->return_address.base < REGISTER_LIMIT && rule->return_address.kind == PLACE_VALUE;
    if (lacks_base && derive_base(walk, frame, caller))
        return true;
    if (rule->return_address.base == walk->arch->link_register && !walk->is_trial &&
        derive_link_register(walk, frame, caller))
        return true;
    if (step_take_registers(walk) || lacks_return_addr || !scan_for_caller(walk, frame, caller))
        return step_fail(walk, STACK_END_UNKNOWN_REGISTER);
    if (lacks_base)
        set_base(frame, position_sp(walk, caller));
    return true;
}
