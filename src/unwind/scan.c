#include "unwind/scan.h"

#include "unwind/check.h"
#include "unwind/record.h"

#define MOST_SCANNED_BYTES (128 * KIB)
/* Where CFI gives all but the size, as with alloca, a candidate is easier to check. */
#define MOST_SCANNED_BYTES_WITH_CFI (8 * MIB)

bool scan_read_site(struct walk *walk, uint64_t addr, struct site **ret)
{
    struct unwinder *unwinder = walk->unwinder;
    uint64_t word;
    if (unwinder->code.effort_left-- <= 0 || !step_read(walk, addr, &word))
        return false;
    word &= unwinder->address_mask;
    /* Most words are data, and get no site. A signal trampoline may have no code before it. */
    const bool may_be_code = module_is_code(unwinder->code.modules, word - 1) ||
                             (word % CODE_PAGE_BYTES == 0 && module_is_code(unwinder->code.modules, word));
    *ret = may_be_code ? site_find(unwinder, word, true) : NULL;
    if (*ret && !(*ret)->is_code)
        *ret = NULL;
    return true;
}

static bool has_fixed_slots(const struct rule *rule)
{
    return rule && rule->cfa.base != BASE_EXPRESSION && rule->return_address.kind == PLACE_MEMORY &&
           rule->return_address.base == BASE_CFA;
}

/* Steps by a rule as if its return address were at slot_addr. */
static bool step_at(struct walk *walk, const struct rule *model, uint64_t slot_addr,
                    const struct position *frame, struct position *caller)
{
    struct rule rule = *model;
    const int64_t height = (int64_t)(slot_addr - position_sp(walk, frame));
    rule.cfa = place_of(PLACE_VALUE, walk->arch->sp, height - rule.return_address.offset);
    return step_by_rule(walk, &rule, frame, caller);
}

struct candidate {
    enum verdict verdict;
    bool is_confirmed; /* the code from the call's target on leads to the frame, and to just this slot */
};

/* model is a rule that tells where the frame has its saved registers, or NULL. */
static struct candidate judge(struct walk *walk, const struct position *frame, const struct rule *model,
                              uint64_t slot_addr, const struct site *site, struct position *caller)
{
    const struct candidate refuted = {VERDICT_FALSE};
    struct candidate candidate = refuted;
    if (!site->is_readable)
        return (struct candidate){VERDICT_OPEN};
    if (site->call.kind <= CALL_UNSURE && site->method != FRAME_SIGNAL)
        return refuted;
    if (site->call.kind == CALL_DIRECT) {
        const struct arrival arrival = insight_arrival(walk->unwinder, frame->site, site->call.target);
        const bool has_size = has_fixed_slots(arrival.rule) && arrival.rule->cfa.kind != PLACE_UNKNOWN;
        const bool fits = has_size && slot_addr - position_sp(walk, frame) ==
                                          (uint64_t)((int64_t)arrival.rule->cfa.offset +
                                                     arrival.rule->return_address.offset);
        if (arrival.reach == REACH_NEVER || (arrival.reach == REACH_SURELY && has_size && !fits))
            return refuted;
        candidate.is_confirmed = fits && arrival.reach == REACH_SURELY;
        if (!has_fixed_slots(model) && (fits || arrival.reach == REACH_SURELY))
            model = arrival.rule;
    }
    struct rule_draft bare;
    const bool is_bare = !has_fixed_slots(model);
    if (is_bare) {
        rule_for_frame_pointer(walk->arch, &bare);
        /* Only where calls do not push is a return address sure to be part of a frame record. */
        bare.rule.saved_count = walk->arch->link_register != NO_REGISTER;
        model = &bare.rule;
    }
    if (!step_at(walk, model, slot_addr, frame, caller))
        return refuted;
    if (is_bare)
        record_settle_sp(walk, frame, caller);
    candidate.verdict = check_chain(walk, frame, caller, CHECK_MANY_FRAMES);
    return candidate;
}

static bool scan(struct walk *walk, const struct position *frame, const struct rule *model,
                 bool needs_confirmation, struct position *caller)
{
    const uint64_t sp = position_sp(walk, frame);
    const uint64_t reach_bytes = model ? MOST_SCANNED_BYTES_WITH_CFI : MOST_SCANNED_BYTES;
    struct site *site;
    caller->method = FRAME_SCAN;
    for (uint64_t addr = sp;
         addr - sp < reach_bytes && step_is_above(walk, frame, addr) && scan_read_site(walk, addr, &site);
         addr += walk->arch->word_bytes) {
        if (!site)
            continue;
        const struct candidate candidate = judge(walk, frame, model, addr, site, caller);
        if (candidate.verdict == VERDICT_FALSE)
            continue;
        if (candidate.is_confirmed || (candidate.verdict == VERDICT_SOUND && !needs_confirmation))
            return true;
        if (walk->is_trial)
            break;
        /* It may be the true one, and then any further out would leave a frame out. */
        needs_confirmation = true;
    }
    return false;
}

bool scan_for_caller(struct walk *walk, const struct position *frame, struct position *caller)
{
    /* A trial checks no chains, so it can take only what the code confirms. */
    return scan(walk, frame, frame->site->rule, walk->is_trial, caller);
}

bool scan_despite_rule(struct walk *walk, const struct position *frame, bool needs_confirmation,
                       struct position *caller)
{
    return scan(walk, frame, NULL, needs_confirmation || walk->is_trial, caller);
}

bool scan_finds_nearer(struct walk *walk, const struct position *frame, uint64_t limit)
{
    struct position caller;
    struct site *site;
    const uint64_t sp = position_sp(walk, frame);
    for (uint64_t addr = sp; !walk->is_trial && addr < limit && addr - sp < MOST_SCANNED_BYTES &&
                             scan_read_site(walk, addr, &site);
         addr += walk->arch->word_bytes) {
        const enum verdict verdict =
            site ? judge(walk, frame, NULL, addr, site, &caller).verdict : VERDICT_FALSE;
        if (verdict == VERDICT_SOUND || (verdict == VERDICT_OPEN && !frame->site->is_readable))
            return true;
    }
    return false;
}
