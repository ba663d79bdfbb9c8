/* Reading the target's instructions. */
#pragma once

#include "arch/instruction.h"
#include "module/module.h"

#define CODE_WINDOW_BYTES 512
#define CODE_PAGE_BYTES 4096 /* at least */

struct code {
    const struct arch *arch;
    struct snapshot *snapshot;
    struct module_map *modules;
    int64_t effort_left; /* in this walk: instructions to decode and steps to try */
    uint64_t window_start;
    size_t window_size;
    uint8_t window[CODE_WINDOW_BYTES];
};

enum call_kind {
    CALL_NONE,
    CALL_UNSURE, /* the code cannot be read, or a debugger's breakpoint hides it */
    CALL_COMPUTED,
    CALL_DIRECT,
};

struct call {
    enum call_kind kind;
    uint64_t target; /* of a direct one */
};

void code_begin_walk(struct code *code);

/* At least ARCH_CODE_BYTES from addr on, if there are so many. They last until the next call. */
struct cursor code_at(struct code *code, uint64_t addr);
bool code_decode(struct code *code, uint64_t addr, struct instruction *ret);
/* The same, for a search that tries each address for a call or a function's end. It may refuse others. */
bool code_decode_boundary(struct code *code, uint64_t addr, struct instruction *ret);

/* The call instruction that ends at addr. */
struct call code_call_before(struct code *code, uint64_t addr);

/* Where a jump or call through the word at slot_addr leads, if that is code. */
bool code_slot_target(struct code *code, uint64_t slot_addr, uint64_t *ret);

/* Whether addr is among the first instructions of the program or its dynamic linker. */
bool code_is_process_start(struct code *code, uint64_t addr);
/* Whether addr is among the instructions that follow a clone system call. */
bool code_follows_clone(struct code *code, uint64_t addr);
