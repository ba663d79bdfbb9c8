/* park < inlined_call < inner < outer < main. -DREBUILT gives the same layout under other names. */
#include "program.h"

#ifdef REBUILT
#define inner rebuilt_inner
#define outer rebuilt_outer
#endif

__attribute__((always_inline)) static inline void inlined_call(void)
{
    park(); /* line 11 */
    NO_TAIL_CALL();
}

FRAME void inner(void)
{
    volatile char unused_space[256];
    unused_space[0] = 0;
    inlined_call(); /* line 19 */
    unused_space[1] = unused_space[0];
}

FRAME void outer(void)
{
    litter(64);
    inner();
    NO_TAIL_CALL();
}

int main(void)
{
    outer();
    NO_TAIL_CALL();
    return 0;
}
