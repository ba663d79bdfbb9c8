#include "unwind/advance.h"

#include "unwind/check.h"
#include "unwind/derive.h"
#include "unwind/go.h"
#include "unwind/scan.h"

/* An interpreter's locals, at most. */
#define MOST_EXTENSION_BYTES (512 * KIB)

bool advance_is_outermost(struct walk *walk, const struct position *frame)
{
    struct site *site = frame->site;
    if (site->rule && site->rule->return_address.kind == PLACE_UNKNOWN)
        return true;
    if (!site->is_readable)
        return false;
    const enum role role = insight_role(walk->unwinder, site);
    const int result = walk->arch->syscall_result;
    if (role == ROLE_AFTER_CLONE && !site->is_return_addr)
        return registers_has(&frame->registers, result) && frame->registers.values[result] == 0;
    return role != ROLE_ORDINARY;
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

/* After a call through a bad pointer, the return address is still where the call put it. */
static bool leave_wild_call(struct walk *walk, const struct position *frame, struct position *caller)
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
    enum stack_end firm_end; /* why a firm one failed; STACK_END_NO_RULE if none did */
};

static bool try_guesses(struct walk *walk, const struct position *frame, struct position *caller,
                        bool are_weak, struct failures *failures)
{
    caller->method = FRAME_ANALYSIS;
    for (int source = 0; source < GUESS_SOURCE_COUNT; source++) {
        const struct guesses *guesses = insight_guesses(walk->unwinder, frame->site, source);
        for (size_t i = 0; i < guesses->count; i++) {
            const struct guess *guess = &guesses->items[i];
            if ((guess->trust == TRUST_WEAK) != are_weak)
                continue;
            if (step_by_rule(walk, guess->rule, frame, caller)) {
                if (position_sp(walk, caller) >= position_sp(walk, frame) &&
                    passes(walk, frame, caller, guess->trust))
                    return true;
            } else if (walk->end == STACK_END_UNKNOWN_REGISTER) {
                failures->lacks_register = true;
            } else if (guess->trust == TRUST_FIRM) {
                failures->firm_end = walk->end;
            }
        }
    }
    return false;
}

/* Where the frame record is at the bottom of a frame, it tells nothing of the caller's stack pointer. The
 * caller's own rule does: it says how far below the CFA the record lies. */
static void settle_sp_by_rule(struct walk *walk, const struct rule *rule, struct position *caller)
{
    const struct arch *arch = walk->arch;
    for (size_t i = 0; rule->cfa.base == arch->sp && i < rule->saved_count; i++) {
        const struct place *place = &rule->saved[i];
        if (place->reg != arch->fp || place->kind != PLACE_MEMORY ||
            (place->base != BASE_CFA && place->base != arch->sp))
            continue;
        const int64_t height = (int64_t)place->offset + (place->base == BASE_CFA ? rule->cfa.offset : 0);
        const uint64_t sp = caller->registers.values[arch->fp] - (uint64_t)height;
        if (sp >= position_sp(walk, caller))
            registers_set(&caller->registers, arch->sp, sp);
    }
}

void advance_settle_sp(struct walk *walk, struct position *caller)
{
    if (walk->arch->link_register == NO_REGISTER || !registers_has(&caller->registers, walk->arch->fp))
        return;
    if (caller->site->rule) {
        settle_sp_by_rule(walk, caller->site->rule, caller);
        return;
    }
    const struct guesses *guesses = insight_guesses(walk->unwinder, caller->site, GUESS_FROM_EXITS);
    if (guesses->count)
        settle_sp_by_rule(walk, guesses->items[0].rule, caller);
}

/* An interpreter makes room for its locals in its caller's frame, and notes below its frame record where
 * that frame used to end. */
static void undo_extension(struct walk *walk, uint64_t fp, struct position *caller)
{
    uint64_t sp;
    if (step_read(walk, fp - walk->arch->word_bytes, &sp) && sp % walk->arch->word_bytes == 0 &&
        sp - position_sp(walk, caller) <= MOST_EXTENSION_BYTES && step_is_above(walk, caller, sp))
        registers_set(&caller->registers, walk->arch->sp, sp);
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
    advance_settle_sp(walk, caller);
    if (!frame->site->module && !caller->site->module && fp > position_sp(walk, frame))
        undo_extension(walk, fp, caller);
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
    struct failures failures = {.firm_end = STACK_END_NO_RULE};
    if (try_guesses(walk, frame, caller, false, &failures))
        return true;
    /* To go on from here would be to step over the damage. */
    if (failures.firm_end != STACK_END_NO_RULE && frame->method != FRAME_POINTER)
        return step_fail(walk, failures.firm_end);
    if (try_guesses(walk, frame, caller, true, &failures) || try_frame_pointer(walk, frame, caller))
        return true;
    const bool lacks_fp = !registers_has(&frame->registers, walk->arch->fp);
    if ((failures.lacks_register || lacks_fp) && step_take_registers(walk))
        return false;
    return scan_for_caller(walk, frame, caller) ||
           step_fail(walk, failures.lacks_register ? STACK_END_UNKNOWN_REGISTER : STACK_END_NO_RULE);
}

bool advance(struct walk *walk, struct position *frame, struct position *caller)
{
    const struct site *site = frame->site;
    if (!site->rule)
        return site->is_code ? advance_without_table(walk, frame, caller)
                             : leave_wild_call(walk, frame, caller);
    caller->method = site->method;
    if (site->switches_stacks)
        return go_leave_switch(walk, frame, caller);
    if (!step_by_rule(walk, site->rule, frame, caller) &&
        (walk->end != STACK_END_UNKNOWN_REGISTER || !derive_and_step(walk, frame, caller)))
        return false;
    return caller->site->call.kind > CALL_UNSURE || is_planted_rightly(walk, caller);
}
