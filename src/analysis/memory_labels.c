/* Tells what each mapping is for. The kernel says so only of files and of a few labelled mappings; the rest
 * follows from where threads run, from glibc's arena headers and from ELF headers. */
#include "analysis/memory_labels.h"

#include "base/elf_header.h"

/* Above a thread's outermost frame lie its TLS and its descriptor. */
#define MOST_STACK_TOP_BYTES (256 * KIB)
#define USUAL_STACK_BYTES (8 * MIB)
#define ELF_HEADERS_BYTES 4096

struct survey {
    struct snapshot *snapshot;
    const struct mapping *mappings;
    struct label *labels;
    size_t count;
};

/* In gdb's cores such memory is marked readable. */
static bool is_inaccessible(const struct mapping *mapping)
{
    return !(mapping->flags & (MAPPING_WRITE | MAPPING_EXEC | (mapping->usage ? MAPPING_READ : 0)));
}

static bool is_free(const struct survey *survey, size_t index)
{
    return index < survey->count && !survey->labels[index].claim_end &&
           mapping_is_private_anonymous(&survey->mappings[index]);
}

static bool follows_directly(const struct survey *survey, size_t index)
{
    return index > 0 && index < survey->count &&
           survey->mappings[index - 1].end == survey->mappings[index].start;
}

static void claim(struct survey *survey, size_t index, enum memory_kind kind, uint64_t start, uint64_t end)
{
    struct label *label = &survey->labels[index];
    label->kind = kind;
    label->claim_start = MAX(start, survey->mappings[index].start);
    label->claim_end = MIN(end, survey->mappings[index].end);
    label->claim_used_bytes = label->claim_end - label->claim_start;
}

static void claim_whole(struct survey *survey, size_t index, enum memory_kind kind)
{
    claim(survey, index, kind, 0, UINT64_MAX);
}

/* Reading a page that is not there would bring it in, and add to the RSS that we report on. */
static struct cursor peek(struct snapshot *snapshot, const struct mapping *mapping, uint64_t addr,
                          void *buffer, size_t size)
{
    struct reader *reader = snapshot->reader;
    const bool is_absent = mapping->usage && !mapping->usage->swap_bytes &&
                           (!mapping->usage->rss_bytes ||
                            (reader->ops->is_resident && reader->ops->is_resident(reader, addr) == 0));
    return cursor_over(buffer, is_absent ? 0 : snapshot_read(snapshot, addr, buffer, size));
}

/* All 0 if unknown. */
struct module_extent {
    uint64_t end; /* with its zeroed data */
    uint64_t code_start;
};

/* Of the module whose ELF header starts this mapping. */
static struct module_extent find_module_extent(struct snapshot *snapshot, const struct mapping *first)
{
    uint8_t bytes[ELF_HEADERS_BYTES];
    struct cursor elf = peek(snapshot, first, first->start, bytes, sizeof bytes);
    struct elf_header header;
    if (!elf_read_header(elf, &header))
        return (struct module_extent){0};
    cursor_seek(&elf, header.segments_offset);
    uint64_t low = UINT64_MAX, high = 0, code = UINT64_MAX;
    for (uint16_t i = 0; i < header.segment_count && cursor_ok(&elf); i++) {
        const struct program_header load = elf_read_segment(&elf, header.word_bytes);
        if (load.type != PT_LOAD)
            continue;
        low = MIN(low, align_down(load.start, snapshot->page_bytes));
        if (load.flags & PF_X)
            code = MIN(code, align_down(load.start, snapshot->page_bytes));
        high = MAX(high, align_up(load.start + load.memory_bytes, snapshot->page_bytes));
    }
    if (!cursor_ok(&elf) || low >= high)
        return (struct module_extent){0};
    return (struct module_extent){first->start + (high - low), code < high ? first->start + (code - low) : 0};
}

/* gdb's cores leave out code, and with it its permissions. */
static bool is_module_code(const struct mapping *mapping, const struct module_extent *extent)
{
    return (mapping->flags & MAPPING_EXEC) ||
           (is_inaccessible(mapping) && mapping->start == extent->code_start);
}

/* Claims the mappings of the file that starts here, if it is a module, and returns the index after them. */
static size_t claim_module(struct survey *survey, size_t first)
{
    const struct mapping *const mappings = survey->mappings;
    const struct mapping_usage *usage = mappings[first].usage;
    const char *name = mappings[first].name;
    const bool may_be_elf = usage ? usage->flags & USAGE_FILE_HEADER : mappings[first].offset == 0;
    const struct module_extent extent =
        may_be_elf ? find_module_extent(survey->snapshot, &mappings[first]) : (struct module_extent){0};
    bool has_code = is_module_code(&mappings[first], &extent);
    size_t end = first + 1;
    for (; end < survey->count && (!extent.end || mappings[end].start < extent.end); end++) {
        if (strcmp(mappings[end].name, name) != 0 && !(extent.end && is_free(survey, end)))
            break;
        has_code |= is_module_code(&mappings[end], &extent);
    }
    if (!has_code || (mappings[first].flags & MAPPING_SHARED))
        return end;
    for (size_t i = first; i < end; i++) {
        claim(survey, i, is_module_code(&mappings[i], &extent) ? MEMORY_CODE : MEMORY_DATA, 0,
              mapping_has_file(&mappings[i]) ? UINT64_MAX : extent.end);
        survey->labels[i].name = name;
    }
    return end;
}

static void claim_modules(struct survey *survey)
{
    for (size_t i = 0; i < survey->count;)
        i = mapping_has_file(&survey->mappings[i]) ? claim_module(survey, i) : i + 1;
}

/* A core does not label the kernel's clock pages, which lie just below the vDSO. */
static void claim_clock_pages_of_core(struct survey *survey)
{
    size_t index = snapshot_mapping_index(survey->snapshot, snapshot_auxv(survey->snapshot, AT_SYSINFO_EHDR));
    for (int left = 2; left > 0 && follows_directly(survey, index) && is_free(survey, index - 1) &&
                       survey->mappings[index - 1].flags == MAPPING_READ;
         left--)
        claim_whole(survey, --index, MEMORY_KERNEL);
}

/* Each of an arena's heaps begins with glibc's heap_info: its arena, the heap before it, and two sizes. */
static bool is_arena_heap(struct snapshot *snapshot, const struct mapping *mapping, uint64_t addr,
                          uint64_t heap_bytes)
{
    const size_t word = snapshot->arch->word_bytes;
    uint8_t bytes[4 * sizeof(uint64_t)];
    struct cursor header = peek(snapshot, mapping, addr, bytes, 4 * word);
    const uint64_t arena = cursor_word(&header, word);
    const uint64_t previous = cursor_word(&header, word);
    const uint64_t used_bytes = cursor_word(&header, word);
    const uint64_t writable_bytes = cursor_word(&header, word);
    const uint64_t arena_offset = arena % heap_bytes;
    return cursor_ok(&header) && arena_offset >= 4 * word && arena_offset <= 16 * word &&
           previous % heap_bytes == 0 && (previous == 0) == (arena - arena_offset == addr) && used_bytes &&
           used_bytes <= writable_bytes && writable_bytes <= heap_bytes;
}

/* A heap is aligned to its size, and what it does not use yet is inaccessible. */
static void claim_arenas(struct survey *survey)
{
    const uint64_t heap_bytes = mapping_arena_heap_bytes(survey->snapshot->arch->word_bytes);
    for (size_t i = 0; i < survey->count; i++) {
        const struct mapping *mapping = &survey->mappings[i];
        if (!(mapping->flags & MAPPING_WRITE) || !is_free(survey, i))
            continue;
        const uint64_t end = align_up(mapping->end, heap_bytes);
        const bool has_reserve = end > mapping->end && is_free(survey, i + 1) &&
                                 follows_directly(survey, i + 1) && is_inaccessible(mapping + 1) &&
                                 mapping[1].end >= end;
        uint64_t start = end;
        while ((has_reserve || end == mapping->end) && start >= mapping->start &&
               start - mapping->start >= heap_bytes &&
               is_arena_heap(survey->snapshot, mapping, start - heap_bytes, heap_bytes))
            start -= heap_bytes;
        if (start == end)
            continue;
        claim(survey, i, MEMORY_ARENA, start, end);
        if (has_reserve)
            claim(survey, i + 1, MEMORY_ARENA, 0, end);
    }
}

static void mark_stack_use(struct survey *survey, const struct thread *thread, uint64_t sp, bool is_outermost)
{
    const struct mapping *mapping = snapshot_find_mapping(survey->snapshot, sp);
    if (!mapping)
        return;
    struct label *label = &survey->labels[mapping - survey->mappings];
    if (!label->thread) {
        label->thread = thread;
        label->lowest_sp = sp;
    }
    if (label->latest_thread != thread)
        label->thread_count++;
    label->latest_thread = thread;
    label->lowest_sp = MIN(label->lowest_sp, sp);
    if (sp >= label->highest_sp) {
        label->highest_sp = sp;
        label->has_whole_stack = is_outermost;
    }
}

static void mark_threads(struct survey *survey)
{
    const int sp = survey->snapshot->arch->sp;
    VECTOR_FOR_EACH (entry, &survey->snapshot->threads) {
        const struct thread *thread = *entry;
        const struct stack *stack = &thread->stack;
        if (thread->has_exited)
            continue;
        if (registers_has(&thread->registers, sp))
            mark_stack_use(survey, thread, thread->registers.values[sp], false);
        const struct frame *last = stack->frames.count ? &stack->frames.items[stack->frames.count - 1] : NULL;
        if (last)
            mark_stack_use(survey, thread, last->sp,
                           stack->end == STACK_END_COMPLETE && last->method != FRAME_GO);
    }
}

/* The size of the guard below a mapping, or 0. */
static uint64_t guard_bytes(const struct survey *survey, size_t index)
{
    if (!follows_directly(survey, index) || !is_free(survey, index - 1))
        return 0;
    const struct mapping *guard = &survey->mappings[index - 1];
    return is_inaccessible(guard) && mapping_size(guard) <= MAPPING_MOST_GUARD_BYTES ? mapping_size(guard)
                                                                                     : 0;
}

static void claim_stack(struct survey *survey, size_t index, enum memory_kind kind, uint64_t end)
{
    if (guard_bytes(survey, index)) {
        claim_whole(survey, index - 1, MEMORY_STACK_GUARD);
        survey->labels[index - 1].thread = survey->labels[index].thread;
        survey->labels[index - 1].thread_count = survey->labels[index].thread != NULL;
    }
    claim(survey, index, kind, 0, end);
}

/* Goroutines, fibers and signal handlers run on the heap, so a stack pointer does not make a stack: it also
 * takes a guard below, or an outermost frame at the top. */
static void claim_thread_stack(struct survey *survey, size_t index)
{
    const struct mapping *mapping = &survey->mappings[index];
    struct label *label = &survey->labels[index];
    const bool ends_at_top = mapping->end - label->highest_sp <= MOST_STACK_TOP_BYTES;
    if (!(ends_at_top && label->has_whole_stack) && !guard_bytes(survey, index))
        return;
    if (ends_at_top || !label->has_whole_stack) {
        claim_stack(survey, index, MEMORY_THREAD_STACK, mapping->end);
        return;
    }
    const uint64_t page_bytes = survey->snapshot->page_bytes;
    const uint64_t top = align_up(label->highest_sp, page_bytes) + page_bytes;
    claim_stack(survey, index, MEMORY_THREAD_STACK, top);
    label->claim_used_bytes = top - align_down(label->lowest_sp, page_bytes);
}

static void claim_stacks(struct survey *survey)
{
    CLEANUP(table_free) struct table stack_sizes = {0};
    const uint64_t usual_bytes = USUAL_STACK_BYTES;
    table_intern(&stack_sizes, &usual_bytes, sizeof usual_bytes, 0, NULL);
    for (size_t i = 0; i < survey->count; i++) {
        const uint64_t size = mapping_size(&survey->mappings[i]);
        if (survey->labels[i].thread && is_free(survey, i) && !is_inaccessible(&survey->mappings[i]))
            claim_thread_stack(survey, i);
        if (i > 0 && survey->labels[i - 1].claim_end && survey->labels[i - 1].kind == MEMORY_STACK_GUARD)
            table_intern(&stack_sizes, &size, sizeof size, 0, NULL);
    }
    for (size_t i = 0; i < survey->count; i++) {
        const uint64_t size = mapping_size(&survey->mappings[i]);
        if ((survey->mappings[i].flags & MAPPING_WRITE) && is_free(survey, i) && guard_bytes(survey, i) &&
            table_find(&stack_sizes, &size, sizeof size))
            claim_stack(survey, i, MEMORY_OTHER_STACK, UINT64_MAX);
    }
}

struct label *memory_label_mappings(struct snapshot *snapshot)
{
    struct label *labels = calloc(snapshot->mappings.count + 1, sizeof *labels);
    if (!labels)
        return NULL;
    struct survey survey = {snapshot, snapshot->mappings.items, labels, snapshot->mappings.count};
    mark_threads(&survey);
    claim_modules(&survey);
    claim_arenas(&survey);
    claim_stacks(&survey);
    if (snapshot->origin != SNAPSHOT_LIVE)
        claim_clock_pages_of_core(&survey);
    return labels;
}
