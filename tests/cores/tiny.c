/* The program of the cores in this folder. It needs no library, so its stacks are the same on any machine.
 *
 * One thread sleeps below worker. The main thread signals itself, and the handler, on a stack of its own,
 * writes through a null pointer; or, given any argument, prints "ready" and sleeps. */
#include <asm/unistd.h>

#define FRAME __attribute__((noinline, used)) static
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define QUOTE(text) #text
#define NUMBER(macro) QUOTE(macro)
#define FUNCTION(name, code)                                                                                 \
    ".globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" code "\n.cfi_endproc\n"        \
    ".size " name ", . - " name "\n"

/* CLONE_VM, CLONE_FS, CLONE_FILES, CLONE_SIGHAND, CLONE_THREAD and CLONE_SYSVSEM. */
#define THREAD_FLAGS 0x50f00
enum { SIGNAL_USR1 = 10, WITH_INFO = 4, WITH_RESTORER = 0x04000000, ON_OWN_STACK = 0x08000000 };

long kernel(long number, long first, long second, long third, long fourth);
void start_thread(char *stack_top);
void return_from_signal(void);

/* clang-format off */
#if defined(__x86_64__)
#define RESTORER_FLAG WITH_RESTORER
__asm__(".text\n"
    FUNCTION("_start", ".cfi_undefined rip; mov (%rsp), %rdi; call run; hlt")
    FUNCTION("kernel", "mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10;"
                       "syscall; ret")
    FUNCTION("start_thread", "mov %rdi, %rsi; mov $" NUMBER(THREAD_FLAGS) ", %edi;"
                             "mov $" NUMBER(__NR_clone) ", %eax; syscall; test %eax, %eax; jz 1f; ret;"
                             "1: .cfi_undefined rip; call worker; hlt")
    "nop; .type return_from_signal, %function; return_from_signal: mov $15, %rax; syscall;"
    ".size return_from_signal, . - return_from_signal");
#elif defined(__i386__)
#define RESTORER_FLAG 0
__asm__(".text\n"
    FUNCTION("_start", ".cfi_undefined eip; call run; hlt")
    FUNCTION("kernel", "push %ebx; .cfi_adjust_cfa_offset 4; .cfi_offset ebx, -8;"
                       "push %esi; .cfi_adjust_cfa_offset 4; .cfi_offset esi, -12;"
                       "mov 12(%esp), %eax; mov 16(%esp), %ebx; mov 20(%esp), %ecx; mov 24(%esp), %edx;"
                       "mov 28(%esp), %esi; int $0x80;"
                       "pop %esi; .cfi_adjust_cfa_offset -4; pop %ebx; .cfi_adjust_cfa_offset -4; ret")
    FUNCTION("start_thread", "mov %ebx, %edx; mov 4(%esp), %ecx; mov $" NUMBER(THREAD_FLAGS) ", %ebx;"
                             "mov $" NUMBER(__NR_clone) ", %eax; int $0x80; mov %edx, %ebx;"
                             "test %eax, %eax; jz 1f; ret; 1: .cfi_undefined eip; call worker; hlt")
    FUNCTION("return_from_signal", "hlt"));
#else
#define RESTORER_FLAG 0
__asm__(".text\n"
    FUNCTION("_start", ".cfi_undefined x30; ldr x0, [sp]; bl run; brk 0")
    FUNCTION("kernel", "mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; svc 0; ret")
    FUNCTION("start_thread", "mov x1, x0; ldr x0, =" NUMBER(THREAD_FLAGS) "; mov x8, " NUMBER(__NR_clone) ";"
                             "svc 0; cbz x0, 1f; ret; 1: .cfi_undefined x30; bl worker; brk 0")
    FUNCTION("return_from_signal", "brk 0"));
#endif
/* clang-format on */

static __attribute__((aligned(16))) char thread_stack[16384], signal_stack[32768];
static volatile int is_parking, has_worker;
static int *volatile nowhere;

FRAME void rest(long seconds, long nanoseconds)
{
    const long time[] = {seconds, nanoseconds};
    kernel(__NR_nanosleep, (long)time, 0, 0, 0);
    NO_TAIL_CALL();
}

FRAME void worker(void)
{
    for (has_worker = 1;;)
        rest(1000, 0);
}

FRAME void fail(void)
{
    if (is_parking)
        kernel(__NR_write, 1, (long)"ready\n", 6, 0);
    while (is_parking)
        rest(1000, 0);
    *nowhere = 1;
}

FRAME void handler(void)
{
    fail();
    NO_TAIL_CALL();
}

__attribute__((always_inline)) static inline void signal_self(void)
{
    kernel(__NR_tkill, kernel(__NR_gettid, 0, 0, 0, 0), SIGNAL_USR1, 0, 0);
    NO_TAIL_CALL();
}

FRAME void outer(void)
{
    signal_self();
}

FRAME void run(long argument_count)
{
    const long stack[] = {(long)signal_stack, 0, sizeof signal_stack};
    const long action[] = {(long)handler, WITH_INFO | ON_OWN_STACK | RESTORER_FLAG, (long)return_from_signal,
                           0, 0};
    is_parking = argument_count > 1;
    kernel(__NR_sigaltstack, (long)stack, 0, 0, 0);
    kernel(__NR_rt_sigaction, SIGNAL_USR1, (long)action, 0, 8);
    start_thread(thread_stack + sizeof thread_stack);
    do
        rest(0, 200000000);
    while (!has_worker);
    outer();
    NO_TAIL_CALL();
}
