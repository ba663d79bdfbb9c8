#include "snapshot/stack.h"

const char *stack_end_text(enum stack_end end)
{
    static const char *const texts[STACK_END_COUNT] = {
        [STACK_END_NOT_TAKEN] = "the thread could not be read",
        [STACK_END_COMPLETE] = "complete",
        [STACK_END_UNREADABLE] = "the stack's memory cannot be read",
        [STACK_END_NOT_DUMPED] = "the stack is not in the core: coredump_filter left it out",
        [STACK_END_TRUNCATED] = "the rest of the stack was lost when the core was truncated",
        [STACK_END_BYTE_LIMIT] = "the stack is larger than --stack-bytes",
        [STACK_END_FRAME_LIMIT] = "the frame limit was reached",
        [STACK_END_MOVED] = "the thread kept moving while it was read",
        [STACK_END_UNKNOWN_REGISTER] = "the next frame needs a register that is not known",
        [STACK_END_NO_RULE] = "no unwind information, and no caller could be established",
        [STACK_END_BAD_RETURN_ADDRESS] = "the return address is not valid: the stack may be corrupt",
        [STACK_END_NO_PROGRESS] = "the next frame does not lie above this one: the stack may be corrupt",
        [STACK_END_TIMEOUT] = "time ran out: raise --timeout",
    };
    return texts[end];
}

const char *frame_method_name(enum frame_method method)
{
    static const char *const names[FRAME_METHOD_COUNT] = {
        [FRAME_REGISTERS] = "registers",
        [FRAME_CFI] = "cfi",
        [FRAME_GO] = "go",
        [FRAME_SIGNAL] = "signal",
        [FRAME_ANALYSIS] = "analysis",
        [FRAME_POINTER] = "frame-pointer",
        [FRAME_SCAN] = "scan",
        [FRAME_LIBUNWIND] = "libunwind",
    };
    return names[method];
}
