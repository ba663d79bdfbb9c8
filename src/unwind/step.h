/* One step of a walk: applying a rule to a frame's registers and the thread's stack. */
#pragma once

#include "unwind/site.h"

/* One pass over a thread. */
struct walk {
    struct unwinder *unwinder;
    const struct arch *arch;
    struct thread *thread;
    struct region window; /* the region that was read last */
    enum stack_end end;   /* why the last step failed */
    enum stack_end
        refusal; /* why the source last kept back memory that the target has; else STACK_END_NO_RULE */
    bool may_take_registers;
    bool is_trial;    /* the steps only test a candidate */
    bool was_retaken; /* the thread has new registers, so all that was found is void */
};

/* Where a walk stands. */
struct position {
    struct registers registers;
    struct site *site;
    enum frame_method method;
    uint64_t kept;      /* REGISTER_BITs of what it shares with the frame inside it */
    uint64_t slot_addr; /* where on the stack its pc was found, or 0 */
};

static inline uint64_t position_sp(const struct walk *walk, const struct position *position)
{
    return position->registers.values[walk->arch->sp];
}

/* Records why a step cannot be taken, and returns false. */
static inline bool step_fail(struct walk *walk, enum stack_end why)
{
    walk->end = why;
    return false;
}

/* A word of the stack, for which the source is asked if need be. */
bool step_read(struct walk *walk, uint64_t addr, uint64_t *ret);

/* Whether addr is on the frame's stack, at or above its stack pointer. */
bool step_is_above(const struct walk *walk, const struct position *frame, uint64_t addr);

/* Asks the source, once, for all the registers. True if the walk is void. */
bool step_take_registers(struct walk *walk);

/* Fills in the caller's registers and site. Fails unless its pc is in code or was interrupted. */
bool step_by_rule(struct walk *walk, const struct rule *rule, const struct position *frame,
                  struct position *caller);
