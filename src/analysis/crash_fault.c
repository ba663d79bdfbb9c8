/* Explains a fault from the kernel's account, the instruction and the mappings. */
#include "analysis/crash_cause.h"
#include "arch/fault.h"
#include "symbol/symbol.h"
#include "unwind/unwind.h"

/* Nothing is mapped below vm.mmap_min_addr, so an address there is a field of a null pointer. */
#define NULL_REGION_BYTES (64 * KIB)
/* How far below the stack pointer a red zone or a stack probe reaches. */
#define STACK_REACH_BYTES (64 * KIB)

struct fault {
    const struct crash_site *site;
    struct registers registers;
    struct fault_instruction instruction;
    struct fatal_signal signal;
    bool has_address;
    const char *kind;
    const char *cause;
};

static size_t read_memory(void *symbols, uint64_t addr, void *buffer, size_t size)
{
    return symbol_read(symbols, addr, buffer, size);
}

static bool allows(const struct fault *fault, uint64_t addr, uint32_t flag)
{
    const struct mapping *mapping = snapshot_find_mapping(fault->site->snapshot, addr);
    if (mapping)
        return mapping->flags & flag;
    /* qemu leaves a program's code out of its cores, mapping and all. */
    uint8_t byte;
    return flag != MAPPING_WRITE && symbol_read(fault->site->symbols, addr, &byte, 1) == 1;
}

/* Records a cause. Without the kernel's account, number is the signal that such a fault gives. */
static bool conclude(struct fault *fault, int number, const char *kind, const char *cause)
{
    if (!fault->signal.has_info)
        fault->signal.number = number;
    fault->kind = kind;
    fault->cause = cause;
    return true;
}

static void set_address(struct fault *fault, uint64_t addr)
{
    fault->has_address = true;
    fault->signal.address = addr;
}

/* A return to an address that the CPU accepts faults only there. It leaves that address just below the stack
 * pointer, where a call would have left a way back to its caller. */
static bool has_returned_to(const struct fault *fault, uint64_t target)
{
    const struct crash_site *site = fault->site;
    const struct arch *arch = site->snapshot->arch;
    const uint64_t sp = fault->registers.values[arch->sp];
    if (target != fault->registers.values[arch->pc])
        return false;
    if (arch->link_register != NO_REGISTER)
        return fault->registers.values[arch->link_register] == target;
    const struct stack *stack = &site->thread->stack;
    const size_t caller = site->frame_index + 1;
    const bool was_called =
        caller < stack->frames.count && stack->frames.items[caller].sp == sp + arch->word_bytes;
    uint64_t popped;
    return !was_called &&
           snapshot_read_number(site->snapshot, sp - arch->word_bytes, arch->word_bytes, &popped) &&
           popped == target;
}

static bool explain_bad_target(struct fault *fault, uint64_t target)
{
    set_address(fault, target);
    if (fault->instruction.operation == FAULT_RETURN || has_returned_to(fault, target))
        return conclude(fault, SIGSEGV, "bad-return", "return to a wild address: the stack is corrupt");
    if (target < NULL_REGION_BYTES)
        return conclude(fault, SIGSEGV, "null-call", "call through a null pointer");
    if (snapshot_find_mapping(fault->site->snapshot, target))
        return conclude(fault, SIGSEGV, "wild-call",
                        "call through a wild pointer, to memory that is not executable");
    return conclude(fault, SIGSEGV, "wild-call", "call through a wild pointer");
}

/* Whether addr is in the newest frame, or just below it, and that has left the thread's stack. */
static bool is_stack_overflow(const struct fault *fault, uint64_t addr)
{
    const struct snapshot *snapshot = fault->site->snapshot;
    const struct stack *stack = &fault->site->thread->stack;
    const uint64_t sp = fault->registers.values[snapshot->arch->sp];
    if (!registers_has(&fault->registers, snapshot->arch->sp) || addr < NULL_REGION_BYTES ||
        (addr < sp && sp - addr > STACK_REACH_BYTES))
        return false;
    /* The callers' frames are in the stack, however far a large frame has jumped. */
    for (size_t i = fault->site->frame_index; i < stack->frames.count; i++) {
        const struct mapping *mapping = snapshot_find_mapping(snapshot, stack->frames.items[i].sp);
        if (mapping && mapping->flags & MAPPING_WRITE)
            return addr < mapping->start;
    }
    return addr < sp + STACK_REACH_BYTES && allows(fault, addr + STACK_REACH_BYTES, MAPPING_WRITE);
}

/* access is the instruction's that fits the address, or NULL. */
static bool explain_bad_access(struct fault *fault, uint64_t addr, const struct fault_access *access)
{
    struct arena *arena = &fault->site->snapshot->arena;
    const struct mapping *mapping = snapshot_find_mapping(fault->site->snapshot, addr);
    const char *verb = !access ? "access" : access->is_write ? "write" : "read";
    const bool is_readable = allows(fault, addr, MAPPING_READ);
    if (is_readable && (allows(fault, addr, MAPPING_WRITE) || (access && !access->is_write)))
        return false;
    set_address(fault, addr);
    if (is_readable)
        return conclude(fault, SIGSEGV, "read-only", "write to read-only memory");
    if (is_stack_overflow(fault, addr))
        return conclude(fault, SIGSEGV, "stack-overflow", "stack overflow");
    if (addr < NULL_REGION_BYTES)
        return conclude(fault, SIGSEGV, "null-access",
                        arena_printf(arena, "%s through a null pointer", verb));
    return conclude(fault, SIGSEGV, "wild-access",
                    arena_printf(arena, "%s through a wild pointer%s", verb,
                                 mapping ? ", into a guard page or other protected memory" : ""));
}

static bool explain_cut_file(struct fault *fault, uint64_t addr)
{
    const struct mapping *mapping = snapshot_find_mapping(fault->site->snapshot, addr);
    if (!mapping || !mapping_has_file(mapping))
        return false;
    set_address(fault, addr);
    return conclude(
        fault, SIGBUS, "cut-file",
        arena_printf(&fault->site->snapshot->arena,
                     "a mapped file cut short: %s was truncated before offset %ju, or its storage failed",
                     mapping->name, (uintmax_t)(mapping->offset + addr - mapping->start)));
}

static bool explain_division(struct fault *fault)
{
    const struct fault_instruction *instruction = &fault->instruction;
    if (instruction->operation == FAULT_DIVISION && instruction->has_operand && instruction->operand != 0)
        return fault->signal.number == SIGFPE &&
               conclude(fault, SIGFPE, "division-overflow", "overflow in an integer division");
    return conclude(fault, SIGFPE, "division-by-zero", "integer division by zero");
}

static const struct fault_access *access_at(const struct fault *fault, uint64_t addr)
{
    for (size_t i = 0; i < fault->instruction.access_count; i++) {
        const struct fault_access *access = &fault->instruction.accesses[i];
        if (range_contains(access->addr, access->size, addr, 1))
            return access;
    }
    return NULL;
}

/* For when the kernel gave no address: for a pointer outside the address space, for a signal frame that it
 * had no room for, or because its account is lost. */
static bool explain_from_instruction(struct fault *fault)
{
    const struct fault_instruction *instruction = &fault->instruction;
    const uint64_t pc = fault->registers.values[fault->site->snapshot->arch->pc];
    if (!allows(fault, pc, MAPPING_EXEC))
        return explain_bad_target(fault, pc);
    for (size_t i = 0; i < instruction->access_count; i++) {
        const struct fault_access *access = &instruction->accesses[i];
        if (explain_bad_access(fault, access->addr, access) ||
            explain_bad_access(fault, access->addr + MAX(access->size, 1) - 1, access))
            return true;
    }
    switch (instruction->operation) {
    case FAULT_BRANCH:
    case FAULT_RETURN:
        return instruction->has_operand && !allows(fault, instruction->operand, MAPPING_EXEC) &&
               explain_bad_target(fault, instruction->operand);
    case FAULT_DIVISION:
        return instruction->has_operand && explain_division(fault);
    case FAULT_UNDEFINED:
        return conclude(fault, SIGILL, "illegal-instruction", "illegal instruction");
    case FAULT_PRIVILEGED:
        return conclude(fault, SIGSEGV, "illegal-instruction",
                        "illegal instruction: only the kernel may run it");
    case FAULT_OTHER:
        break;
    }
    if (instruction->access_count == 0)
        return false;
    const struct fault_access *access = &instruction->accesses[instruction->access_count - 1];
    const bool may_be_cut = fault->signal.number == SIGBUS && !fault->signal.has_info;
    if (may_be_cut && fault->signal.address)
        return access_at(fault, fault->signal.address) && explain_cut_file(fault, fault->signal.address);
    /* Under a handler, the signal that ended the process may have come from anywhere above. */
    if (may_be_cut && fault->site->frame_index == 0)
        return explain_cut_file(fault, access->addr) ||
               explain_cut_file(fault, instruction->accesses[0].addr);
    const uint32_t vector_bytes = 16;
    if (!fault->signal.has_info || access->size < vector_bytes || access->addr % access->size == 0)
        return false;
    set_address(fault, access->addr);
    return conclude(fault, SIGSEGV, "misaligned", "misaligned access");
}

/* The kernel writes a siginfo only for a handler that asks for one. Else an older one may lie in its place.
 */
static bool is_account_stale(const struct fault *fault)
{
    const struct fatal_signal *signal = &fault->signal;
    if (signal->address == fault->registers.values[fault->site->snapshot->arch->pc])
        return false;
    const bool is_decoded = *fault->instruction.text || fault->instruction.access_count > 0;
    return signal->number == SIGILL || signal->number == SIGFPE ||
           (is_decoded && !access_at(fault, signal->address));
}

static bool explain_from_account(struct fault *fault)
{
    const struct fatal_signal *signal = &fault->signal;
    const uint64_t addr = signal->address;
    const bool is_at_pc = addr == fault->registers.values[fault->site->snapshot->arch->pc];
    fault->has_address = true;
    if (signal->number == SIGILL)
        return conclude(fault, SIGILL, "illegal-instruction", "illegal instruction");
    if (signal->number == SIGFPE && signal->code == FPE_INTDIV)
        return explain_division(fault);
    if (signal->number == SIGFPE && signal->code == FPE_FLTDIV)
        return conclude(fault, SIGFPE, "division-by-zero", "floating-point division by zero");
    if (signal->number == SIGFPE)
        return conclude(fault, SIGFPE, "arithmetic", "an arithmetic exception");
    if (is_at_pc && !allows(fault, addr, MAPPING_EXEC))
        return explain_bad_target(fault, addr);
    if (signal->number == SIGSEGV)
        return explain_bad_access(fault, addr, access_at(fault, addr));
    if (signal->code == BUS_ADRALN)
        return conclude(fault, SIGBUS, "misaligned", "misaligned access");
    if (signal->code == BUS_MCEERR_AR || signal->code == BUS_MCEERR_AO)
        return conclude(fault, SIGBUS, "hardware", "a hardware error in memory");
    return explain_cut_file(fault, addr);
}

static size_t frame_to_blame(const struct fault *fault)
{
    const struct stack *stack = &fault->site->thread->stack;
    const size_t index = fault->site->frame_index;
    const uint64_t pc = fault->registers.values[fault->site->snapshot->arch->pc];
    const bool is_astray = index + 1 < stack->frames.count && !allows(fault, pc, MAPPING_EXEC);
    return index + is_astray;
}

bool crash_explain_fault(const struct crash_site *site, struct crash_verdict *verdict)
{
    struct snapshot *snapshot = site->snapshot;
    struct fault fault = {site, site->thread->registers, .signal = verdict->crash.signal};
    if ((site->frame_index > 0 &&
         !unwind_registers_at(site->unwinder, site->thread, site->frame_index, &fault.registers)) ||
        !registers_has(&fault.registers, snapshot->arch->pc))
        return false;
    if (allows(&fault, fault.registers.values[snapshot->arch->pc], MAPPING_EXEC))
        fault_decode(snapshot->arch, &fault.registers, &(struct fault_memory){read_memory, site->symbols},
                     &fault.instruction);

    const bool has_account = fault.signal.has_info && fault.signal.code != SI_KERNEL;
    if (has_account && site->frame_index > 0 && is_account_stale(&fault))
        return false;
    const bool is_explained = has_account ? explain_from_account(&fault) : explain_from_instruction(&fault);
    /* The last signal is a fact even without a cause. One under a handler has to be shown. */
    if (!is_explained && (site->frame_index > 0 || !fault.signal.has_info))
        return false;
    *verdict = (struct crash_verdict){
        .crash = {.signal = fault.signal,
                  .has_address = fault.has_address,
                  .frame_index = (uint32_t)frame_to_blame(&fault),
                  .cause = fault.cause,
                  .instruction = *fault.instruction.text
                                     ? arena_strdup(&snapshot->arena, fault.instruction.text)
                                     : NULL},
        .kind = fault.kind,
        .is_recursion = fault.kind && strcmp(fault.kind, "stack-overflow") == 0,
    };
    return true;
}
