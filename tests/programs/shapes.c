/* A thread for each shape that a compiler or the kernel gives a stack, on any architecture and C library.
 * Stale return addresses lie in and below the frames. With a number, it recurses so deep instead. */
#include <alloca.h>
#include <stdint.h>

#include "resting.h"
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#define SIDE_STACK_BYTES 65536

static volatile size_t varying_bytes = 1000;
static void (*volatile null_function)(void);
static void (*volatile wild_function)(void) = (void (*)(void))0x1230;

FRAME void small_frame(void)
{
    char space[200];
    KEEP(space);
    rest();
    KEEP(space);
}

FRAME void large_frame(void)
{
    char space[1 << 20];
    KEEP(space);
    rest();
    KEEP(space);
}

FRAME void varying_frame(void)
{
    char *space = alloca(varying_bytes);
    KEEP(space);
    rest();
    KEEP(space);
}

/* gcc describes this frame with DWARF expressions. */
FRAME void aligned_frame(void)
{
    __attribute__((aligned(128))) char aligned[128];
    char *space = alloca(varying_bytes);
    KEEP(aligned);
    KEEP(space);
    rest();
    KEEP(space);
}

__attribute__((noreturn)) FRAME void never_returns(void)
{
    for (;;)
        rest();
}

FRAME void ends_in_call(void)
{
    never_returns();
}

FRAME void send_signal(int number)
{
    syscall(SYS_tkill, syscall(SYS_gettid), number);
    NO_TAIL_CALL();
}

FRAME void on_signal(__attribute__((unused)) int number)
{
    rest();
    NO_TAIL_CALL();
}

FRAME void on_first_signal(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                           __attribute__((unused)) void *context)
{
    send_signal(SIGUSR1);
    NO_TAIL_CALL();
}

FRAME void signalled(void)
{
    send_signal(SIGUSR1);
    NO_TAIL_CALL();
}

FRAME void nest_signals(void *stack)
{
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIDE_STACK_BYTES}, NULL);
    send_signal(SIGUSR2);
    NO_TAIL_CALL();
}

FRAME void stack_below(void)
{
    static char stack[SIDE_STACK_BYTES];
    nest_signals(stack);
    NO_TAIL_CALL();
}

FRAME void stack_above(void)
{
    char stack[SIDE_STACK_BYTES];
    nest_signals(stack);
    KEEP(stack);
}

FRAME void null_call(void)
{
    null_function();
    NO_TAIL_CALL();
}

FRAME void wild_call(void)
{
    wild_function();
    NO_TAIL_CALL();
}

#ifdef __GLIBC__
FRAME void in_fiber(void)
{
    rest();
    NO_TAIL_CALL();
}

FRAME void start_fiber(void)
{
    static char stack[SIDE_STACK_BYTES];
    static ucontext_t fiber, origin;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&origin, &fiber);
    NO_TAIL_CALL();
}
#endif

FRAME void recurse(long depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        park();
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    static void (*const shapes[])(void) = {
        small_frame, large_frame, varying_frame, aligned_frame, ends_in_call,
        signalled,   stack_below, stack_above,   null_call,     wild_call,
#ifdef __GLIBC__
        start_fiber,
#endif
    };
    if (argc > 1)
        recurse(strtol(argv[1], NULL, 10));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){.sa_sigaction = on_first_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    start_each(shapes, sizeof shapes / sizeof *shapes);
    park();
    NO_TAIL_CALL();
    return 0;
}
