/* Parks on a stack from malloc, with a word in capitals some way above it. The program's file lacks that
 * word. */
#include <ctype.h>
#include <ucontext.h>

#include "program.h"

#define STACK_BYTES 32768

FRAME void fiber(void)
{
    park();
}

int main(void)
{
    static ucontext_t context;
    char *block = malloc(3 * (size_t)STACK_BYTES);
    if (!block || getcontext(&context) != 0)
        exit(1);
    volatile char *place = block + 2 * (size_t)STACK_BYTES;
    for (const char *letter = "markprivate"; *letter; letter++)
        *place++ = (char)toupper(*letter);
    context.uc_stack = (stack_t){.ss_sp = block, .ss_size = STACK_BYTES};
    makecontext(&context, fiber, 0);
    return setcontext(&context);
}
