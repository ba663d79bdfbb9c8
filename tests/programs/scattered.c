/* scattered MIB: stacks and locks in the middle of a heap of MIB that does not compress, where a reader that
 * streams the core cannot foresee them. One thread is deep in a fiber, and one in a handler on an alternate
 * stack that interrupted another fiber. */
#include <stdint.h>
#include <ucontext.h>

#include "program.h"

enum { MIB = 1 << 20, FIBER_DEPTH = 100, HANDLER_COUNT = 6 };

static char *heap;
static size_t part_bytes;
static _Atomic int arrived;

FRAME void rest(void)
{
    arrived++;
    while (keep_going)
        pause();
    NO_TAIL_CALL();
}

FRAME void sink(int depth)
{
    volatile char locals[8192];
    locals[0] = 0;
    if (depth > 1)
        sink(depth - 1);
    else
        rest();
    locals[1] = locals[0];
}

FRAME void deep_fiber(void)
{
    sink(FIBER_DEPTH);
    NO_TAIL_CALL();
}

FRAME void handler(int signal)
{
    (void)signal;
    rest();
    NO_TAIL_CALL();
}

FRAME void signalled_fiber(void)
{
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

/* Later threads have lower parts of the heap, so that each walk turns back. */
FRAME void *enter_fiber(void *argument)
{
    const size_t index = (size_t)argument;
    char *part = heap + (HANDLER_COUNT + 1 - index) * part_bytes;
    const stack_t alternate = {.ss_sp = part + MIB + MIB / 2, .ss_size = MIB / 4};
    ucontext_t fiber;
    if (sigaltstack(&alternate, NULL) != 0 || getcontext(&fiber) != 0)
        abort();
    fiber.uc_stack = (stack_t){.ss_sp = part, .ss_size = MIB};
    fiber.uc_link = NULL;
    makecontext(&fiber, index ? signalled_fiber : deep_fiber, 0);
    setcontext(&fiber);
    return NULL;
}

int main(int argc, char **argv)
{
    const size_t size = (size_t)atol(argc > 1 ? argv[1] : "0") * MIB;
    part_bytes = size / (HANDLER_COUNT + 2);
    if (part_bytes < 2 * MIB || !(heap = malloc(size)))
        return 1;
    uint64_t noise = 1;
    for (size_t i = 0; i < size; i += sizeof noise) {
        noise = noise * 6364136223846793005U + 1;
        memcpy(heap + i, &noise, sizeof noise);
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (size_t i = 0; i <= HANDLER_COUNT; i++)
        start_thread(enter_fiber, (void *)i);
    while (arrived <= HANDLER_COUNT)
        usleep(1000);
    park();
    return 0;
}
