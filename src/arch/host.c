#include "arch/host.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/number.h"

#define NOTE_HEADER_BYTES 20

static bool get_regset(pid_t tid, uintptr_t type, struct iovec *set)
{
    return ptrace(PTRACE_GETREGSET, tid, (void *)type, set) == 0;
}

#if defined(__x86_64__)

#include <cpuid.h>

/* The kernel's private errno value for "start again, unless a signal handler runs". */
#define ERESTARTNOHAND 514

const struct arch *host_compat_arch(void)
{
    return &arch_i386;
}

uint64_t host_core_thread_bytes(const struct arch *arch)
{
    unsigned enabled_low, xsave_bytes = 0, most_bytes, enabled_high;
    __get_cpuid_count(0xd, 0, &enabled_low, &xsave_bytes, &most_bytes, &enabled_high);
    const uint64_t status_bytes = arch->word_bytes == 8 ? 336 : 144 + 108 + NOTE_HEADER_BYTES;
    return status_bytes + 512 + xsave_bytes + 3 * NOTE_HEADER_BYTES;
}

/* ax, bx, cx, dx, si, di, bp, sp and ip; then, after the flags and segments, r8 to r15. */
uint64_t host_perf_register_mask(void)
{
    return 0xff01ff;
}

void host_read_perf_registers(const struct arch *arch, struct cursor *values, struct registers *ret)
{
    static const struct {
        int wide, narrow;
    } numbers[] = {
        {0, 0},  {3, 3},  {2, 1},   {1, 2},   {4, 6},   {5, 7},   {6, 5},   {7, 4},   {16, 8},
        {8, -1}, {9, -1}, {10, -1}, {11, -1}, {12, -1}, {13, -1}, {14, -1}, {15, -1},
    };
    *ret = (struct registers){0};
    for (size_t i = 0; i < ARRAY_COUNT(numbers); i++) {
        const uint64_t value = cursor_u64(values);
        if (arch == &arch_x86_64)
            registers_set(ret, numbers[i].wide, value);
        else if (numbers[i].narrow != NO_REGISTER)
            registers_set(ret, numbers[i].narrow, (uint32_t)value);
    }
}

static void read_thread_pointer(pid_t tid, const struct iovec *value)
{
    /* The general set has it. */
    (void)tid;
    (void)value;
}

bool host_shows_interrupted_call(void)
{
    return true;
}

void host_repeat_call(pid_t tid, const struct system_call *call)
{
    (void)call;
    ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user, regs.rax), (void *)-(intptr_t)ERESTARTNOHAND);
}

#elif defined(__aarch64__)

#define INSTRUCTION_BYTES 4

const struct arch *host_compat_arch(void)
{
    return NULL;
}

/* Status, floating point, breakpoints, watchpoints and five sets of a word or two. */
uint64_t host_core_thread_bytes(const struct arch *arch)
{
    return (arch->word_bytes == 8 ? 392 : 148) + 528 + 2 * 264 + 64 + 9 * NOTE_HEADER_BYTES;
}

/* x0 to x30, sp and pc, in the order of their DWARF numbers. */
uint64_t host_perf_register_mask(void)
{
    return REGISTER_BIT(arch_aarch64.register_count) - 1;
}

void host_read_perf_registers(const struct arch *arch, struct cursor *values, struct registers *ret)
{
    *ret = (struct registers){0};
    for (int i = 0; i < arch->register_count; i++)
        registers_set(ret, i, cursor_u64(values));
}

static void read_thread_pointer(pid_t tid, const struct iovec *value)
{
    struct iovec set = *value;
    get_regset(tid, NT_ARM_TLS, &set);
}

/* The result has replaced the first argument, and the kernel has forgotten the call's number. */
bool host_shows_interrupted_call(void)
{
    return false;
}

void host_repeat_call(pid_t tid, const struct system_call *call)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof registers};
    if (!get_regset(tid, NT_PRSTATUS, &set))
        return;
    registers.regs[0] = call->args[0];
    registers.pc -= INSTRUCTION_BYTES;
    ptrace(PTRACE_SETREGSET, tid, (void *)NT_PRSTATUS, &set);
}

#endif

bool host_read_registers(const struct arch *arch, pid_t tid, struct registers *registers,
                         struct system_call *call, uint64_t *thread_pointer)
{
    struct user_regs_struct words;
    struct iovec set = {&words, sizeof words};
    /* After execve the set may be that of another architecture. */
    if (!get_regset(tid, NT_PRSTATUS, &set) || set.iov_len != (size_t)arch->regset_words * arch->word_bytes)
        return false;
    struct cursor regset = cursor_over(&words, set.iov_len);
    arch_read_regset(arch, &regset, registers, call, thread_pointer);
    read_thread_pointer(tid, &(struct iovec){thread_pointer, sizeof *thread_pointer});
    return true;
}
