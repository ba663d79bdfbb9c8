/* accuracy PID SECONDS [-v]: takes snapshots of a busy process, walks each thread with CFI and without, and
 * prints five counts: stacks, frames that CFI found, those of them that were found without it, false frames,
 * and stacks that were left out since even the walk with CFI did not end well. -v shows each difference. */
#include <inttypes.h>
#include <stdio.h>

#include "api/handle.h"
#include "base/clock.h"
#include "module/module.h"
#include "unwind/unwind.h"

#define INTERVAL_NS (4 * NS_PER_MS)

struct trial {
    struct target *target;
    struct unwinder *blind; /* it ignores CFI */
    bool is_verbose;
    uint64_t stacks, frames, recovered, false_frames, left_out;
};

static bool has_frame(const struct stack *stack, const struct frame *wanted)
{
    VECTOR_FOR_EACH (frame, &stack->frames)
        if (frame->pc == wanted->pc && frame->sp == wanted->sp)
            return true;
    return false;
}

/* Marks the frames that the other stack lacks. */
static void show(const struct trial *trial, const char *title, const struct stack *stack,
                 const struct stack *other)
{
    fprintf(stderr, "%s: %s\n", title, stack_end_text(stack->end));
    VECTOR_FOR_EACH (frame, &stack->frames) {
        const struct module *module = module_find(trial->target->modules, frame_lookup_addr(frame));
        struct module_symbol symbol = {.name = ""};
        if (module)
            module_symbol_at(module, frame_lookup_addr(frame), &symbol);
        fprintf(stderr, "%c sp %" PRIx64 " %-13s %s+0x%" PRIx64 " %s\n", has_frame(other, frame) ? ' ' : '*',
                frame->sp, frame_method_name(frame->method), module ? module->span.info->path : "",
                frame->pc - (module ? module->span.bias : 0), symbol.name);
    }
}

static void compare(struct trial *trial, const struct stack *truth, const struct stack *guess)
{
    if (truth->end != STACK_END_COMPLETE) {
        trial->left_out++;
        if (trial->is_verbose)
            show(trial, "left out", truth, truth);
        return;
    }
    const uint64_t earlier_faults = trial->frames - trial->recovered + trial->false_frames;
    trial->stacks++;
    /* The innermost frame is given, and one that CFI did not find is no truth to measure by. */
    VECTOR_FOR_EACH (frame, &truth->frames)
        if (frame->method == FRAME_CFI) {
            trial->frames++;
            trial->recovered += has_frame(guess, frame);
        }
    VECTOR_FOR_EACH (frame, &guess->frames)
        trial->false_frames += !has_frame(truth, frame);
    if (trial->is_verbose && trial->frames - trial->recovered + trial->false_frames != earlier_faults) {
        show(trial, "with CFI", truth, guess);
        show(trial, "without", guess, truth);
    }
}

static void release_stack(struct stack *stack)
{
    vector_free(&stack->frames);
}

static struct snapstack_error *try_thread(struct trial *trial, struct thread *thread)
{
    TRY(unwind_thread(trial->blind, thread));
    CLEANUP(release_stack) struct stack guess = TAKE_AND_SET(thread->stack, (struct stack){0});
    const struct registers registers = thread->registers;
    TRY(unwind_thread(trial->target->unwinder, thread));
    /* A walk can have the thread taken again, at another instant. */
    if (guess.frames.count && memcmp(&registers, &thread->registers, sizeof registers) == 0)
        compare(trial, &thread->stack, &guess);
    return NULL;
}

static struct snapstack_error *sample(struct trial *trial, uint64_t duration_ns)
{
    struct snapshot *snapshot = trial->target->snapshot;
    for (const uint64_t end_ns = clock_now_ns() + duration_ns; clock_now_ns() < end_ns;) {
        clock_sleep_until(clock_now_ns() + INTERVAL_NS);
        enum live_status status;
        TRY(live_refresh(snapshot, &status));
        if (status != LIVE_SAME_PROGRAM)
            return error_new(SNAPSTACK_ERR_NOT_FOUND, "the program ended too soon");
        TRY(live_refresh_mappings(snapshot));
        VECTOR_FOR_EACH (thread, &snapshot->threads)
            if ((*thread)->has_moved && (*thread)->state == 'R' && !(*thread)->has_exited)
                TRY(try_thread(trial, *thread));
    }
    return NULL;
}

static struct snapstack_error *run(struct snapstack *handle, pid_t pid, uint64_t duration_ns,
                                   struct trial *trial)
{
    struct live_options live = handle_live_options(handle);
    live.repeated = true;
    struct snapshot *snapshot;
    TRY(live_open(pid, &live, &snapshot));
    CLEANUP(target_freep) struct target *target = NULL;
    TRY(target_new(handle, snapshot, &target));
    const struct unwind_options options = {.max_frames = UNWIND_DEFAULT_MAX_FRAMES, .ignore_cfi = true};
    trial->target = target;
    trial->blind = unwinder_new(handle->rules, snapshot, target->modules, target->jit, &options);
    struct snapstack_error *error = trial->blind ? sample(trial, duration_ns) : error_no_memory();
    unwinder_free(trial->blind);
    return error;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: accuracy PID SECONDS [-v]\n");
        return 2;
    }
    struct trial trial = {.is_verbose = argc > 3};
    struct snapstack *handle = NULL;
    struct snapstack_error *error = snapstack_new(NULL, &handle);
    if (!error)
        error = run(handle, (pid_t)strtol(argv[1], NULL, 10), strtoull(argv[2], NULL, 10) * NS_PER_SECOND,
                    &trial);
    snapstack_free(handle);
    if (error) {
        fprintf(stderr, "accuracy: %s\n", snapstack_error_message(error));
        snapstack_error_free(error);
        return 1;
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", trial.stacks, trial.frames,
           trial.recovered, trial.false_frames, trial.left_out);
    return 0;
}
