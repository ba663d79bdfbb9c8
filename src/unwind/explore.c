#include "unwind/explore.h"

#define MOST_EXIT_INSTRUCTIONS 3000
#define MOST_APPROACH_INSTRUCTIONS 20000
#define MOST_WAITING_PATHS 2000
/* A stub that jumps through a table of the dynamic linker's does so at once. */
#define STUB_INSTRUCTIONS 2

struct path {
    uint64_t addr;
    size_t length;
    bool has_called;
    struct place sp_at_call; /* the latest */
    struct machine machine;
};

struct search {
    struct code *code;
    const struct arch *arch;
    struct extent function;
    int instructions_left;
    bool is_done;
    bool is_open;         /* some path could not be followed */
    struct table visited; /* the stack pointer at each address */
    /* A call may not return, and what follows it is then other code. So those paths come last. */
    VECTOR(struct path) branches, after_calls;
    /* Sees each instruction before it runs, and says whether the path goes on. */
    bool (*visit)(struct search *search, const struct path *path, const struct instruction *instruction);
};

static bool has_dynamic_frame(const struct search *search, const struct machine *machine)
{
    const struct place fp = machine->registers[search->arch->fp];
    return fp.kind == PLACE_VALUE && fp.base == search->arch->sp;
}

/* False if the path would bring nothing new. */
static bool enter(struct search *search, struct path *path)
{
    struct place *sp = &path->machine.registers[search->arch->sp];
    bool is_new;
    struct place *seen =
        table_intern(&search->visited, &path->addr, sizeof path->addr, sizeof *seen, &is_new);
    search->is_open |= !seen;
    if (seen && !is_new) {
        if (seen->kind == PLACE_UNKNOWN || place_equals(*seen, *sp) ||
            !has_dynamic_frame(search, &path->machine))
            return false;
        /* Paths that meet at different depths, as after alloca. */
        *sp = (struct place){0};
    }
    if (seen)
        *seen = *sp;
    return seen;
}

static void put_off(struct search *search, const struct path *path, uint64_t addr, bool is_after_call)
{
    __auto_type paths = is_after_call ? &search->after_calls : &search->branches;
    if (paths->count < MOST_WAITING_PATHS && VECTOR_PUSH(paths, *path))
        paths->items[paths->count - 1].addr = addr;
    else
        search->is_open = true;
}

/* Moves the path on past an instruction that has run. False where it ends or waits. */
static bool go_on(struct search *search, struct path *path, const struct instruction *instruction)
{
    const uint64_t next = path->addr + instruction->size;
    path->length++;
    switch (instruction->flow) {
    case FLOW_RETURN:
    case FLOW_TRAP:
        search->is_open |= instruction->is_breakpoint && !path->has_called;
        return false;
    case FLOW_JUMP:
        path->addr = instruction->target;
        if (instruction->target_kind == TARGET_DIRECT)
            return true;
        if (instruction->target_kind == TARGET_SLOT && path->length <= STUB_INSTRUCTIONS &&
            code_slot_target(search->code, instruction->target, &path->addr))
            return true;
        search->is_open = true;
        return false;
    case FLOW_CALL:
        path->has_called = true;
        path->sp_at_call = path->machine.registers[search->arch->sp];
        if (next != search->function.end)
            put_off(search, path, next, true);
        return false;
    case FLOW_BRANCH:
        put_off(search, path, instruction->target, false);
        break;
    default:
        break;
    }
    path->addr = next;
    return true;
}

static void follow(struct search *search, struct path *path)
{
    struct instruction instruction;
    while (enter(search, path)) {
        if (search->instructions_left-- <= 0 || !code_decode(search->code, path->addr, &instruction)) {
            search->is_open = true;
            search->is_done = search->instructions_left < 0;
            return;
        }
        if (!search->visit(search, path, &instruction))
            return;
        machine_run(search->arch, &path->machine, &instruction);
        if (!go_on(search, path, &instruction))
            return;
    }
}

static void run_search(struct search *search, uint64_t start, bool is_after_call)
{
    struct path path = {.addr = start, .has_called = is_after_call};
    machine_begin(search->arch, &path.machine);
    if (is_after_call)
        path.sp_at_call = path.machine.registers[search->arch->sp];
    for (;;) {
        follow(search, &path);
        __auto_type paths = search->branches.count ? &search->branches : &search->after_calls;
        if (search->is_done || paths->count == 0)
            break;
        path = paths->items[--paths->count];
    }
    table_free(&search->visited);
    vector_free(&search->branches);
    vector_free(&search->after_calls);
}

struct exit_search {
    struct search search;
    struct exits *exits;
};

static void add_exit(struct exit_search *state, const struct machine *machine, int return_register,
                     enum trust trust)
{
    struct exits *exits = state->exits;
    struct rule_draft draft;
    const struct arch *arch = state->search.arch;
    if (!machine_rule_at_start(arch, machine, return_register, &draft)) {
        /* A realigned frame reloads its stack pointer, which we cannot follow. But it has popped a record. */
        if (machine->registers[arch->sp].kind != PLACE_UNKNOWN || return_register != NO_REGISTER ||
            !place_equals(machine->registers[arch->fp], place_of(PLACE_MEMORY, arch->fp, 0)))
            return;
        rule_for_frame_pointer(arch, &draft);
        trust = MIN(trust, TRUST_LIKELY);
    }
    /* A new rule takes a free item, or else that of a weaker one. */
    struct exit_rule *item = exits->count < EXPLORE_MAX_EXITS ? &exits->items[exits->count] : NULL;
    for (size_t i = 0; i < exits->count; i++) {
        const bool is_same = place_equals(exits->items[i].draft.rule.cfa, draft.rule.cfa);
        if (is_same && exits->items[i].trust >= trust)
            return;
        if (is_same || (!item && exits->items[i].trust < trust))
            item = &exits->items[i];
    }
    if (!item)
        return;
    exits->count += item == &exits->items[exits->count];
    *item = (struct exit_rule){trust, draft};
    item->draft.rule.saved = item->draft.saved;
    state->search.is_done = trust > TRUST_WEAK;
}

static bool visit_for_exit(struct search *search, const struct path *path,
                           const struct instruction *instruction)
{
    struct exit_search *state = (struct exit_search *)search;
    const struct arch *arch = search->arch;
    const bool is_return = instruction->flow == FLOW_RETURN;
    if (!is_return && (instruction->flow != FLOW_JUMP || instruction->target_kind == TARGET_DIRECT))
        return true;

    const int reg = instruction->target_kind == TARGET_REGISTER ? (int)instruction->target : NO_REGISTER;
    enum trust trust = path->has_called && !search->function.end ? TRUST_LIKELY : TRUST_FIRM;
    /* A function that calls has a frame. To return without taking it down is to have run into the next. */
    if (path->has_called && place_equals(path->sp_at_call, path->machine.registers[arch->sp]))
        trust = TRUST_WEAK;
    if (is_return) {
        add_exit(state, &path->machine, reg, trust);
        return false;
    }
    /* A tail call, unless it is a switch, or hands the dynamic linker some words on the stack. */
    add_exit(state, &path->machine, arch->link_register,
             instruction->target_kind == TARGET_SLOT ? MIN(trust, TRUST_LIKELY) : TRUST_WEAK);
    /* Or a return to an address that has been popped. */
    if (reg != NO_REGISTER &&
        place_equals(path->machine.registers[reg],
                     machine_load(&path->machine, path->machine.registers[arch->sp], -arch->word_bytes)))
        add_exit(state, &path->machine, reg, TRUST_WEAK);
    return false;
}

void explore_exits(struct code *code, uint64_t pc, bool is_return_addr, struct extent function,
                   struct exits *ret)
{
    struct exit_search state = {{code, code->arch, function, MOST_EXIT_INSTRUCTIONS, .visit = visit_for_exit},
                                ret};
    ret->count = 0;
    if (!is_return_addr || pc != function.end)
        run_search(&state.search, pc, is_return_addr);
}

struct approach_search {
    struct search search;
    struct approach *approach;
    struct goal goal;
    enum approach_aim aim;
};

static bool visit_for_approach(struct search *search, const struct path *path,
                               const struct instruction *instruction)
{
    const struct approach_search *state = (const struct approach_search *)search;
    struct approach *approach = state->approach;
    const struct place sp = path->machine.registers[search->arch->sp];
    const bool has_depth = sp.kind == PLACE_VALUE && sp.base == search->arch->sp;
    const struct goal *goal = &state->goal;
    /* To come to a function with a frame still up is to have run past a call that does not return. */
    if (path->addr == goal->entry && path->has_called && !(has_depth && sp.offset == 0))
        return false;
    approach->pops_too_much |=
        has_depth && sp.offset > 0 && (!path->has_called || instruction->flow == FLOW_RETURN);
    if (goal->is_return_addr ? instruction->flow == FLOW_CALL && path->addr + instruction->size == goal->pc
                             : path->addr == goal->pc) {
        approach->reach = REACH_SURELY;
        approach->has_machine = true;
        approach->machine = path->machine;
        if (goal->is_return_addr)
            machine_run(search->arch, &approach->machine, instruction);
        /* Only in a frame with a frame pointer can another path arrive at another depth. */
        search->is_done = state->aim == APPROACH_REACH ||
                          (state->aim == APPROACH_FRAME && !has_dynamic_frame(search, &path->machine));
    } else if (instruction->flow == FLOW_JUMP && instruction->target_kind != TARGET_DIRECT &&
               !approach->has_machine && has_depth && sp.offset < 0) {
        approach->has_machine = true;
        approach->machine = path->machine;
    }
    search->is_done |= (search->is_open && state->aim == APPROACH_REACH) ||
                       (approach->pops_too_much && state->aim == APPROACH_WHOLE);
    return !search->is_done;
}

void explore_approach(struct code *code, uint64_t start, struct goal goal, enum approach_aim aim,
                      struct approach *ret)
{
    struct approach_search state = {
        {code, code->arch, {0}, MOST_APPROACH_INSTRUCTIONS, .visit = visit_for_approach}, ret, goal, aim};
    ret->reach = REACH_NEVER;
    ret->pops_too_much = ret->has_machine = false;
    run_search(&state.search, start, false);
    if (ret->reach == REACH_NEVER && state.search.is_open)
        ret->reach = REACH_MAYBE;
}
