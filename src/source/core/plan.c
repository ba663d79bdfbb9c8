#include "source/core/plan.h"

#include "snapshot/filter.h"
#include "source/core/link_map.h"

/* The outermost frame on a stack that a walk leaves: a signal's saved registers, or a switch of stacks. */
#define LAST_FRAME_BYTES (8 * KIB)
/* A debugger looks at the first words of a thread's entry frame, for a caller. */
#define ENTRY_FRAME_BYTES 64
/* Of a stack that could not be walked to its end, for a debugger that may do better. */
#define UNWALKED_BYTES (256 * KIB)
/* A module's code follows its first page within this many mappings. */
#define MODULE_MAPPING_COUNT 4
#define ARENA_HEADER_WORDS 4

struct planning {
    struct plan *plan;
    struct snapshot *snapshot;
    touched_finder *find_touched;
    range_vector wanted;
};

static bool add_copies(struct planning *planning, const struct thread *thread, struct range range)
{
    VECTOR_FOR_EACH (region, &thread->regions) {
        const uint64_t start = MAX(range.start, region->start),
                       end = MIN(range.end, region->start + region->size);
        if (start < end &&
            !VECTOR_PUSH(&planning->plan->copies,
                         (struct region){start, end - start, region->bytes + (start - region->start)}))
            return false;
    }
    return true;
}

/* Adds the frames from the one at low_sp to the one at high_sp, which lie on one stack. */
static bool add_stack_part(struct planning *planning, const struct thread *thread, uint64_t low_sp,
                           uint64_t high_sp, uint64_t last_frame_bytes)
{
    const struct snapshot *snapshot = planning->snapshot;
    struct range range = {low_sp - MIN(low_sp, RED_ZONE_BYTES),
                          high_sp + MIN(last_frame_bytes, UINT64_MAX - high_sp)};
    const struct mapping *low = snapshot_find_mapping(snapshot, low_sp);
    const struct mapping *high = snapshot_find_mapping(snapshot, high_sp);
    if (low)
        range.start = MAX(range.start, low->start);
    if (!high || range.end < high->end || !snapshot_is_only_a_stack(snapshot, high))
        range.end = MIN(range.end, high_sp + LAST_FRAME_BYTES);
    if (high)
        range.end = MIN(range.end, high->end);
    /* The arguments and the environment lie above AT_RANDOM's bytes. */
    const uint64_t strings_addr = snapshot_auxv(snapshot, AT_RANDOM);
    if (range.start <= strings_addr)
        range.end = MIN(range.end, strings_addr);
    /* All of a core is from one instant, whether or not the walk read it. */
    return snapshot->origin == SNAPSHOT_LIVE ? add_copies(planning, thread, range)
                                             : VECTOR_PUSH(&planning->wanted, range);
}

static bool is_on_same_stack(const struct snapshot *snapshot, const struct frame *inner,
                             const struct frame *outer)
{
    const struct mapping *mapping = snapshot_find_mapping(snapshot, inner->sp);
    if (!mapping || outer->sp < inner->sp || outer->sp > mapping->end)
        return false;
    /* Two stacks in one mapping may have anything between them. */
    const bool may_switch = inner->is_signal_trampoline || outer->method == FRAME_GO ||
                            !snapshot_is_only_a_stack(snapshot, mapping);
    return outer->sp - inner->sp <= (may_switch ? 64 * KIB : 16 * MIB);
}

static bool add_stack(struct planning *planning, const struct thread *thread)
{
    const struct frame *frames = thread->stack.frames.items;
    const size_t count = thread->has_exited ? 0 : thread->stack.frames.count;
    for (size_t first = 0, last = 0; last < count; last++) {
        uint64_t last_frame_bytes = LAST_FRAME_BYTES;
        if (last + 1 == count)
            last_frame_bytes = thread->stack.end == STACK_END_COMPLETE ? ENTRY_FRAME_BYTES : UNWALKED_BYTES;
        else if (is_on_same_stack(planning->snapshot, &frames[last], &frames[last + 1]))
            continue;
        if (!add_stack_part(planning, thread, frames[first].sp, frames[last].sp, last_frame_bytes))
            return false;
        first = last + 1;
    }
    return true;
}

/* The first page of a module holds its build ID, by which a debugger finds the right file. */
static bool starts_module(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct mapping *end = snapshot->mappings.items + snapshot->mappings.count;
    if (mapping->offset || !mapping_has_file(mapping) || (mapping->flags & MAPPING_SHARED) ||
        filter_is_shared_memory(mapping) || (mapping->usage && (mapping->usage->flags & USAGE_DONT_DUMP)))
        return false;
    if (mapping > snapshot->mappings.items && mapping[-1].end == mapping->start &&
        !strcmp(mapping[-1].name, mapping->name))
        return false;
    for (const struct mapping *next = mapping; next < end && next < mapping + MODULE_MAPPING_COUNT; next++)
        /* In gcore's cores, code has no segment and so no permissions. */
        if (strcmp(next->name, mapping->name) == 0 &&
            ((next->flags & MAPPING_EXEC) || (next > mapping && snapshot->origin != SNAPSHOT_LIVE)))
            return true;
    return false;
}

static uint64_t wanted_bytes(struct snapshot *snapshot, const struct mapping *mapping, const uint32_t *filter)
{
    if (strcmp(mapping->name, "[vdso]") == 0)
        return mapping_size(mapping);
    if (filter_is_kernel_mapping(mapping))
        return 0;
    const uint64_t selected_bytes = filter ? filter_dump_bytes(snapshot, mapping, *filter) : 0;
    /* What a saved file holds of a mapping need not be at its start. */
    if (selected_bytes > snapshot->page_bytes && snapshot->origin == SNAPSHOT_SAVED)
        return mapping_size(mapping);
    return MAX(selected_bytes, starts_module(snapshot, mapping) ? MIN(4 * KIB, mapping_size(mapping)) : 0);
}

/* glibc's arenas are made of aligned heaps, each with a header that begins with the arena's address. A later
 * account of the memory knows them by these headers. */
static bool add_arena_headers(struct planning *planning, const struct mapping *mapping)
{
    const size_t word_bytes = planning->snapshot->arch->word_bytes;
    const uint64_t heap_bytes = mapping_arena_heap_bytes(word_bytes);
    if (*mapping->name == '/' || !(mapping->flags & MAPPING_WRITE) ||
        (mapping->usage && (mapping->usage->flags & USAGE_DONT_DUMP)))
        return true;
    CLEANUP(contents_free) struct contents contents = contents_of(planning->snapshot, planning->find_touched);
    for (uint64_t addr = align_down(mapping->end - 1, heap_bytes); addr && addr >= mapping->start;
         addr -= heap_bytes) {
        uint64_t arena = 0;
        contents_read(&contents, addr, (uint8_t *)&arena, word_bytes);
        if (arena < heap_bytes || arena % heap_bytes == 0 || arena % heap_bytes > 16 * word_bytes)
            break;
        if (!VECTOR_PUSH(&planning->wanted, (struct range){addr, addr + ARENA_HEADER_WORDS * word_bytes}))
            return false;
    }
    return true;
}

static bool choose(struct planning *planning, const uint32_t *filter)
{
    struct snapshot *snapshot = planning->snapshot;
    CLEANUP(link_map_free) struct link_map map = {0};
    if (!link_map_read(snapshot, &map))
        return false;
    planning->wanted = TAKE_AND_SET(map.ranges, (range_vector){0});
    VECTOR_FOR_EACH (mapping, &snapshot->mappings) {
        const uint64_t size = wanted_bytes(snapshot, mapping, filter);
        if (size && !VECTOR_PUSH(&planning->wanted, (struct range){mapping->start, mapping->start + size}))
            return false;
        if (!add_arena_headers(planning, mapping))
            return false;
    }
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if (!add_stack(planning, *thread))
            return false;
    range_normalize(&planning->wanted);
    return true;
}

static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return compare_u64(a->start, b->start);
}

static bool order_copies(struct plan *plan, struct survey *survey)
{
    VECTOR_SORT(&plan->copies, compare_regions);
    size_t kept = 0;
    uint64_t end = 0;
    VECTOR_FOR_EACH (copy, &plan->copies) {
        const struct range range = {MAX(copy->start, end), copy->start + copy->size};
        if (range.start >= range.end)
            continue;
        plan->copies.items[kept++] =
            (struct region){range.start, range.end - range.start, copy->bytes + (range.start - copy->start)};
        end = range.end;
        if (!VECTOR_PUSH(&survey->known, range) || !VECTOR_PUSH(&survey->data, range))
            return false;
    }
    plan->copies.count = kept;
    range_normalize(&survey->known);
    range_normalize(&survey->data);
    return true;
}

/* The segment that starts at addr: data, and then zeros, within one mapping. *data is the first range of
 * data that may end above addr. */
static struct program_header next_load(const struct snapshot *snapshot, uint64_t addr, uint64_t end,
                                       const struct range **data, const struct range *data_end)
{
    struct program_header load = {.type = PT_LOAD, .start = addr, .flags = PF_R | PF_W};
    const size_t index = snapshot_mapping_index(snapshot, addr);
    const struct mapping *mapping =
        index < snapshot->mappings.count ? &snapshot->mappings.items[index] : NULL;
    if (mapping)
        end = MIN(end, mapping->start <= addr ? mapping->end : mapping->start);
    if (mapping && mapping->start <= addr)
        load.flags = (mapping->flags & MAPPING_READ ? PF_R : 0) |
                     (mapping->flags & MAPPING_WRITE ? PF_W : 0) | (mapping->flags & MAPPING_EXEC ? PF_X : 0);
    while (*data != data_end && (*data)->end <= addr)
        ++*data;
    const struct range *next = *data;
    if (next != data_end && next->start <= addr) {
        load.file_bytes = MIN(next->end, end) - addr;
        next++;
    }
    load.memory_bytes = (next != data_end ? MIN(next->start, end) : end) - addr;
    return load;
}

static bool make_loads(struct plan *plan, const struct snapshot *snapshot, const struct survey *survey)
{
    const struct range *data = survey->data.items, *data_end = data ? data + survey->data.count : NULL;
    VECTOR_FOR_EACH (range, &survey->known) {
        for (uint64_t addr = range->start; addr < range->end;) {
            const struct program_header load = next_load(snapshot, addr, range->end, &data, data_end);
            if (!VECTOR_PUSH(&plan->loads, load))
                return false;
            addr += load.memory_bytes;
        }
    }
    return true;
}

bool plan_make(struct plan *plan, struct contents *contents, const uint32_t *filter)
{
    struct planning planning = {
        .plan = plan, .snapshot = contents->snapshot, .find_touched = contents->find_touched};
    struct survey survey = {0};
    bool is_ok = choose(&planning, filter);
    VECTOR_FOR_EACH (range, &planning.wanted)
        is_ok = is_ok && contents_survey(contents, *range, &survey);
    is_ok = is_ok && order_copies(plan, &survey) && make_loads(plan, contents->snapshot, &survey);
    vector_free(&planning.wanted);
    vector_free(&survey.known);
    vector_free(&survey.data);
    return is_ok;
}

void plan_free(struct plan *plan)
{
    vector_free(&plan->loads);
    vector_free(&plan->copies);
}
