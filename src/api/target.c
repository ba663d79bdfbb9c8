/* Takes one snapshot through the layers: unwind, symbol, analysis. */
#include "analysis/memory.h"
#include "analysis/wait.h"
#include "api/handle.h"
#include "base/clock.h"
#include "module/module.h"
#include "runtime/jit.h"
#include "symbol/symbol.h"
#include "unwind/unwind.h"

/* So many threads show most of the debug information that thousands will need. */
#define THREADS_AHEAD ((size_t)128)
/* Of walking the threads that are in code which has just come or gone. */
#define MOST_LAYOUT_ROUNDS 4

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

static bool needs_walk(const struct thread *thread)
{
    return thread->has_moved && !thread->has_exited;
}

static struct snapstack_error *walk_threads(struct target *target, struct thread *const *threads,
                                            size_t count)
{
    /* All walks come first: the sooner one asks for more of a stack, the likelier it is still there. */
    for (size_t i = 0; i < count; i++)
        if (needs_walk(threads[i]))
            TRY(unwind_thread(target->unwinder, threads[i]));
    for (size_t i = 0; i < count; i++) {
        if (needs_walk(threads[i]))
            TRY(symbol_pin_stack(target->symbols, &threads[i]->stack));
        threads[i]->has_moved = false;
    }
    return NULL;
}

static bool has_unwalked_thread(const struct snapshot *snapshot)
{
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if (needs_walk(*thread))
            return true;
    return false;
}

static struct snapstack_error *walk_rest(struct target *target)
{
    struct snapshot *snapshot = target->snapshot;
    for (int round = 1; has_unwalked_thread(snapshot); round++) {
        TRY(walk_threads(target, snapshot->threads.items, snapshot->threads.count));
        if (snapshot->origin == SNAPSHOT_LIVE)
            TRY(live_recheck_layout(snapshot, round < MOST_LAYOUT_ROUNDS));
    }
    if (snapshot->origin == SNAPSHOT_LIVE && snapshot->layout_version)
        module_retract_notes(target->modules);
    return NULL;
}

/* Inflating the C library's debug information takes as long as walking thousands of threads. It begins once
 * the first have shown what is needed. */
static struct snapstack_error *walk_all(struct snapstack *handle, struct target *target)
{
    struct snapshot *snapshot = target->snapshot;
    if (snapshot->origin == SNAPSHOT_CORE && snapshot->threads.count >= 2 * THREADS_AHEAD) {
        TRY(walk_threads(target, snapshot->threads.items, THREADS_AHEAD));
        TRY(symbolizer_prepare(handle->symbolizer));
    }
    CLEANUP(vector_free) thread_vector batch = {0};
    while (live_has_batch(snapshot)) {
        TRY(live_take_batch(snapshot, &batch));
        TRY(walk_threads(target, batch.items, batch.count));
        VECTOR_FOR_EACH (thread, &batch)
            if (!wait_reads_stack(snapshot->arch, *thread))
                thread_drop_regions(*thread);
        TRY(symbolizer_prepare(handle->symbolizer));
    }
    return walk_rest(target);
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
    if (!is_saved)
        TRY(walk_all(handle, target));
    if (handle->options.all_modules)
        module_find_all(target->modules);
    if (handle->options.unwinder != SNAPSTACK_UNWINDER_BUILTIN) {
        TRY(symbolizer_resolve(handle->symbolizer));
        TRY(target_second_opinion(handle, target));
    }
    TRY(symbolizer_resolve(handle->symbolizer));
    image_cache_note_lack_of_memory(handle->images);
    if (is_saved)
        return trim_saved(&handle->options, target->snapshot);
    return diagnosis_examine(target->snapshot, target->unwinder, target->symbols);
}

struct snapstack_error *target_analyse(struct snapstack *handle, struct target *target)
{
    const struct snapstack_options *options = &handle->options;
    TRY(find_stacks(handle, target));
    target->walked_ns = clock_now_ns();
    TRY(diagnosis_conclude(target->snapshot, &target->report.diagnosis));
    if (options->memory)
        TRY(memory_explain(target->snapshot, options->filter ? &handle->filter : NULL,
                           handle->earlier ? handle->earlier->snapshot : NULL, &target->report.memory));
    if (options->has_address)
        TRY(memory_explain_address(target->snapshot, target->symbols, options->address,
                                   &target->report.address));
    return NULL;
}
