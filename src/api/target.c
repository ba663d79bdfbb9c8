/* Takes one snapshot through the layers: unwind, symbol, analysis. */
#include "analysis/memory.h"
#include "api/handle.h"
#include "base/clock.h"
#include "module/module.h"
#include "runtime/jit.h"
#include "symbol/symbol.h"
#include "unwind/unwind.h"

#define FEWEST_THREADS_TO_WALK_AHEAD 256

struct snapstack_error *target_new(struct snapstack *handle, struct snapshot *snapshot, struct target **ret)
{
    CLEANUP(target_freep) struct target *target = calloc(1, sizeof *target);
    if (!target) {
        snapshot_free(snapshot);
        return error_no_memory();
    }
    target->snapshot = target->report.snapshot = snapshot;
    target->taken_ns = clock_now_ns();
    target->modules = module_map_new(handle->images, snapshot);
    target->jit = jit_index_new(snapshot);
    if (!target->modules || !target->jit)
        return error_no_memory();
    jit_set_sysroot(target->jit, handle->options.sysroot);
    const struct unwind_options options = {.max_frames = handle->options.max_frames};
    target->unwinder = unwinder_new(handle->rules, snapshot, target->modules, target->jit, &options);
    target->symbols = symbol_scope_new(handle->symbolizer, snapshot, target->modules, target->jit);
    if (!target->unwinder || !target->symbols)
        return error_no_memory();
    *ret = TAKE(target);
    return NULL;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    if (target->symbols)
        symbol_scope_free(target->symbols);
    if (target->unwinder)
        unwinder_free(target->unwinder);
    if (target->jit)
        jit_index_free(target->jit);
    if (target->modules)
        module_map_free(target->modules);
    snapshot_free(target->snapshot);
    free(target);
}

struct snapstack_error *target_walk(struct target *target)
{
    /* All walks come first: the sooner one asks for more of a stack, the likelier it is still there. */
    VECTOR_FOR_EACH (thread, &target->snapshot->threads)
        if ((*thread)->has_moved && !(*thread)->has_exited)
            TRY(unwind_thread(target->unwinder, *thread));
    VECTOR_FOR_EACH (thread, &target->snapshot->threads)
        if ((*thread)->has_moved && !(*thread)->has_exited)
            TRY(symbol_pin_stack(target->symbols, &(*thread)->stack));
    return NULL;
}

/* Inflating the C library's debug information takes as long as walking thousands of threads. One thread from
 * each place in the code shows what will be needed, so that the two can overlap. */
static struct snapstack_error *walk_ahead(struct snapstack *handle, struct target *target)
{
    const struct snapshot *snapshot = target->snapshot;
    if (handle->options.no_source || snapshot->threads.count < FEWEST_THREADS_TO_WALK_AHEAD)
        return NULL;
    CLEANUP(table_free) struct table places = {0};
    VECTOR_FOR_EACH (each, &snapshot->threads) {
        struct thread *thread = *each;
        bool is_new;
        if (!table_intern(&places, &thread->registers.values[snapshot->arch->pc], sizeof(uint64_t), 0,
                          &is_new))
            return error_no_memory();
        if (is_new && thread->has_moved && !thread->has_exited) {
            TRY(unwind_thread(target->unwinder, thread));
            TRY(symbol_pin_stack(target->symbols, &thread->stack));
        }
    }
    return symbolizer_prepare(handle->symbolizer);
}

static const struct location *without_source(struct arena *arena, const struct location *location)
{
    struct location *bare = arena_copy(arena, location, sizeof *location);
    struct source_call *call = ARENA_NEW(arena, struct source_call);
    if (!bare || !call)
        return NULL;
    call->function = location_function(location)->function;
    call->raw_name = location_function(location)->raw_name;
    bare->calls = call;
    bare->call_count = 1;
    return bare;
}

/* A saved snapshot arrives with all its frames and lines, of which the options may want fewer. */
static struct snapstack_error *trim_saved(const struct snapstack_options *options, struct snapshot *snapshot)
{
    CLEANUP(table_free) struct table bare_locations = {0};
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        struct stack *stack = &(*thread)->stack;
        if (stack->frames.count > options->max_frames) {
            stack->frames.count = options->max_frames;
            stack->end = STACK_END_FRAME_LIMIT;
        }
        for (size_t i = 0; options->no_source && i < stack->frames.count; i++) {
            const struct location **location = &stack->frames.items[i].location;
            const struct location **bare =
                table_intern(&bare_locations, location, sizeof *location, sizeof *bare, NULL);
            if (!bare || (!*bare && !(*bare = without_source(&snapshot->arena, *location))))
                return error_no_memory();
            *location = *bare;
        }
    }
    return NULL;
}

static struct snapstack_error *find_stacks(struct snapstack *handle, struct target *target)
{
    const bool is_saved = target->snapshot->origin == SNAPSHOT_SAVED;
    if (!is_saved) {
        TRY(walk_ahead(handle, target));
        TRY(target_walk(target));
    }
    if (handle->options.all_modules)
        module_find_all(target->modules);
    if (handle->options.unwinder != SNAPSTACK_UNWINDER_BUILTIN) {
        TRY(symbolizer_resolve(handle->symbolizer));
        TRY(target_second_opinion(handle, target));
    }
    TRY(symbolizer_resolve(handle->symbolizer));
    if (is_saved)
        return trim_saved(&handle->options, target->snapshot);
    return diagnosis_examine(target->snapshot, target->unwinder, target->symbols);
}

struct snapstack_error *target_analyse(struct snapstack *handle, struct target *target)
{
    const struct snapstack_options *options = &handle->options;
    TRY(find_stacks(handle, target));
    TRY(diagnosis_conclude(target->snapshot, &target->report.diagnosis));
    if (options->memory)
        TRY(memory_explain(target->snapshot, options->filter ? &handle->filter : NULL,
                           handle->earlier ? handle->earlier->snapshot : NULL, &target->report.memory));
    if (options->has_address)
        TRY(memory_explain_address(target->snapshot, target->symbols, options->address,
                                   &target->report.address));
    return NULL;
}
