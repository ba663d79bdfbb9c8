#include "unwind/go.h"

#include "runtime/pclntab.h"
#include "unwind/check.h"
#include "unwind/scan.h"

#define SWITCH_FRAME_WORDS 8
#define MOST_CALLER_FRAME_BYTES (4 * KIB)

enum go_kind {
    GO_ORDINARY,
    GO_OUTERMOST,
    GO_ABANDONS, /* what it calls runs on the system stack, and never returns to the goroutine */
    GO_SWITCHES,
    GO_INJECTED, /* a signal handler makes it seem to have been called */
};

/* Before Go 1.17 the table has no flags, and those since do not tell these apart. */
static const struct {
    const char *name;
    enum go_kind kind;
} special_functions[] = {
    {"runtime.goexit", GO_OUTERMOST},     {"runtime.mstart", GO_OUTERMOST},
    {"runtime.rt0_go", GO_OUTERMOST},     {"runtime.mcall", GO_ABANDONS},
    {"runtime.morestack", GO_ABANDONS},   {"runtime.clone", GO_ABANDONS},
    {"runtime.systemstack", GO_SWITCHES}, {"runtime.asmcgocall", GO_SWITCHES},
    {"runtime.cgocallback", GO_SWITCHES}, {"runtime.asyncPreempt", GO_INJECTED},
    {"runtime.sigpanic", GO_INJECTED},    {"runtime.sigpanic0", GO_INJECTED},
};

static enum go_kind kind_of(const struct go_function *function)
{
    for (size_t i = 0; i < ARRAY_COUNT(special_functions); i++)
        if (strcmp(function->name, special_functions[i].name) == 0)
            return special_functions[i].kind;
    return function->flags & GO_FUNCTION_WRITES_SP ? GO_SWITCHES : GO_ORDINARY;
}

static void draft_rule(const struct arch *arch, int64_t frame_bytes, enum go_kind kind,
                       struct rule_draft *draft)
{
    const int word = arch->word_bytes;
    rule_for_entry(arch, draft);
    struct rule *rule = &draft->rule;
    rule->cfa = place_of(PLACE_VALUE, arch->sp, rule->cfa.offset + frame_bytes);
    rule->kept = frame_bytes ? 0 : REGISTER_BIT(arch->fp);
    rule->caller_was_interrupted = kind == GO_INJECTED;
    if (arch->link_register == NO_REGISTER) {
        if (frame_bytes && word == 8)
            rule_save(draft, arch->fp, place_of(PLACE_MEMORY, BASE_CFA, -2 * word));
        return;
    }
    if (frame_bytes) {
        rule->return_address = place_of(PLACE_MEMORY, arch->sp, 0);
        rule_save(draft, arch->fp, place_of(PLACE_MEMORY, arch->sp, -word));
    }
    if (kind == GO_INJECTED) {
        rule_save(draft, arch->link_register, place_of(PLACE_MEMORY, BASE_CFA, 0));
        rule_save(draft, arch->sp, place_of(PLACE_VALUE, BASE_CFA, 2 * word));
    }
}

bool go_find_rule(struct unwinder *unwinder, struct site *site)
{
    const uint64_t addr = site_lookup_addr(site) - site->module->span.bias;
    const struct pclntab *table = module_go_table(site->module);
    struct go_function function;
    uint64_t frame_bytes;
    if (!table || !pclntab_find(table, addr, &function) ||
        !pclntab_frame_bytes(table, &function, addr, &frame_bytes) || frame_bytes > GIB)
        return false;
    const enum go_kind kind = kind_of(&function);
    struct rule_draft draft;
    draft_rule(unwinder->arch, (int64_t)frame_bytes, kind, &draft);
    if (kind == GO_OUTERMOST || (kind == GO_ABANDONS && site->is_return_addr))
        draft.rule.return_address = (struct place){0};
    else
        site->switches_stacks = kind == GO_SWITCHES || kind == GO_ABANDONS;
    site->rule = site_keep_rule(unwinder, &draft.rule);
    site->method = FRAME_GO;
    return true;
}

/* Takes the step as it would have been before the switch. */
static bool step_from(struct walk *walk, const struct position *frame, uint64_t old_sp,
                      struct position *caller)
{
    struct position before = *frame;
    registers_set(&before.registers, walk->arch->sp, old_sp);
    return step_by_rule(walk, frame->site->rule, &before, caller) && caller->site->call.kind > CALL_UNSURE &&
           check_chain(walk, frame, caller, CHECK_FEW_FRAMES) != VERDICT_FALSE;
}

/* A goroutine begins with the bounds of its stack. */
static bool sp_at_depth(struct walk *walk, uint64_t goroutine, uint64_t depth, uint64_t *ret)
{
    uint8_t bytes[2 * sizeof(uint64_t)];
    const size_t word = walk->arch->word_bytes;
    if (depth == 0 || depth > GIB || depth % word)
        return false;
    struct cursor bounds =
        cursor_over(bytes, snapshot_read_fresh(walk->unwinder->snapshot, goroutine, bytes, 2 * word));
    const uint64_t low = cursor_word(&bounds, word), high = cursor_word(&bounds, word);
    *ret = high - depth;
    return cursor_ok(&bounds) && low < high && high - low <= GIB && depth < high - low;
}

/* A call into C notes the goroutine and the depth of its stack, side by side, since the stack may move. */
static bool leave_by_depth(struct walk *walk, const struct position *frame, struct position *caller)
{
    uint64_t previous = 0, word, sp;
    for (int i = 0; i < SWITCH_FRAME_WORDS &&
                    step_read(walk, position_sp(walk, frame) + i * walk->arch->word_bytes, &word);
         i++) {
        if ((sp_at_depth(walk, word, previous, &sp) || sp_at_depth(walk, previous, word, &sp)) &&
            step_from(walk, frame, sp, caller))
            return true;
        previous = word;
    }
    return false;
}

/* Where a frame of this rule has its stack pointer, given its frame pointer. */
static uint64_t sp_below(const struct arch *arch, const struct rule *rule, uint64_t fp)
{
    if (arch->link_register != NO_REGISTER)
        return fp + arch->word_bytes;
    return fp + 2 * (uint64_t)arch->word_bytes - (uint64_t)rule->cfa.offset;
}

/* A switch leaves the frame pointer alone: it is the function's own, or its caller's if it has no frame. */
static bool leave_by_frame_pointer(struct walk *walk, const struct position *frame, struct position *caller)
{
    const struct arch *arch = walk->arch;
    const uint64_t fp = frame->registers.values[arch->fp];
    const struct mapping *mapping = snapshot_find_mapping(walk->unwinder->snapshot, fp);
    if (!registers_has(&frame->registers, arch->fp) || !mapping || fp % arch->word_bytes)
        return false;
    if (!(frame->site->rule->kept & REGISTER_BIT(arch->fp)))
        return step_from(walk, frame, sp_below(arch, frame->site->rule, fp), caller);
    /* Upwards, since the source copies a stack from the address that is asked for. */
    struct site *site;
    for (uint64_t addr = fp - MIN(fp - mapping->start, MOST_CALLER_FRAME_BYTES);
         addr < fp && scan_read_site(walk, addr, &site); addr += arch->word_bytes)
        if (site && site->method == FRAME_GO && site->rule &&
            sp_below(arch, site->rule, fp) == addr + arch->word_bytes && step_from(walk, frame, addr, caller))
            return true;
    return false;
}

bool go_leave_switch(struct walk *walk, const struct position *frame, struct position *caller)
{
    if ((frame->site->is_return_addr && leave_by_depth(walk, frame, caller)) ||
        (!frame->site->is_return_addr && step_from(walk, frame, position_sp(walk, frame), caller)) ||
        leave_by_frame_pointer(walk, frame, caller) ||
        step_from(walk, frame, position_sp(walk, frame), caller))
        return true;
    if (!registers_has(&frame->registers, walk->arch->fp))
        step_take_registers(walk);
    return step_fail(walk, STACK_END_NO_RULE);
}
