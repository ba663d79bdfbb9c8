#include "unwind/unwind.h"

#include "unwind/step.h"

struct unwinder *unwinder_new(struct rule_cache *rules, struct snapshot *snapshot, struct module_map *modules,
                              struct jit_index *jit, const struct unwind_options *options)
{
    struct unwinder *unwinder = malloc(sizeof *unwinder);
    if (unwinder)
        *unwinder = (struct unwinder){snapshot->arch, snapshot, modules, jit, rules, *options};
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        table_free(&unwinder->sites);
    free(unwinder);
}

static void walk_frames(struct walk *walk, struct stack *stack, uint64_t max_frames, struct registers *last)
{
    const struct arch *arch = walk->arch;
    struct reader *reader = walk->unwinder->snapshot->reader;
    struct position positions[2] = {{walk->thread->registers}}, *frame = positions, *caller = positions + 1;
    for (int i = 0; i < SYSCALL_ARG_COUNT; i++)
        if (walk->thread->call.known_args >> i & 1 &&
            !registers_has(&frame->registers, arch->syscall_args[i]))
            registers_set(&frame->registers, arch->syscall_args[i], walk->thread->call.args[i]);
    frame->site = site_find(walk->unwinder, frame->registers.values[arch->pc], false);
    for (int switches = 0; frame->site;) {
        const struct site *site = frame->site;
        const bool is_trampoline = site->method == FRAME_SIGNAL;
        if (!VECTOR_PUSH(&stack->frames,
                         (struct frame){site->pc, position_sp(walk, frame), NULL, frame->method,
                                        site->is_return_addr && !is_trampoline, is_trampoline})) {
            walk->unwinder->is_out_of_memory = true;
            return;
        }
        walk->end = STACK_END_NO_RULE;
        if (!site->rule || !step_by_rule(walk, site->rule, frame, caller))
            break;
        caller->method = site->method;
        walk->end = STACK_END_NO_PROGRESS;
        if (position_sp(walk, caller) <= position_sp(walk, frame) && ++switches > 100)
            break;
        walk->end = STACK_END_FRAME_LIMIT;
        if (stack->frames.count == max_frames)
            break;
        struct position *const spare = frame;
        frame = caller;
        caller = spare;
    }
    if (last)
        *last = frame->registers;
    else if (walk->end == STACK_END_UNKNOWN_REGISTER && !registers_has(&walk->thread->registers, arch->fp))
        walk->was_retaken = reader->ops->take_registers && reader->ops->take_registers(reader, walk->thread);
}

static void walk_thread(struct unwinder *unwinder, struct thread *thread, struct stack *stack,
                        uint64_t max_frames, struct registers *last)
{
    struct walk walk;
    unwinder->is_out_of_memory = false;
    do {
        site_begin_walk(unwinder);
        walk = (struct walk){unwinder, unwinder->arch, thread, .end = STACK_END_NOT_TAKEN};
        stack->frames.count = 0;
        stack->derived.known = 0;
        if (registers_has(&thread->registers, walk.arch->pc) &&
            registers_has(&thread->registers, walk.arch->sp))
            walk_frames(&walk, stack, max_frames, last);
    } while (walk.was_retaken);
    stack->end = walk.end;
}

struct snapstack_error *unwind_thread(struct unwinder *unwinder, struct thread *thread)
{
    walk_thread(unwinder, thread, &thread->stack, unwinder->options.max_frames, NULL);
    return unwinder->is_out_of_memory ? error_no_memory() : NULL;
}

bool unwind_registers_at(struct unwinder *unwinder, struct thread *thread, size_t frame_index,
                         struct registers *ret)
{
    struct stack stack = {0};
    walk_thread(unwinder, thread, &stack, frame_index + 1, ret);
    const bool found = stack.frames.count == frame_index + 1;
    vector_free(&stack.frames);
    return found;
}
