/* What is known of each place in one process's code that a walk has met. */
#pragma once

#include "module/module.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

/* How much of the code on either side of its pc a site has seen. */
#define SITE_CODE_BYTES ARCH_CODE_BYTES

struct site {
    uint64_t pc;
    const struct rule *rule;  /* from a table or a signal trampoline's code; or NULL */
    enum frame_method method; /* that the rule stands for */
    bool is_return_addr;
    bool is_code;
    bool is_generated; /* code outside any module */
    bool is_readable;
    bool follows_call;
    const struct module *module;
};

#define RECENT_SITE_BITS 10

struct unwinder {
    const struct arch *arch;
    struct snapshot *snapshot;
    struct module_map *modules;
    struct jit_index *jit;
    struct rule_cache *rules;
    struct unwind_options options;
    uint64_t address_mask; /* the bits of a return address that are no authentication code */

    uint64_t layout_version, rule_generation; /* for which the sites hold */
    struct table sites;
    struct site *recent_sites[1 << RECENT_SITE_BITS];
    bool is_out_of_memory;
};

/* Drops what has gone stale or grown too large. Sites last until the next call. */
void site_begin_walk(struct unwinder *unwinder);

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
    if (site && site->pc == pc && site->is_return_addr == is_return_addr)
        return site;
    return site_load(unwinder, pc, is_return_addr);
}
