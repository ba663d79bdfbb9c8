#include "unwind/code.h"

#include <elf.h>

/* About half a second. Real stacks take a thousandth of it. */
#define EFFORT_PER_WALK 2000000
#define LONGEST_CALL_BYTES 8
#define START_CODE_BYTES 96
#define WINDOW_BYTES_BEFORE 64

void code_begin_walk(struct code *code)
{
    code->effort_left = EFFORT_PER_WALK;
    code->window_size = 0;
}

static void load_window(struct code *code, uint64_t addr)
{
    /* The page before may not be there. */
    code->window_start = addr - MIN(addr % CODE_PAGE_BYTES, WINDOW_BYTES_BEFORE);
    /* A running program may have replaced generated code since we last saw it. */
    const bool may_change = code->snapshot->origin == SNAPSHOT_LIVE && !module_find(code->modules, addr);
    code->window_size =
        may_change
            ? snapshot_read_fresh(code->snapshot, code->window_start, code->window, sizeof code->window)
            : module_read(code->modules, code->window_start, code->window, sizeof code->window);
}

struct cursor code_at(struct code *code, uint64_t addr)
{
    if (!range_contains(code->window_start, code->window_size, addr, ARCH_CODE_BYTES))
        load_window(code, addr);
    const size_t skip = MIN(addr - code->window_start, code->window_size);
    return cursor_over(code->window + skip, code->window_size - skip);
}

bool code_decode(struct code *code, uint64_t addr, struct instruction *ret)
{
    code->effort_left--;
    return code->arch->decode(code->arch, code_at(code, addr), addr, ret);
}

bool code_decode_boundary(struct code *code, uint64_t addr, struct instruction *ret)
{
    const char *opcodes = code->arch->boundary_opcodes;
    struct cursor bytes = code_at(code, addr);
    const uint8_t first = cursor_u8(&bytes);
    return (!opcodes || (first && strchr(opcodes, first))) && code_decode(code, addr, ret);
}

bool code_slot_target(struct code *code, uint64_t slot_addr, uint64_t *ret)
{
    return snapshot_read_number(code->snapshot, slot_addr, code->arch->word_bytes, ret) &&
           module_is_code(code->modules, *ret);
}

static struct call describe_call(struct code *code, const struct instruction *instruction)
{
    uint64_t target = instruction->target;
    if (instruction->target_kind == TARGET_DIRECT)
        return (struct call){module_is_code(code->modules, target) ? CALL_DIRECT : CALL_UNSURE, target};
    const struct mapping *slot =
        instruction->target_kind == TARGET_SLOT ? snapshot_find_mapping(code->snapshot, target) : NULL;
    if (slot && !(slot->flags & MAPPING_WRITE) && code_slot_target(code, instruction->target, &target))
        return (struct call){CALL_DIRECT, target};
    return (struct call){CALL_COMPUTED};
}

struct call code_call_before(struct code *code, uint64_t addr)
{
    const int alignment = code->arch->instruction_alignment;
    const int longest = alignment > 1 ? alignment : LONGEST_CALL_BYTES;
    struct call best = {code_at(code, addr - 1).size ? CALL_NONE : CALL_UNSURE};
    /* Where instructions differ in length, several may end here. Believe the most telling. */
    for (int size = MAX(alignment, 2); size <= longest && best.kind != CALL_DIRECT; size += alignment) {
        struct instruction instruction;
        struct call call = {CALL_NONE};
        if (!code_decode_boundary(code, addr - size, &instruction))
            continue;
        if (instruction.flow == FLOW_CALL && instruction.size == size)
            call = describe_call(code, &instruction);
        else if (instruction.is_breakpoint)
            call.kind = CALL_UNSURE;
        if (call.kind > best.kind)
            best = call;
    }
    return best;
}

/* Whether addr is met by stepping over instructions from start, without passing the end of a function. */
static bool runs_into(struct code *code, uint64_t start, uint64_t addr)
{
    struct instruction instruction;
    while (start < addr && addr - start <= START_CODE_BYTES && code_decode(code, start, &instruction) &&
           instruction.flow != FLOW_JUMP && instruction.flow != FLOW_RETURN &&
           instruction.flow != FLOW_TRAP) {
        start += instruction.size;
        /* A call that does not return may be the last instruction. A dynamic linker's does return. */
        if (instruction.flow == FLOW_CALL && start != addr)
            return false;
    }
    return start == addr;
}

static uint64_t linker_entry(struct code *code)
{
    const uint64_t base = snapshot_auxv(code->snapshot, AT_BASE);
    uint8_t bytes[sizeof(uint64_t)];
    const size_t size = code->arch->word_bytes;
    struct cursor entry = cursor_over(
        bytes, base ? module_read(code->modules, base + offsetof(Elf64_Ehdr, e_entry), bytes, size) : 0);
    return base + cursor_word(&entry, size);
}

bool code_is_process_start(struct code *code, uint64_t addr)
{
    const uint64_t entries[] = {snapshot_auxv(code->snapshot, AT_ENTRY), linker_entry(code)};
    for (size_t i = 0; i < ARRAY_COUNT(entries); i++)
        if (entries[i] && runs_into(code, entries[i], addr))
            return true;
    return false;
}

static bool selects_clone(const struct arch *arch, const struct instruction *instruction)
{
    const char *name =
        instruction->loads_syscall_number ? arch_syscall_name(arch, instruction->constant) : NULL;
    return name && (strcmp(name, "clone") == 0 || strcmp(name, "clone3") == 0);
}

/* Whether the first system call from start on leads to addr, in its own thread or in the new one. */
static bool call_leads_to(struct code *code, uint64_t start, uint64_t addr)
{
    bool has_called = false;
    struct instruction instruction;
    for (; start < addr && code_decode(code, start, &instruction); start += instruction.size) {
        if (has_called && instruction.flow == FLOW_BRANCH && runs_into(code, instruction.target, addr))
            return true;
        if (instruction.flow == FLOW_SYSTEM_CALL) {
            has_called = true;
            if (runs_into(code, start + instruction.size, addr))
                return true;
        }
        if (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL)
            break;
    }
    return false;
}

bool code_follows_clone(struct code *code, uint64_t addr)
{
    const int alignment = code->arch->instruction_alignment;
    for (int distance = alignment; distance <= START_CODE_BYTES; distance += alignment) {
        struct instruction instruction;
        if (code_decode(code, addr - distance, &instruction) && selects_clone(code->arch, &instruction) &&
            call_leads_to(code, addr - distance, addr))
            return true;
    }
    return false;
}
