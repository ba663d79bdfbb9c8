/* Threads that damage their own stacks, on x86-64. It is built with frame pointers. */
#include <stdint.h>
#include <ucontext.h>

#include "resting.h"

#define RECORD() ((volatile uintptr_t *)__builtin_frame_address(0))
enum { SAVED_FP, RETURN_ADDRESS };

#define SMASH(name, slot, value)                                                                             \
    FRAME void name(void)                                                                                    \
    {                                                                                                        \
        RECORD()[slot] = (uintptr_t)(value);                                                                 \
        rest();                                                                                              \
        NO_TAIL_CALL();                                                                                      \
    }

SMASH(returns_to_text, RETURN_ADDRESS, 0x4141414141414141)
SMASH(returns_to_null, RETURN_ADDRESS, 0)
SMASH(returns_to_ones, RETURN_ADDRESS, UINTPTR_MAX)
SMASH(returns_to_data, RETURN_ADDRESS, &resting_count)
SMASH(returns_to_no_call, RETURN_ADDRESS, (uintptr_t)litter + 1)
SMASH(record_is_wild, SAVED_FP, 0x4141414141414140)
SMASH(record_loops, SAVED_FP, RECORD())

FRAME void overflows_with_zeros(void)
{
    for (int i = 0; i < 8; i++)
        RECORD()[i] = 0;
    rest();
    NO_TAIL_CALL();
}

/* Makes the signal seem to have interrupted its own trampoline, with this very frame on the stack. */
FRAME void signal_frame_loops(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t *info,
                              void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RIP] = (greg_t)__builtin_return_address(0);
    registers[REG_RSP] = (greg_t)context;
    rest();
    NO_TAIL_CALL();
}

FRAME void send_signal(void)
{
    raise(SIGUSR1);
}

int main(void)
{
    static void (*const functions[])(void) = {
        returns_to_text, returns_to_null, returns_to_ones,      returns_to_data, returns_to_no_call,
        record_is_wild,  record_loops,    overflows_with_zeros, send_signal,
    };
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = signal_frame_loops, .sa_flags = SA_SIGINFO}, NULL);
    start_each(functions, sizeof functions / sizeof *functions);
    park();
    NO_TAIL_CALL();
    return 0;
}
