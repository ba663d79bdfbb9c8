#include "unwind/insight.h"

#include "runtime/jit.h"
#include "unwind/cfi.h"

#define MOST_PROLOGUE_DISTANCE_BYTES 16384
#define MOST_PROLOGUE_TRIES 16
#define PROLOGUE_INSTRUCTIONS 12
#define PROLOGUE_BYTES 48
#define FUNCTION_ALIGNMENT_BYTES 16
#define MOST_CFI_ROWS 32
#define LOOSE_CFI_INSTRUCTIONS 16
#define FIBER_END_INSTRUCTIONS 16

struct insight {
    bool has_function, has_role, has_frame_bytes;
    bool starts_at_entry; /* the function is no mere part of one */
    struct extent function;
    enum role role;
    uint64_t frame_bytes; /* or UNKNOWN_AMOUNT */
    struct guesses guesses[GUESS_SOURCE_COUNT];
};

static struct insight *insight_of(struct unwinder *unwinder, struct site *site)
{
    if (!site->insight)
        site->insight = ARENA_NEW(&unwinder->sites.arena, struct insight);
    unwinder->is_out_of_memory |= !site->insight;
    return site->insight;
}

static struct extent function_of(struct unwinder *unwinder, const struct site *site, struct insight *insight)
{
    if (insight->has_function)
        return insight->function;
    struct module_symbol symbol;
    struct jit_symbol generated;
    if (site->module && module_symbol_at(site->module, site_lookup_addr(site), &symbol)) {
        insight->function = (struct extent){symbol.start, symbol.size ? symbol.start + symbol.size : 0};
        insight->starts_at_entry = !strstr(symbol.name, ".cold");
    } else if (!site->module && unwinder->jit &&
               jit_find(unwinder->jit, site_lookup_addr(site), &generated)) {
        insight->function = (struct extent){generated.start, generated.start + generated.size};
        insight->starts_at_entry = true;
    }
    insight->has_function = true;
    return insight->function;
}

static struct goal goal_of(struct unwinder *unwinder, struct site *site)
{
    struct insight *insight = insight_of(unwinder, site);
    const uint64_t start = insight ? function_of(unwinder, site, insight).start : 0;
    return (struct goal){site->pc, site->is_return_addr, insight && insight->starts_at_entry ? start : 0};
}

static void add_guess(struct unwinder *unwinder, const struct site *site, struct guesses *guesses,
                      const struct rule *rule, enum trust trust)
{
    if (rule->cfa.kind == PLACE_UNKNOWN || rule->return_address.kind == PLACE_UNKNOWN ||
        guesses->count == ARRAY_COUNT(guesses->items))
        return;
    /* Generated code keeps to no convention. */
    const struct guess guess = {site_keep_rule(unwinder, rule),
                                site->module ? trust : MIN(trust, TRUST_LIKELY)};
    if (guess.rule)
        guesses->items[guesses->count++] = guess;
}

static void guess_from_exits(struct unwinder *unwinder, const struct site *site, struct extent function,
                             struct guesses *ret)
{
    struct exits exits;
    explore_exits(&unwinder->code, site->pc, site->is_return_addr, function, &exits);
    for (size_t i = 0; i < exits.count; i++)
        add_guess(unwinder, site, ret, &exits.items[i].draft.rule, exits.items[i].trust);
}

static void guess_from_machine(struct unwinder *unwinder, const struct site *site,
                               const struct machine *machine, enum trust trust, struct guesses *ret)
{
    const struct arch *arch = unwinder->arch;
    struct rule_draft draft;
    if (machine_has_frame_record(arch, machine)) {
        machine_rule_now(arch, machine, arch->fp, &draft);
        add_guess(unwinder, site, ret, &draft.rule, trust);
    }
    machine_rule_now(arch, machine, arch->sp, &draft);
    add_guess(unwinder, site, ret, &draft.rule, trust);
    /* Assembly that realigns the stack keeps the old pointer in a register of its choice. */
    for (int reg = 0; ret->count == 0 && reg < arch->register_count; reg++) {
        machine_rule_now(arch, machine, reg, &draft);
        add_guess(unwinder, site, ret, &draft.rule, MIN(trust, TRUST_LIKELY));
    }
}

static bool ends_function(const struct instruction *instruction)
{
    return instruction->is_padding || instruction->flow == FLOW_RETURN || instruction->flow == FLOW_JUMP ||
           instruction->flow == FLOW_TRAP ||
           (instruction->flow == FLOW_CALL && instruction->target_kind == TARGET_DIRECT);
}

static bool begins_to_build_frame(struct code *code, uint64_t addr)
{
    struct instruction instruction;
    for (int i = 0; i < PROLOGUE_INSTRUCTIONS && code_decode(code, addr, &instruction); i++) {
        for (int j = 0; j < instruction.effect_count; j++) {
            const struct effect *effect = &instruction.effects[j];
            if (effect->kind == EFFECT_COPY && effect->reg == code->arch->sp)
                return effect->base == effect->reg && effect->offset < 0;
        }
        if (instruction.flow == FLOW_CALL || ends_function(&instruction))
            break;
        addr += instruction.size;
    }
    return false;
}

/* Without a symbol: the nearest code before the goal that could be its function's beginning. Part of an
 * instruction can look like the end of a function, so one that is not aligned yields to one just before it.
 */
static bool approach_from_prologue(struct code *code, struct goal goal, struct approach *ret)
{
    const int alignment = code->arch->instruction_alignment;
    uint64_t last_tried = 0;
    int tries = 0, farthest = MOST_PROLOGUE_DISTANCE_BYTES;
    bool is_found = false;
    for (int distance = alignment; distance <= farthest && tries < MOST_PROLOGUE_TRIES;
         distance += alignment) {
        struct instruction before;
        const uint64_t addr = goal.pc - distance;
        if (code_at(code, addr).size == 0)
            break;
        if (!code_decode_boundary(code, addr, &before) || !ends_function(&before))
            continue;
        const uint64_t start = addr + before.size;
        if (start > goal.pc - goal.is_return_addr || start == last_tried ||
            !begins_to_build_frame(code, start))
            continue;
        last_tried = start;
        tries++;
        struct approach approach;
        explore_approach(code, start, goal, APPROACH_WHOLE, &approach);
        if (approach.reach != REACH_SURELY || approach.pops_too_much)
            continue;
        *ret = approach;
        if (alignment > 1 || start % FUNCTION_ALIGNMENT_BYTES == 0)
            return true;
        is_found = true;
        farthest = MIN(farthest, distance + PROLOGUE_BYTES);
    }
    return is_found;
}

static void guess_from_entry(struct unwinder *unwinder, struct site *site, struct extent function,
                             struct guesses *ret)
{
    const struct goal goal = goal_of(unwinder, site);
    struct approach approach;
    if (goal.entry) {
        explore_approach(&unwinder->code, goal.entry, goal, APPROACH_FRAME, &approach);
        if (approach.has_machine)
            guess_from_machine(
                unwinder, site, &approach.machine,
                approach.reach == REACH_SURELY && !approach.pops_too_much ? TRUST_FIRM : TRUST_WEAK, ret);
    } else if (!function.start && approach_from_prologue(&unwinder->code, goal, &approach)) {
        guess_from_machine(unwinder, site, &approach.machine, TRUST_LIKELY, ret);
    }
}

const struct guesses *insight_guesses(struct unwinder *unwinder, struct site *site, enum guess_source source)
{
    static const struct guesses none;
    struct insight *insight = insight_of(unwinder, site);
    if (!insight || !site->is_readable)
        return &none;
    struct guesses *guesses = &insight->guesses[source];
    if (!guesses->is_ready && unwinder->code.effort_left > 0) {
        const struct extent function = function_of(unwinder, site, insight);
        if (source == GUESS_FROM_EXITS)
            guess_from_exits(unwinder, site, function, guesses);
        else
            guess_from_entry(unwinder, site, function, guesses);
        guesses->is_ready = true;
    }
    return guesses;
}

static struct arrival arrive(struct unwinder *unwinder, struct site *site, uint64_t target,
                             enum approach_aim aim)
{
    const uint64_t key[] = {site->serial, target, aim};
    struct arrival *arrival = table_find(&unwinder->approaches, key, sizeof key);
    if (arrival)
        return *arrival;
    if (unwinder->code.effort_left > 0)
        arrival = table_intern(&unwinder->approaches, key, sizeof key, sizeof *arrival, NULL);
    if (!arrival)
        return (struct arrival){REACH_MAYBE};
    struct approach approach;
    explore_approach(&unwinder->code, target, goal_of(unwinder, site), aim, &approach);
    arrival->reach = approach.reach;
    if (approach.has_machine && aim != APPROACH_REACH) {
        struct rule_draft draft;
        machine_rule_now(unwinder->arch, &approach.machine, unwinder->arch->sp, &draft);
        arrival->rule = site_keep_rule(unwinder, &draft.rule);
    }
    return *arrival;
}

enum reach insight_reach(struct unwinder *unwinder, struct site *site, uint64_t target)
{
    if (target == site->pc || (site->insight && site->insight->function.start == target))
        return REACH_SURELY;
    return arrive(unwinder, site, target, APPROACH_REACH).reach;
}

struct arrival insight_arrival(struct unwinder *unwinder, struct site *site, uint64_t target)
{
    return arrive(unwinder, site, target, APPROACH_FRAME);
}

/* The CFI gives no function's start, but its rows lead back to the prologue, where they count from the
 * stack pointer. The code tells the rest. */
static uint64_t measure_frame(struct unwinder *unwinder, const struct site *site)
{
    const struct arch *arch = unwinder->arch;
    struct cfi_row row = {.start = site_lookup_addr(site) + 1};
    for (int i = 0; i < MOST_CFI_ROWS && cfi_row_at(arch, site->module, row.start - 1, &row); i++) {
        if (row.cfa.kind != PLACE_VALUE || row.cfa.base != arch->sp)
            continue;
        struct approach approach;
        explore_approach(&unwinder->code, row.start, (struct goal){site->pc, site->is_return_addr},
                         APPROACH_FRAME, &approach);
        if (!approach.has_machine)
            continue;
        const struct place sp = approach.machine.registers[arch->sp];
        return sp.kind == PLACE_VALUE && sp.base == arch->sp ? (uint64_t)((int64_t)row.cfa.offset - sp.offset)
                                                             : UNKNOWN_AMOUNT;
    }
    return UNKNOWN_AMOUNT;
}

bool insight_frame_bytes(struct unwinder *unwinder, struct site *site, uint64_t *ret)
{
    struct insight *insight = insight_of(unwinder, site);
    if (insight && !insight->has_frame_bytes && unwinder->code.effort_left > 0) {
        insight->frame_bytes = measure_frame(unwinder, site);
        insight->has_frame_bytes = true;
    }
    *ret = insight && insight->has_frame_bytes ? insight->frame_bytes : UNKNOWN_AMOUNT;
    return *ret != UNKNOWN_AMOUNT;
}

bool insight_is_cfi_loose(struct unwinder *unwinder, const struct site *site)
{
    const struct arch *arch = unwinder->arch;
    struct machine machine;
    struct instruction instruction;
    struct cfi_row row;
    machine_begin(arch, &machine);
    uint64_t addr = site->pc;
    for (int i = 0; i < LOOSE_CFI_INSTRUCTIONS && code_decode(&unwinder->code, addr, &instruction) &&
                    !ends_function(&instruction);
         i++) {
        machine_run(arch, &machine, &instruction);
        addr += instruction.size;
        if (!place_equals(machine.registers[arch->sp], place_of(PLACE_VALUE, arch->sp, 0)))
            return cfi_row_at(arch, site->module, addr, &row) && row.start <= site->pc &&
                   row.cfa.base == arch->sp;
    }
    return false;
}

/* Such code goes to another context or ends the process, and has a trap after that. */
static bool runs_into_trap(struct code *code, uint64_t addr)
{
    struct instruction instruction;
    bool has_called = false;
    for (int i = 0; i < FIBER_END_INSTRUCTIONS && code_decode(code, addr, &instruction); i++) {
        const bool is_jump = instruction.flow == FLOW_JUMP;
        if (instruction.flow == FLOW_TRAP || instruction.flow == FLOW_RETURN ||
            (is_jump && instruction.target_kind != TARGET_DIRECT))
            return instruction.flow == FLOW_TRAP && has_called;
        has_called |= instruction.flow == FLOW_CALL;
        addr = is_jump ? instruction.target : addr + instruction.size;
    }
    return false;
}

static enum role find_role(struct code *code, const struct site *site)
{
    if (site->is_return_addr && site->call.kind <= CALL_UNSURE)
        return site->module && runs_into_trap(code, site->pc) ? ROLE_FIBER_END : ROLE_ORDINARY;
    if (code_is_process_start(code, site->pc))
        return ROLE_PROCESS_START;
    return site->module && code_follows_clone(code, site->pc) ? ROLE_AFTER_CLONE : ROLE_ORDINARY;
}

enum role insight_role(struct unwinder *unwinder, struct site *site)
{
    struct insight *insight = insight_of(unwinder, site);
    if (insight && !insight->has_role) {
        insight->role = find_role(&unwinder->code, site);
        insight->has_role = true;
    }
    return insight ? insight->role : ROLE_ORDINARY;
}
