/* What is known of each place in one process's code that a walk has met. */
#pragma once

#include "unwind/code.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

struct site {
    uint64_t pc;
    uint64_t valid_through_walk; /* generated code is looked at again in each walk */
    const struct rule *rule;     /* from a table or a signal trampoline's code; or NULL */
    enum frame_method method;    /* that the rule stands for */
    bool is_return_addr;
    bool is_code;
    bool is_readable;
    bool switches_stacks;        /* the rule holds only for the stack pointer from before the switch */
    uint8_t sigreturn_bytes;     /* of a signal trampoline's system call, if that ends here */
    struct call call;            /* the one that returns here */
    const struct module *module; /* NULL for generated code */

    uint64_t serial;                   /* tells the site from one that other code had at its address */
    struct insight *insight;           /* see insight.h */
    uint8_t code[2 * ARCH_CODE_BYTES]; /* around pc, if generated */
};

#define RECENT_SITE_BITS 10

struct unwinder {
    const struct arch *arch;
    struct snapshot *snapshot;
    struct jit_index *jit;
    struct rule_cache *rules;
    struct unwind_options options;
    struct code code;
    uint64_t address_mask; /* the bits of a return address that are no authentication code */

    uint64_t layout_version, rule_generation; /* for which the sites hold */
    uint64_t walk_count;
    uint64_t serial_count; /* since the tables were emptied */
    struct table sites;
    struct table approaches; /* see insight.c */
    struct site *recent_sites[1 << RECENT_SITE_BITS];
    bool is_out_of_memory;
};

/* Drops what has gone stale or grown too large. Sites last until the next call. */
void site_begin_walk(struct unwinder *unwinder);
void site_forget_all(struct unwinder *unwinder);

/* NULL when memory runs out. */
struct site *site_load(struct unwinder *unwinder, uint64_t pc, bool is_return_addr);

static inline struct site **site_recent_slot(struct unwinder *unwinder, uint64_t pc)
{
    return &unwinder->recent_sites[pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_SITE_BITS)];
}

/* The same, faster. */
static inline struct site *site_find(struct unwinder *unwinder, uint64_t pc, bool is_return_addr)
{
    struct site *site = *site_recent_slot(unwinder, pc);
    if (site && site->pc == pc && site->is_return_addr == is_return_addr &&
        site->valid_through_walk >= unwinder->walk_count)
        return site;
    return site_load(unwinder, pc, is_return_addr);
}

static inline uint64_t site_lookup_addr(const struct site *site)
{
    return site->pc - site->is_return_addr;
}

/* A copy that lasts as long as the sites. NULL when memory runs out. */
const struct rule *site_keep_rule(struct unwinder *unwinder, const struct rule *rule);
