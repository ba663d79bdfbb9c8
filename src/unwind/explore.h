/* Following the paths through a function's code, to learn the shape of its frame. */
#pragma once

#include "unwind/code.h"
#include "unwind/machine.h"

/* A function's addresses. Both are 0 if they are not known. */
struct extent {
    uint64_t start;
    uint64_t end;
};

/* How far a rule from the code can be believed before it has been tried. */
enum trust {
    TRUST_WEAK,   /* the code may mean something else */
    TRUST_LIKELY, /* unless a call that we took to return does not */
    TRUST_FIRM,
};

#define EXPLORE_MAX_EXITS 4

struct exits {
    size_t count;
    struct exit_rule {
        enum trust trust;
        struct rule_draft draft;
    } items[EXPLORE_MAX_EXITS];
};

/* The rules at pc that the ways out of the function imply. */
void explore_exits(struct code *code, uint64_t pc, bool is_return_addr, struct extent function,
                   struct exits *ret);

enum reach {
    REACH_NEVER,
    REACH_MAYBE, /* a jump leads we know not where */
    REACH_SURELY,
};

struct approach {
    enum reach reach;
    bool pops_too_much; /* so the start was no function's entry */
    /* The state at the goal; or else, at a computed jump inside a frame, which may be a switch. */
    bool has_machine;
    struct machine machine;
};

enum approach_aim {
    APPROACH_REACH,
    APPROACH_FRAME, /* also the machine */
    APPROACH_WHOLE, /* also whether any path pops too much */
};

struct goal {
    uint64_t pc;
    bool is_return_addr;
    uint64_t entry; /* of its function, or 0 */
};

/* Runs from start to the goal, without entering calls. */
void explore_approach(struct code *code, uint64_t start, struct goal goal, enum approach_aim aim,
                      struct approach *ret);
