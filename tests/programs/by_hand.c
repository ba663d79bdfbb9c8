/* A thread below each function of by_hand.s, and below generated code. */
#include "by_hand.h"

#define FIBER_STACK_BYTES 65536

static calling_function *in_mapping, *in_heap;

#define THROUGH(function)                                                                                    \
    FRAME void through_##function(void)                                                                      \
    {                                                                                                        \
        function(rest);                                                                                      \
        NO_TAIL_CALL();                                                                                      \
    }

THROUGH(cfa_in_rbx)
THROUGH(cfa_on_stack)
THROUGH(cfa_by_branch)
THROUGH(bare_pushes)
THROUGH(bare_aligned)
THROUGH(bare_branches)
THROUGH(bare_endless)
THROUGH(in_mapping)
THROUGH(in_heap)

FRAME void through_both(void)
{
    in_heap(through_in_mapping);
    NO_TAIL_CALL();
}

FRAME void in_fiber(void)
{
    rest();
    NO_TAIL_CALL();
}

FRAME void start_fiber(void)
{
    /* The last page keeps the kernel from merging the stack with its neighbour. */
    char *stack = map_pages(FIBER_STACK_BYTES + PAGE_BYTES);
    mprotect(stack + FIBER_STACK_BYTES, PAGE_BYTES, PROT_NONE);
    switch_stack(in_fiber, stack + FIBER_STACK_BYTES);
}

int main(void)
{
    static void (*const functions[])(void) = {
        through_cfa_in_rbx,   through_cfa_on_stack,  through_cfa_by_branch, through_bare_pushes,
        through_bare_aligned, through_bare_branches, through_bare_endless,  through_in_mapping,
        through_in_heap,      through_both,          start_fiber,
    };
    in_mapping = copy_code(map_pages(PAGE_BYTES), bare_pushes, bare_pushes_end);
    in_heap = copy_code(aligned_alloc(PAGE_BYTES, PAGE_BYTES), bare_aligned, bare_aligned_end);
    start_each(functions, sizeof functions / sizeof *functions);
    park();
    NO_TAIL_CALL();
    return 0;
}
