/* Foresees which parts of a streamed core a report will read, so that one pass is enough. */
#include "source/core/file.h"
#include "source/core/losses.h"

/* Of a stack whose top we cannot tell, such as a fiber's in the heap. */
#define LOOSE_STACK_BYTES (256 * KIB)
/* A thread's descriptor lies at the top of its stack, and its pointer within this distance of that. */
#define DESCRIPTOR_BYTES (64 * KIB)
/* Header pages, the data of modules and the start of the heap are at the starts of segments. */
#define SEGMENT_START_BYTES MIB
#define SEGMENT_STARTS_BUDGET_BYTES (16 * MIB)
#define CODE_BUDGET_BYTES (32 * MIB)
#define OBJECT_BYTES 256

struct forecast {
    const struct core *core;
    range_vector *offsets;
    bool has_failed;
};

/* The bytes from below_bytes under addr to above_bytes over it, as far as its segment goes. */
static void want(struct forecast *forecast, uint64_t addr, uint64_t below_bytes, uint64_t above_bytes)
{
    const struct program_header *load = core_find_load(forecast->core, addr);
    const uint64_t skip = load ? addr - load->start : 0;
    if (!load || skip >= load->file_bytes)
        return;
    const struct range range = {
        load->offset + skip - MIN(below_bytes, skip),
        load->offset + skip + MIN(above_bytes, load->file_bytes - skip),
    };
    forecast->has_failed |= !VECTOR_PUSH(forecast->offsets, range);
}

static bool is_near_top(const struct core *core, uint64_t addr)
{
    const struct program_header *load = core_find_load(core, addr);
    return load && load->start + load->memory_bytes - addr <= DESCRIPTOR_BYTES;
}

static void want_thread(struct forecast *forecast, const struct thread *thread)
{
    const struct core *core = forecast->core;
    const struct snapshot *snapshot = core->snapshot;
    const uint64_t sp = thread->registers.values[snapshot->arch->sp];
    const uint64_t top =
        thread->tid == snapshot->pid ? snapshot_auxv(snapshot, AT_RANDOM) : thread->thread_pointer;
    if (sp < top && top - sp <= core->stack_bytes && core_find_load(core, sp) == core_find_load(core, top)) {
        want(forecast, sp, OBJECT_BYTES, top - sp + DESCRIPTOR_BYTES);
    } else {
        /* It runs on another stack, or has overflowed its own: the walk will come back to any part of that.
         */
        want(forecast, sp, OBJECT_BYTES, LOOSE_STACK_BYTES);
        if (thread->tid == snapshot->pid || is_near_top(core, top))
            want(forecast, top, core->stack_bytes, DESCRIPTOR_BYTES);
    }
    want(forecast, thread->thread_pointer, OBJECT_BYTES, 4 * KIB);
    /* The lock that it waits for, and the code that it runs, if that was generated. */
    for (int i = 0; i < snapshot->arch->register_count; i++)
        want(forecast, thread->registers.values[i], OBJECT_BYTES, OBJECT_BYTES);
}

/* Segments that hold a thread's stack have had their due. */
static void want_starts(struct forecast *forecast, bool *is_stack)
{
    const struct core *core = forecast->core;
    VECTOR_FOR_EACH (thread, &core->snapshot->threads)
        if (is_near_top(core, (*thread)->thread_pointer) && (*thread)->tid != core->snapshot->pid)
            is_stack[core_load_index(core, (*thread)->thread_pointer)] = true;
    /* Small segments first, so that large ones cannot use the budget up. */
    uint64_t budget_bytes = SEGMENT_STARTS_BUDGET_BYTES;
    for (uint64_t least = 0, most = 16 * KIB; least < SEGMENT_START_BYTES; least = most, most *= 4) {
        for (size_t i = 0; i < core->loads.count; i++) {
            const struct program_header *load = &core->loads.items[i];
            const uint64_t size = MIN(load->file_bytes, SEGMENT_START_BYTES);
            if (is_stack[i] || size <= least || size > most || size > budget_bytes)
                continue;
            budget_bytes -= size;
            want(forecast, load->start, 0, size);
        }
    }
}

bool core_foresee(const struct core *core, range_vector *offsets)
{
    struct forecast forecast = {.core = core, .offsets = offsets};
    CLEANUP(freep) bool *is_stack = calloc(core->loads.count + 1, sizeof *is_stack);
    if (!is_stack)
        return false;
    VECTOR_FOR_EACH (thread, &core->snapshot->threads)
        want_thread(&forecast, *thread);
    want_starts(&forecast, is_stack);
    /* The walk checks return addresses against the code, which for generated code only the core has. */
    const uint64_t heap_bytes = mapping_arena_heap_bytes(core->snapshot->arch->word_bytes);
    uint64_t budget_bytes = CODE_BUDGET_BYTES;
    VECTOR_FOR_EACH (load, &core->loads) {
        /* glibc's arenas are known by the headers of their heaps, of which the last is looked at first. */
        want(&forecast, align_down(load->start + load->memory_bytes - 1, heap_bytes), 0, OBJECT_BYTES);
        if ((load->flags & PF_X) && load->file_bytes <= budget_bytes) {
            budget_bytes -= load->file_bytes;
            want(&forecast, load->start, 0, load->file_bytes);
        }
    }
    return !forecast.has_failed &&
           VECTOR_PUSH(offsets, (struct range){core->losses_offset, core->losses_offset + LOSSES_BYTES});
}
