/* A whole walk over code with no unwind tables, on each architecture. The input is:
 *
 *   1 byte    the architecture, whether the process is live, and which registers are known
 *   2 bytes   the size of the code
 *   the code, which is mapped both as a program's file and as generated code
 *   words, as next_word reads them: pc, fp, the link register or another, and then the stack */
#include <elf.h>

#include "module/module.h"
#include "runtime/jit.h"
#include "unwind/unwind.h"

#define PROGRAM_ADDR 0x400000
#define GENERATED_ADDR 0x500000
#define STACK_ADDR 0x7f000000
#define AREA_BYTES 0x10000
/* Only a walk that loops gets so far. */
#define MOST_FRAMES 1000000

enum { IS_LIVE = 4, KNOWS_FP = 8, KNOWS_ALL = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct code_reader {
    struct reader reader;
    struct cursor code;
};

static size_t read_code(struct reader *reader, uint64_t addr, void *buffer, size_t size)
{
    const struct cursor *code = &((struct code_reader *)reader)->code;
    const uint64_t offset = addr - (addr >= GENERATED_ADDR ? GENERATED_ADDR : PROGRAM_ADDR);
    if (offset >= cursor_left(code))
        return 0;
    size = MIN(size, cursor_left(code) - offset);
    memcpy(buffer, cursor_here(code) + offset, size);
    return size;
}

static int open_nothing(__attribute__((unused)) struct reader *reader,
                        __attribute__((unused)) const char *path)
{
    return -1;
}

static void free_nothing(__attribute__((unused)) struct reader *reader)
{
}

/* A byte for the kind and two for an offset, since random words would point nowhere. */
static uint64_t next_word(struct cursor *input)
{
    static const uint64_t bases[] = {0, PROGRAM_ADDR, GENERATED_ADDR, STACK_ADDR, -(uint64_t)AREA_BYTES};
    const size_t kind = cursor_u8(input) % (ARRAY_COUNT(bases) + 1);
    return kind < ARRAY_COUNT(bases) ? bases[kind] + cursor_u16(input) : cursor_u64(input);
}

static void add_mapping(struct snapshot *snapshot, uint64_t start, uint32_t flags, const char *name)
{
    const struct mapping mapping = {start, start + AREA_BYTES, .flags = MAPPING_READ | flags, .name = name};
    if (!VECTOR_PUSH(&snapshot->mappings, mapping))
        abort();
}

static struct thread *add_thread(struct snapshot *snapshot, uint8_t flags, struct cursor *input)
{
    const struct arch *arch = snapshot->arch;
    const uint64_t mask = UINT64_MAX >> (64 - 8 * arch->word_bytes);
    const uint64_t pc = next_word(input), fp = next_word(input), other = next_word(input);
    const size_t count = MIN(cursor_left(input) / 3 + 1, AREA_BYTES / arch->word_bytes);
    struct thread *thread = snapshot_add_thread(snapshot, 1);
    struct region *stack = thread ? thread_add_region(thread, STACK_ADDR, count * arch->word_bytes) : NULL;
    if (!stack)
        abort();
    for (size_t i = 0; i < count; i++) {
        const uint64_t word = next_word(input);
        memcpy(stack->bytes + i * arch->word_bytes, &word, arch->word_bytes);
    }
    for (int i = 0; (flags & KNOWS_ALL) && i < arch->register_count; i++)
        registers_set(&thread->registers, i, other & mask);
    if (flags & (KNOWS_FP | KNOWS_ALL))
        registers_set(&thread->registers, arch->fp, fp & mask);
    registers_set(&thread->registers, arch->pc, pc & mask);
    registers_set(&thread->registers, arch->sp, STACK_ADDR);
    return thread;
}

static void walk(struct snapshot *snapshot, struct thread *thread)
{
    struct image_cache *images = image_cache_new(&(struct module_options){0});
    struct module_map *modules = images ? module_map_new(images, snapshot) : NULL;
    struct rule_cache *rules = rule_cache_new();
    struct jit_index *jit = jit_index_new(snapshot);
    const struct unwind_options options = {.max_frames = MOST_FRAMES};
    struct unwinder *unwinder =
        modules && rules && jit ? unwinder_new(rules, snapshot, modules, jit, &options) : NULL;
    if (!unwinder || unwind_thread(unwinder, thread))
        abort();
    const struct stack *stack = &thread->stack;
    if (stack->frames.count == 0 || stack->end == STACK_END_FRAME_LIMIT)
        abort();
    /* No return address that is shown may lie outside code. */
    VECTOR_FOR_EACH (frame, &stack->frames)
        if (frame->pc_is_return_addr && !module_is_code(modules, frame_lookup_addr(frame)))
            abort();
    struct registers registers;
    unwind_registers_at(unwinder, thread, stack->frames.count / 2, &registers);
    unwinder_free(unwinder);
    jit_index_free(jit);
    rule_cache_free(rules);
    module_map_free(modules);
    image_cache_free(images);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct arch *const architectures[] = {&arch_x86_64, &arch_i386, &arch_aarch64, &arch_x86_64};
    static const struct reader_ops ops = {read_code, .open_path = open_nothing, .free = free_nothing};
    struct cursor input = cursor_over(bytes, size);
    const uint8_t flags = cursor_u8(&input);
    const size_t code_bytes = cursor_u16(&input);
    struct code_reader reader = {{&ops}, cursor_slice(&input, MIN(code_bytes, cursor_left(&input)))};
    CLEANUP(snapshot_freep)
    struct snapshot *snapshot = snapshot_new(flags & IS_LIVE ? SNAPSHOT_LIVE : SNAPSHOT_CORE);
    if (!snapshot)
        abort();
    snapshot->reader = &reader.reader;
    snapshot->arch = architectures[flags % ARRAY_COUNT(architectures)];
    snapshot->page_bytes = 4096;
    /* The program starts at its first byte. */
    static const uint64_t auxv_64[] = {AT_ENTRY, PROGRAM_ADDR};
    static const uint32_t auxv_32[] = {AT_ENTRY, PROGRAM_ADDR};
    snapshot->auxv = snapshot->arch->word_bytes == 8 ? cursor_over(auxv_64, sizeof auxv_64)
                                                     : cursor_over(auxv_32, sizeof auxv_32);
    add_mapping(snapshot, PROGRAM_ADDR, MAPPING_EXEC, "/program");
    add_mapping(snapshot, GENERATED_ADDR, MAPPING_EXEC, "");
    add_mapping(snapshot, STACK_ADDR, MAPPING_WRITE, "[stack]");
    walk(snapshot, add_thread(snapshot, flags, &input));
    return 0;
}
