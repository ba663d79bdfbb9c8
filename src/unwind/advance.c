#include "unwind/advance.h"

#include "unwind/check.h"
#include "unwind/derive.h"
#include "unwind/go.h"
#include "unwind/record.h"
#include "unwind/scan.h"

/* The new thread comes out of clone with a result of 0, and may share its creator's CFI for a while. */
static bool is_newborn(struct walk *walk, const struct position *frame)
{
    const int result = walk->arch->syscall_result;
    return !frame->site->is_return_addr && registers_has(&frame->registers, result) &&
           frame->registers.values[result] == 0 &&
           insight_role(walk->unwinder, frame->site) == ROLE_AFTER_CLONE;
}

bool advance_is_outermost(struct walk *walk, const struct position *frame)
{
    struct site *site = frame->site;
    if (site->rule && site->rule->return_address.kind == PLACE_UNKNOWN)
        return true;
    if (!site->is_readable)
        return false;
    /* On aarch64 a null frame pointer ends the chain, as where a fiber's function returns to. */
    const int fp = walk->arch->fp;
    if (walk->arch->link_register != NO_REGISTER && site->module && site->is_return_addr &&
        site->call.kind == CALL_NONE && site->method != FRAME_SIGNAL &&
        registers_has(&frame->registers, fp) && frame->registers.values[fp] == 0)
        return true;
    const enum role role = insight_role(walk->unwinder, site);
    return role == ROLE_AFTER_CLONE && !site->is_return_addr ? is_newborn(walk, frame)
                                                             : role != ROLE_ORDINARY;
}

/* A table has found a return address that follows no call. */
static bool is_planted_rightly(struct walk *walk, struct position *caller)
{
    const struct site *site = caller->site;
    if (!site->is_return_addr || site->method == FRAME_SIGNAL || advance_is_outermost(walk, caller))
        return true;
    if (site->call.kind == CALL_UNSURE || !site->module)
        return true;
    /* Compilers return only to calls. Assembly may do otherwise, and can show it by leading on. */
    const bool is_assembly = !site->rule || site->rule->cfa.base == BASE_EXPRESSION;
    struct position next;
    if (is_assembly && !walk->is_trial) {
        walk->is_trial = true;
        const bool leads_on = advance(walk, caller, &next);
        walk->is_trial = false;
        if (leads_on)
            return true;
    }
    return step_fail(walk, STACK_END_BAD_RETURN_ADDRESS);
}

bool advance_from_entry(struct walk *walk, const struct position *frame, struct position *caller)
{
    struct rule_draft draft;
    rule_for_entry(walk->arch, &draft);
    caller->method = FRAME_ANALYSIS;
    if (!step_by_rule(walk, &draft.rule, frame, caller))
        return false;
    return (caller->site->call.kind != CALL_NONE && check_link(walk, frame, caller) != REACH_NEVER) ||
           step_fail(walk, STACK_END_BAD_RETURN_ADDRESS);
}

static bool passes(struct walk *walk, const struct position *frame, const struct position *caller,
                   enum trust trust)
{
    const enum call_kind call = caller->site->call.kind;
    if (trust == TRUST_WEAK || call <= CALL_UNSURE)
        return check_chain(walk, frame, caller, trust == TRUST_WEAK ? CHECK_MANY_FRAMES : CHECK_FEW_FRAMES) ==
               VERDICT_SOUND;
    if (trust == TRUST_FIRM)
        return check_link(walk, frame, caller) != REACH_NEVER;
    return check_chain(walk, frame, caller, CHECK_FEW_FRAMES) != VERDICT_FALSE;
}

/* What the guesses that failed have shown. */
struct failures {
    bool lacks_register;
    int firm_count;
    enum stack_end firm_end; /* why the last firm one failed */
};

static bool fail_guess(struct failures *failures, const struct guess *guess, enum stack_end why)
{
    if (guess->trust == TRUST_FIRM) {
        failures->firm_count++;
        failures->firm_end = why;
    }
    return false;
}

/* A rule that would leave the frame pointer pointing into the frame has missed how that was built. */
static bool strands_frame_pointer(const struct walk *walk, const struct position *frame,
                                  const struct position *caller)
{
    const int fp = walk->arch->fp;
    return (caller->kept & caller->registers.known & REGISTER_BIT(fp)) &&
           caller->registers.values[fp] >= position_sp(walk, frame) &&
           caller->registers.values[fp] + walk->arch->word_bytes == caller->slot_addr;
}

/* To read where a wrong guess points could cost a running thread a stop. */
static bool leaves_stack(const struct walk *walk, const struct position *frame, const struct rule *rule)
{
    const int base = rule->cfa.base;
    return base != walk->arch->sp && registers_has(&frame->registers, base) &&
           !step_is_above(walk, frame, frame->registers.values[base] + (uint64_t)rule->cfa.offset - 1);
}

static bool try_guess(struct walk *walk, const struct position *frame, const struct guess *guess,
                      struct position *caller, struct failures *failures)
{
    if (guess->trust != TRUST_FIRM && leaves_stack(walk, frame, guess->rule))
        return false;
    if (!step_by_rule(walk, guess->rule, frame, caller)) {
        failures->lacks_register |= walk->end == STACK_END_UNKNOWN_REGISTER;
        return walk->end != STACK_END_UNKNOWN_REGISTER && fail_guess(failures, guess, walk->end);
    }
    if (position_sp(walk, caller) < position_sp(walk, frame))
        return fail_guess(failures, guess, STACK_END_NO_PROGRESS);
    if (guess->trust != TRUST_FIRM && guess->rule->cfa.base == walk->arch->fp)
        record_undo_realignment(walk, frame, caller);
    if (!strands_frame_pointer(walk, frame, caller) && passes(walk, frame, caller, guess->trust))
        return true;
    return caller->site->call.kind == CALL_NONE && fail_guess(failures, guess, STACK_END_BAD_RETURN_ADDRESS);
}

static bool try_guesses(struct walk *walk, const struct position *frame, struct position *caller,
                        bool are_weak, struct failures *failures)
{
    caller->method = FRAME_ANALYSIS;
    for (int source = 0; source < GUESS_SOURCE_COUNT; source++) {
        const struct guesses *guesses = insight_guesses(walk->unwinder, frame->site, source);
        const int earlier_count = failures->firm_count;
        /* Where the frame pointer has been overwritten, another register would only hide that. */
        for (size_t i = 0; i < guesses->count && failures->firm_count == earlier_count; i++)
            if ((guesses->items[i].trust == TRUST_WEAK) == are_weak &&
                try_guess(walk, frame, &guesses->items[i], caller, failures))
                return true;
    }
    return false;
}

static bool try_frame_pointer(struct walk *walk, const struct position *frame, struct position *caller)
{
    const uint64_t fp = frame->registers.values[walk->arch->fp];
    struct rule_draft draft;
    rule_for_frame_pointer(walk->arch, &draft);
    caller->method = FRAME_POINTER;
    if (!registers_has(&frame->registers, walk->arch->fp) || fp % walk->arch->word_bytes ||
        !step_is_above(walk, frame, fp) || !step_by_rule(walk, &draft.rule, frame, caller))
        return false;
    record_settle_sp(walk, frame, caller);
    if (!frame->site->module && !caller->site->module && fp > position_sp(walk, frame))
        record_undo_extension(walk, fp, caller);
    /* Code that keeps no frame pointer leaves that of some caller in the register. */
    if (frame->site->module && check_link(walk, frame, caller) != REACH_SURELY &&
        scan_finds_nearer(walk, frame, fp))
        return false;
    return passes(walk, frame, caller, TRUST_LIKELY);
}

static bool advance_without_table(struct walk *walk, struct position *frame, struct position *caller)
{
    if (advance_is_outermost(walk, frame))
        return step_fail(walk, STACK_END_COMPLETE);
    struct failures failures = {0};
    if (try_guesses(walk, frame, caller, false, &failures))
        return true;
    /* To go on from here would be to step over the damage. */
    if (failures.firm_count && frame->method != FRAME_POINTER)
        return step_fail(walk, failures.firm_end);
    if (try_guesses(walk, frame, caller, true, &failures) || try_frame_pointer(walk, frame, caller))
        return true;
    const bool lacks_fp = !registers_has(&frame->registers, walk->arch->fp);
    if ((failures.lacks_register || lacks_fp) && step_take_registers(walk))
        return false;
    return scan_for_caller(walk, frame, caller) ||
           step_fail(walk, failures.lacks_register ? STACK_END_UNKNOWN_REGISTER : STACK_END_NO_RULE);
}

/* The CFI of hand-written code often holds only at its calls, and not where it builds or takes down a frame.
 */
static bool overrule_table(struct walk *walk, const struct position *frame, struct position *caller)
{
    const enum stack_end end = walk->end;
    struct failures failures = {0};
    if (try_guesses(walk, frame, caller, false, &failures) &&
        check_chain(walk, frame, caller, CHECK_FEW_FRAMES) == VERDICT_SOUND)
        return true;
    /* Where the CFI is exact, the stack is damaged, and a free search would step over that. */
    return scan_despite_rule(walk, frame, !insight_is_cfi_loose(walk->unwinder, frame->site), caller) ||
           step_fail(walk, end);
}

/* Part of the way through sigreturn, the kernel has put back the stack pointer and not yet the pc. */
static bool leave_trampoline(struct walk *walk, const struct position *frame, struct position *caller)
{
    return step_by_rule(walk, frame->site->rule, frame, caller) &&
           (caller->site->is_code || step_fail(walk, STACK_END_MOVED));
}

bool advance(struct walk *walk, struct position *frame, struct position *caller)
{
    const struct site *site = frame->site;
    if (!site->rule)
        return site->is_code ? advance_without_table(walk, frame, caller)
                             : advance_from_entry(walk, frame, caller);
    /* Where a return address follows no call, the rule may be that of the code before. */
    const bool is_planted = site->is_return_addr && site->call.kind == CALL_NONE && site->method == FRAME_CFI;
    if (is_planted ? advance_is_outermost(walk, frame) : is_newborn(walk, frame))
        return step_fail(walk, STACK_END_COMPLETE);
    caller->method = site->method;
    if (site->switches_stacks)
        return go_leave_switch(walk, frame, caller);
    if (site->method == FRAME_SIGNAL && !site->is_return_addr)
        return leave_trampoline(walk, frame, caller);
    if ((step_by_rule(walk, site->rule, frame, caller) ||
         (walk->end == STACK_END_UNKNOWN_REGISTER && derive_and_step(walk, frame, caller))) &&
        (caller->site->call.kind > CALL_UNSURE || is_planted_rightly(walk, caller)))
        return true;
    return walk->end == STACK_END_BAD_RETURN_ADDRESS && !site->is_return_addr && site->method == FRAME_CFI &&
           overrule_table(walk, frame, caller);
}
