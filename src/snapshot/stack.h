/* A thread's frames, as a walk found them. */
#pragma once

#include "arch/arch.h"
#include "base/vector.h"
#include "snapshot/location.h"

/* A leaf function's data may lie this far below the stack pointer. */
#define RED_ZONE_BYTES 128

/* How a frame was found from the one inside it. Saved files hold these numbers: only append. */
enum frame_method {
    FRAME_REGISTERS, /* the innermost frame */
    FRAME_CFI,
    FRAME_GO,
    FRAME_SIGNAL,
    FRAME_ANALYSIS,
    FRAME_POINTER,
    FRAME_SCAN,
    FRAME_LIBUNWIND,
    FRAME_METHOD_COUNT
};

struct frame {
    uint64_t pc;
    uint64_t sp;
    const struct location *location; /* NULL until symbols are looked up */
    enum frame_method method;
    bool pc_is_return_addr;    /* false in the innermost frame, and in one that a signal interrupted */
    bool is_signal_trampoline; /* a handler returns here; the next frame was interrupted */
};

/* Saved files hold these numbers: only append. */
enum stack_end {
    STACK_END_NOT_TAKEN, /* the thread has no registers: see its why_not_taken */
    STACK_END_COMPLETE,
    STACK_END_UNREADABLE,
    STACK_END_NOT_DUMPED,
    STACK_END_TRUNCATED,
    STACK_END_BYTE_LIMIT,
    STACK_END_FRAME_LIMIT,
    STACK_END_MOVED,
    STACK_END_UNKNOWN_REGISTER,
    STACK_END_NO_RULE,
    STACK_END_BAD_RETURN_ADDRESS,
    STACK_END_NO_PROGRESS,
    STACK_END_TIMEOUT,
    STACK_END_COUNT
};

struct stack {
    VECTOR(struct frame) frames; /* innermost first */
    enum stack_end end;
    /* Registers of the innermost frame that the source lacked and the walk worked out. */
    struct registers derived;
};

/* "complete", or a phrase that says why not. */
const char *stack_end_text(enum stack_end end);
const char *frame_method_name(enum frame_method method);

static inline uint64_t frame_lookup_addr(const struct frame *frame)
{
    /* A call that never returns can end its function, which leaves the return address in the next one. */
    return frame->pc_is_return_addr ? frame->pc - 1 : frame->pc;
}
