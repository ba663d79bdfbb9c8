/* How to get a caller's registers from those of a frame. Every method of unwinding yields one of these. */
#pragma once

#include "arch/arch.h"

enum place_kind {
    PLACE_UNKNOWN,
    PLACE_VALUE,  /* base + offset */
    PLACE_MEMORY, /* the word at base + offset */
};

/* Bases other than registers. */
enum {
    BASE_CFA = REGISTER_LIMIT, /* the canonical frame address: the stack pointer before the call */
    BASE_EXPRESSION,
};

struct place {
    uint8_t kind; /* an enum place_kind */
    uint8_t base;
    uint8_t reg; /* among a rule's saved registers, the one that this gives */
    int32_t offset;
    const struct expression *expression;
};

struct rule {
    struct place cfa;
    struct place return_address; /* unknown in the outermost frame */
    uint64_t kept;               /* REGISTER_BITs of what the caller shares with this frame */
    bool is_signal_frame;
    bool caller_was_interrupted; /* its pc is not a return address */
    uint8_t saved_count;
    const struct place *saved;
};

/* A rule under construction. */
struct rule_draft {
    struct rule rule;
    struct place saved[REGISTER_LIMIT];
};

/* An unknown place if the offset is beyond any real frame. */
static inline struct place place_of(enum place_kind kind, int base, int64_t offset)
{
    if (offset != (int32_t)offset)
        return (struct place){0};
    return (struct place){.kind = kind, .base = (uint8_t)base, .offset = (int32_t)offset};
}

static inline bool place_equals(struct place left, struct place right)
{
    return left.kind == right.kind && left.base == right.base && left.offset == right.offset;
}

/* Starts a rule that knows no register of the caller. */
void rule_begin(struct rule_draft *draft, struct place cfa, struct place return_address);
/* Says where the caller's value of a register is. Once for each register. */
void rule_save(struct rule_draft *draft, int reg, struct place place);
/* NULL when memory runs out. */
const struct rule *rule_copy(const struct rule *rule, struct arena *arena);

/* At a function's first instruction. */
void rule_for_entry(const struct arch *arch, struct rule_draft *draft);
/* In a function whose frame pointer points at the saved one, with the return address above that. */
void rule_for_frame_pointer(const struct arch *arch, struct rule_draft *draft);
/* In a signal trampoline, which has popped so many bytes. */
void rule_for_signal(const struct arch *arch, const struct signal_layout *layout, int popped_bytes,
                     struct rule_draft *draft);
