/* Runs some x86-64 code an instruction at a time, and leaves a process parked at each. It follows the calls
 * and returns itself, and prints the true stack of each process: "at PID PC RETURN-ADDRESS...".
 *
 * usage: stepped compiled|assembly|library|clone */
#include <alloca.h>
#include <sched.h>
#include <time.h>
#include <ucontext.h>

#include "by_hand.h"

#define TRAP_FLAG 0x100
#define LONGEST_CALL_BYTES 8
#define MOST_PLACES 2000
#define MOST_CALLS 64
#define SIDE_STACK_BYTES 65536

static struct {
    const uintptr_t *slot;
    uintptr_t return_addr;
} calls[MOST_CALLS];
static int call_count, place_count, handshake[2];
static uintptr_t places[MOST_PLACES], last_pc;
static const uintptr_t *last_sp;
static pid_t stepped_pid;
static volatile bool is_stepping = true;
static volatile int varying = 3;
static calling_function *generated;

static void tell(void)
{
    if (write(handshake[1], "", 1) != 1)
        _exit(1);
}

static void await_word(void)
{
    char byte;
    if (read(handshake[0], &byte, 1) != 1)
        _exit(1);
}

static void leave_process(uintptr_t pc)
{
    if (syscall(SYS_fork) != 0) {
        await_word();
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    dprintf(STDOUT_FILENO, "at %d %#lx", getpid(), pc);
    for (int i = call_count; i-- > 0;)
        dprintf(STDOUT_FILENO, " %#lx", calls[i].return_addr);
    dprintf(STDOUT_FILENO, "\n");
    tell();
    for (;;)
        pause();
}

static void follow_calls(uintptr_t pc, const uintptr_t *sp)
{
    /* What clone starts has no callers. */
    if (stepped_pid != getpid())
        call_count = 0;
    stepped_pid = getpid();
    while (call_count > 0 && sp > calls[call_count - 1].slot)
        call_count--;
    if (sp + 1 == last_sp && *sp > last_pc && *sp - last_pc <= LONGEST_CALL_BYTES && *sp != pc) {
        calls[call_count].slot = sp;
        calls[call_count++].return_addr = *sp;
    }
    last_pc = pc;
    last_sp = sp;
}

static void on_step(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                    void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uintptr_t pc = registers[REG_RIP];
    if (!is_stepping) {
        registers[REG_EFL] &= ~TRAP_FLAG;
        return;
    }
    follow_calls(pc, (const uintptr_t *)registers[REG_RSP]);
    /* Each place once, or the vDSO would start over for ever, as the clock moves on. */
    for (int i = 0; i < place_count; i++)
        if (places[i] == pc)
            return;
    if (place_count == MOST_PLACES)
        abort();
    places[place_count++] = pc;
    leave_process(pc);
}

static void begin_stepping(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                           void *context)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

FRAME void leaf(void)
{
    NO_TAIL_CALL();
}

FRAME int saves_registers(int count)
{
    const int first = varying, second = varying, third = varying;
    if (count == 0)
        return 0;
    leaf();
    return saves_registers(count - 1) * first + second * third;
}

FRAME void varying_frame(void)
{
    char *space = alloca((size_t)varying * 100);
    KEEP(space);
    leaf();
    KEEP(space);
}

FRAME void ends_in_jump(void)
{
    char space[200];
    KEEP(space);
    leaf();
}

FRAME void compiled(void)
{
    KEEP(saves_registers(varying));
    varying_frame();
    ends_in_jump();
    NO_TAIL_CALL();
}

FRAME void assembly(void)
{
    cfa_in_rbx(leaf);
    cfa_on_stack(leaf);
    cfa_by_branch(leaf);
    bare_pushes(leaf);
    bare_aligned(leaf);
    bare_branches(leaf);
    generated(leaf);
    NO_TAIL_CALL();
}

/* A PLT stub, the C library and the vDSO. */
FRAME void library(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    NO_TAIL_CALL();
}

FRAME int cloned(__attribute__((unused)) void *argument)
{
    is_stepping = false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    park();
    return 0;
}

FRAME void cloning(void)
{
    static __attribute__((aligned(16))) char stack[SIDE_STACK_BYTES];
    /* The parent is held, so that only one of them steps at a time. */
    clone(cloned, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    NO_TAIL_CALL();
}

FRAME void step_through(void (*function)(void))
{
    calls[0].slot = (const uintptr_t *)UINTPTR_MAX;
    calls[call_count++].return_addr = (uintptr_t)__builtin_return_address(0);
    stepped_pid = getpid();
    litter(200);
    long result = SYS_kill;
    __asm__ volatile("syscall; nop" : "+a"(result) : "D"(stepped_pid), "S"(SIGUSR1) : "rcx", "r11", "memory");
    function();
    is_stepping = false;
}

int main(int argc, char **argv)
{
    static char signal_stack[SIDE_STACK_BYTES];
    static const struct {
        const char *name;
        void (*function)(void);
    } modes[] = {{"compiled", compiled}, {"assembly", assembly}, {"library", library}, {"clone", cloning}};
    if (argc != 2 || pipe(handshake) != 0)
        return 1;
    generated = copy_code(map_pages(PAGE_BYTES), bare_pushes, bare_pushes_end);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    const int flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = flags}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = begin_stepping, .sa_flags = flags}, NULL);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            step_through(modes[i].function);
    park();
    NO_TAIL_CALL();
    return 0;
}
