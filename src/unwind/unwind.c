#include "unwind/unwind.h"

#include "unwind/advance.h"
#include "unwind/check.h"

/* Signal handlers and runtimes change stacks, but none does so this often. */
#define MOST_ODD_STEPS 1000
/* The C library's frames between the entry point and main. */
#define MOST_FRAMES_BEYOND_MAIN 3
#define USUAL_FRAMES 20

struct unwinder *unwinder_new(struct rule_cache *rules, struct snapshot *snapshot, struct module_map *modules,
                              struct jit_index *jit, const struct unwind_options *options)
{
    struct unwinder *unwinder = malloc(sizeof *unwinder);
    if (unwinder)
        *unwinder = (struct unwinder){snapshot->arch, snapshot, jit,
                                      rules,          *options, {snapshot->arch, snapshot, modules}};
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        site_forget_all(unwinder);
    free(unwinder);
}

static bool find_innermost(struct walk *walk, struct position *ret)
{
    const struct arch *arch = walk->arch;
    const struct thread *thread = walk->thread;
    *ret = (struct position){thread->registers, .method = FRAME_REGISTERS};
    if (!registers_has(&ret->registers, arch->pc) || !registers_has(&ret->registers, arch->sp))
        return step_fail(walk, STACK_END_NOT_TAKEN);
    /* vfork keeps its return address in one of these. */
    for (int i = 0; thread->call.present && i < SYSCALL_ARG_COUNT; i++) {
        const int reg = arch->syscall_args[i];
        if ((thread->call.known_args >> i & 1) && reg != arch->syscall_result &&
            !registers_has(&ret->registers, reg))
            registers_set(&ret->registers, reg, thread->call.args[i]);
    }
    ret->site = site_find(walk->unwinder, ret->registers.values[arch->pc], false);
    /* A thread that is inside sigreturn has its pc past the trampoline, where a function may begin. */
    struct position caller;
    if (ret->site && ret->site->sigreturn_bytes && !advance_from_entry(walk, ret, &caller))
        ret->site = site_find(walk->unwinder, ret->site->pc - ret->site->sigreturn_bytes, false);
    return ret->site;
}

static bool add_frame(struct walk *walk, const struct position *position, struct stack *stack)
{
    struct site *site = position->site;
    const struct frame frame = {
        .pc = site->pc,
        .sp = position_sp(walk, position),
        .method = position->method,
        /* Where no call was made, the address before is another function's. */
        .pc_is_return_addr =
            site->is_return_addr && site->method != FRAME_SIGNAL &&
            (site->call.kind > CALL_UNSURE ||
             (site->module && (site->call.kind == CALL_UNSURE || !advance_is_outermost(walk, position)))),
        .is_signal_trampoline = site->method == FRAME_SIGNAL,
    };
    const bool is_added = VECTOR_PUSH(&stack->frames, frame);
    walk->unwinder->is_out_of_memory |= !is_added;
    return is_added;
}

/* A plain step takes its return address from the part of the stack that it leaves, so such steps must end. */
static bool is_plain_step(const struct walk *walk, const struct position *frame,
                          const struct position *caller)
{
    return position_sp(walk, frame) <= caller->slot_addr && caller->slot_addr < position_sp(walk, caller);
}

/* Any other leaves a leaf function, changes the stack, or else is part of a loop. */
static bool may_step_oddly(struct walk *walk, const struct position *frame, const struct position *caller,
                           const struct stack *stack)
{
    const uint64_t sp = position_sp(walk, caller);
    if (caller->site == frame->site)
        return false;
    if (sp > position_sp(walk, frame))
        return true;
    VECTOR_FOR_EACH (seen, &stack->frames)
        if (seen->sp == sp && seen->pc == caller->site->pc)
            return false;
    if (sp == position_sp(walk, frame))
        return !frame->site->is_return_addr;
    const struct rule *rule = frame->site->rule;
    /* A frame pointer that leads down the same stack has been overwritten. */
    if (rule && rule->cfa.base == walk->arch->fp && !frame->site->switches_stacks)
        return !step_is_above(walk, caller, position_sp(walk, frame)) ||
               check_link(walk, frame, caller) == REACH_SURELY;
    return true;
}

/* Keeps what has been worked out of the registers that no frame so far has changed. */
static void note_derived(const struct position *frame, uint64_t registers, struct stack *stack)
{
    for (; registers; registers &= registers - 1)
        registers_set(&stack->derived, __builtin_ctzll(registers),
                      frame->registers.values[__builtin_ctzll(registers)]);
}

/* Leaves the registers of the last frame in *last. */
static void walk_frames(struct walk *walk, struct stack *stack, uint64_t max_frames, struct registers *last)
{
    struct position positions[2], *frame = &positions[0], *caller = &positions[1];
    if (!find_innermost(walk, frame))
        return;
    uint64_t unchanged = ~frame->registers.known;
    for (int odd_steps = 0; add_frame(walk, frame, stack);) {
        const bool has_caller = advance(walk, frame, caller);
        note_derived(frame, unchanged & frame->registers.known, stack);
        if (!has_caller)
            break;
        unchanged &= caller->kept & ~frame->registers.known;
        if (!is_plain_step(walk, frame, caller) &&
            (++odd_steps > MOST_ODD_STEPS || !may_step_oddly(walk, frame, caller, stack))) {
            walk->end = STACK_END_NO_PROGRESS;
            break;
        }
        if (stack->frames.count == max_frames) {
            walk->end = STACK_END_FRAME_LIMIT;
            break;
        }
        struct position *const spare = frame;
        frame = caller;
        caller = spare;
    }
    *last = frame->registers;
}

static bool has_reached_main(struct unwinder *unwinder, const struct stack *stack)
{
    const size_t count = stack->frames.count;
    for (size_t i = count - MIN(count, MOST_FRAMES_BEYOND_MAIN + 1); i + 1 < count; i++) {
        const uint64_t addr = frame_lookup_addr(&stack->frames.items[i]);
        const struct module *module = module_find(unwinder->code.modules, addr);
        struct module_symbol symbol;
        if (module && module_symbol_at(module, addr, &symbol) && strcmp(symbol.name, "main") == 0)
            return true;
    }
    return false;
}

static void walk_thread(struct walk start, struct stack *stack, uint64_t max_frames, struct registers *last)
{
    struct walk walk;
    start.unwinder->is_out_of_memory = false;
    do {
        walk = start;
        walk.refusal = STACK_END_NO_RULE;
        site_begin_walk(walk.unwinder);
        stack->frames.count = 0;
        stack->derived.known = 0;
        walk_frames(&walk, stack, max_frames, last);
        start.may_take_registers = walk.may_take_registers;
    } while (walk.was_retaken);
    stack->end = walk.end;
    /* A search that was denied memory has failed for that reason. */
    if (walk.end == STACK_END_NO_RULE)
        stack->end = has_reached_main(walk.unwinder, stack) ? STACK_END_COMPLETE : walk.refusal;
}

struct snapstack_error *unwind_thread(struct unwinder *unwinder, struct thread *thread)
{
    const uint64_t all = REGISTER_BIT(unwinder->arch->register_count) - 1;
    const struct walk walk = {unwinder, unwinder->arch, thread,
                              .may_take_registers = thread->registers.known != all};
    thread->stack.frames.count = 0;
    if (!VECTOR_RESERVE(&thread->stack.frames, USUAL_FRAMES))
        return error_no_memory();
    struct registers last;
    walk_thread(walk, &thread->stack, unwinder->options.max_frames, &last);
    return unwinder->is_out_of_memory ? error_no_memory() : NULL;
}

bool unwind_registers_at(struct unwinder *unwinder, struct thread *thread, size_t frame_index,
                         struct registers *ret)
{
    struct stack stack = {0};
    walk_thread((struct walk){unwinder, unwinder->arch, thread}, &stack, frame_index + 1, ret);
    const bool found = stack.frames.count == frame_index + 1;
    vector_free(&stack.frames);
    return found;
}
