/* Walks a core again with libunwind, in place of our walk or as a check on it. */
#include <inttypes.h>

#include "api/handle.h"
#include "base/units.h"
#include "source/core/core.h"
#include "symbol/symbol.h"
#include "unwind/libunwind.h"

/* Threads with the same stack differ in the same way, and notes are few. */
#define MOST_DIFFERENCES_SHOWN 20

struct tally {
    size_t agreeing_frames;
    size_t shorter_threads;
    size_t differing_threads;
};

static const char *describe_frame(struct target *target, const struct stack *stack, size_t index)
{
    if (index == stack->frames.count)
        return "the end of the stack";
    const struct frame *frame = &stack->frames.items[index];
    const struct location *location =
        frame->location ? frame->location : symbol_locate(target->symbols, frame_lookup_addr(frame));
    const char *name = location ? location_function(location)->function : NULL;
    const char *text = arena_printf(&target->snapshot->arena, "%#" PRIx64 " in %s", frame->pc,
                                    name       ? name
                                    : location ? location->label
                                               : "?");
    return text ? text : "another frame";
}

/* Stopping early is no disagreement, but going on past what we call the end is. */
static void compare(struct target *target, const struct thread *thread, const struct stack *theirs,
                    struct tally *tally)
{
    const struct stack *ours = &thread->stack;
    size_t index = 0;
    while (index < MIN(ours->frames.count, theirs->frames.count) &&
           ours->frames.items[index].pc == theirs->frames.items[index].pc)
        index++;
    tally->agreeing_frames += index;
    if (index == theirs->frames.count) {
        tally->shorter_threads += index < ours->frames.count;
        return;
    }
    if (index == ours->frames.count &&
        (ours->end == STACK_END_FRAME_LIMIT || ours->end == STACK_END_BYTE_LIMIT))
        return;
    target->snapshot->is_partial = true;
    if (++tally->differing_threads <= MOST_DIFFERENCES_SHOWN)
        snapshot_note(target->snapshot,
                      "the unwinders disagree on thread %d from frame %zu: snapstack has %s, libunwind %s",
                      thread->tid, index, describe_frame(target, ours, index),
                      describe_frame(target, theirs, index));
}

static void note_tally(struct snapshot *snapshot, const struct tally *tally)
{
    if (tally->differing_threads)
        snapshot_note(snapshot,
                      "the unwinders disagree on %s thread%s; --unwinder libunwind shows its stacks",
                      units_count(tally->differing_threads).text, units_plural(tally->differing_threads));
    else
        snapshot_note(snapshot, "libunwind agrees on %s frame%s", units_count(tally->agreeing_frames).text,
                      units_plural(tally->agreeing_frames));
    if (tally->shorter_threads)
        snapshot_note(snapshot,
                      "libunwind stops early in %s thread%s, so the outer frames there are unchecked",
                      units_count(tally->shorter_threads).text, units_plural(tally->shorter_threads));
}

/* Frames that both engines found keep their names, which a saved file may have no other source for. */
static struct snapstack_error *replace(struct target *target, struct thread *thread, struct stack *theirs)
{
    TRY(symbol_pin_stack(target->symbols, theirs));
    struct stack *ours = &thread->stack;
    for (size_t i = 0; i < MIN(ours->frames.count, theirs->frames.count); i++)
        if (frame_lookup_addr(&ours->frames.items[i]) == frame_lookup_addr(&theirs->frames.items[i]))
            theirs->frames.items[i].location = ours->frames.items[i].location;
    const struct stack old = *ours;
    ours->frames = theirs->frames;
    ours->end = theirs->end;
    theirs->frames = old.frames;
    return NULL;
}

static struct snapstack_error *walk_all(const struct snapstack_options *options, struct target *target,
                                        struct libunwind *engine)
{
    struct tally tally = {0};
    size_t index = 0;
    VECTOR_FOR_EACH (thread, &target->snapshot->threads) {
        if (!(*thread)->stack.frames.count)
            continue;
        struct stack theirs = {0};
        struct snapstack_error *error = libunwind_walk(engine, index++, options->max_frames, &theirs);
        if (!error && options->unwinder == SNAPSTACK_UNWINDER_VERIFY)
            compare(target, *thread, &theirs, &tally);
        else if (!error)
            error = replace(target, *thread, &theirs);
        vector_free(&theirs.frames);
        TRY(error);
    }
    if (options->unwinder == SNAPSTACK_UNWINDER_VERIFY)
        note_tally(target->snapshot, &tally);
    return NULL;
}

struct snapstack_error *target_second_opinion(struct snapstack *handle, struct target *target)
{
    struct snapshot *snapshot = target->snapshot;
    if (snapshot->origin == SNAPSHOT_LIVE)
        return error_new(
            SNAPSTACK_ERR_USAGE,
            "libunwind reads cores, not live processes: --save a snapshot, and give that to --core");
    if (snapshot->arch != arch_host())
        return error_new(
            SNAPSTACK_ERR_UNSUPPORTED,
            "%s is a core of %s, and libunwind reads only this machine's %s: use the default unwinder",
            snapshot->input_path, snapshot->arch->name, arch_host()->name);
    bool has_frames = false;
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        has_frames |= (*thread)->stack.frames.count > 0;
    if (!has_frames)
        return NULL;
    CLEANUP(closep) int core_fd = -1;
    TRY(core_of_registers(snapshot, &core_fd));
    CLEANUP(libunwind_freep) struct libunwind *engine = NULL;
    TRY(libunwind_open(core_fd, target->modules, &engine));
    /* A saved file lists its modules already, and finding them again would list them twice. */
    const size_t module_count = snapshot->modules.count;
    TRY(walk_all(&handle->options, target, engine));
    if (snapshot->origin == SNAPSHOT_SAVED)
        snapshot->modules.count = module_count;
    return NULL;
}
