/* Rules from call frame information. */
#pragma once

#include "module/module.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

/* The rule at addr, or NULL. It lasts until the cache's generation changes. */
const struct rule *cfi_rule(struct rule_cache *cache, const struct arch *arch, const struct module *module,
                            uint64_t addr);

/* Empties the cache if it has grown large, and returns its generation. */
uint64_t cfi_trim(struct rule_cache *cache);

/* A range of code under one rule. */
struct cfi_row {
    uint64_t start;
    struct place cfa; /* unknown unless it is a register plus an offset */
};

bool cfi_row_at(const struct arch *arch, const struct module *module, uint64_t addr, struct cfi_row *ret);
