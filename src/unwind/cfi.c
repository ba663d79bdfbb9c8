#include "unwind/cfi.h"

#include <dwarf.h>

#include "unwind/expression.h"

#define MOST_CACHED_RULES 200000

struct rule_cache {
    struct table rules; /* from struct rule_key to a pointer, which is NULL where there is no CFI */
    uint64_t generation;
};

struct rule_key {
    const struct image *image;
    uint64_t file_addr;
};

struct rule_cache *rule_cache_new(void)
{
    return calloc(1, sizeof(struct rule_cache));
}

void rule_cache_free(struct rule_cache *cache)
{
    if (cache)
        table_free(&cache->rules);
    free(cache);
}

uint64_t cfi_trim(struct rule_cache *cache)
{
    if (table_count(&cache->rules) > MOST_CACHED_RULES) {
        table_free(&cache->rules);
        cache->generation++;
    }
    return cache->generation;
}

static struct place register_place(const struct arch *arch, uint64_t reg, uint64_t offset)
{
    return reg < (uint64_t)arch->register_count ? place_of(PLACE_VALUE, (int)reg, (int64_t)offset)
                                                : (struct place){0};
}

static struct place expression_place(enum place_kind kind, const Dwarf_Op *ops, size_t count,
                                     struct arena *arena)
{
    const struct expression expression = {count, arena_copy(arena, ops, count * sizeof *ops)};
    const struct expression *copy = expression.ops ? arena_copy(arena, &expression, sizeof expression) : NULL;
    return (struct place){.kind = copy ? kind : PLACE_UNKNOWN, .base = BASE_EXPRESSION, .expression = copy};
}

/* Without an arena, an expression gives an unknown place. */
static struct place decode_cfa(const struct arch *arch, Dwarf_Frame *frame, struct arena *arena)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return (struct place){0};
    if (count == 1 && ops[0].atom == DW_OP_bregx)
        return register_place(arch, ops[0].number, ops[0].number2);
    return arena ? expression_place(PLACE_VALUE, ops, count, arena) : (struct place){0};
}

/* False if the CFI cannot be decoded. */
static bool decode_register(const struct arch *arch, Dwarf_Frame *frame, int reg, struct arena *arena,
                            struct place *ret)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, reg, storage, &ops, &count) != 0)
        return false;
    if (count == 0) {
        /* libdw calls rbx undefined wherever the CFI does not mention it. */
        const bool is_kept = !ops || (arch->callee_saved & REGISTER_BIT(reg));
        *ret = is_kept ? place_of(PLACE_VALUE, reg, 0) : (struct place){0};
        return true;
    }
    const bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    const enum place_kind kind = is_value ? PLACE_VALUE : PLACE_MEMORY;
    count -= is_value;
    if (count == 1 && ops[0].atom == DW_OP_regx)
        *ret = register_place(arch, ops[0].number, 0);
    else if (count == 1 && ops[0].atom == DW_OP_call_frame_cfa)
        *ret = place_of(kind, BASE_CFA, 0);
    else if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
        *ret = place_of(kind, BASE_CFA, (int64_t)ops[1].number);
    else
        *ret = expression_place(kind, ops, count, arena);
    return ret->kind != PLACE_UNKNOWN;
}

static const struct rule *decode_rule(const struct arch *arch, Dwarf_Frame *frame, struct arena *arena)
{
    bool is_signal_frame;
    const int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    const struct place cfa = decode_cfa(arch, frame, arena);
    struct place place;
    if (return_column < 0 || return_column >= arch->register_count || cfa.kind == PLACE_UNKNOWN ||
        !decode_register(arch, frame, return_column, arena, &place))
        return NULL;
    struct rule_draft draft;
    rule_begin(&draft, cfa, place);
    draft.rule.is_signal_frame = draft.rule.caller_was_interrupted = is_signal_frame;
    for (int reg = 0; reg < arch->register_count; reg++) {
        const bool matters = is_signal_frame || reg == arch->sp || (arch->callee_saved & REGISTER_BIT(reg));
        if (!matters || reg == arch->pc || !decode_register(arch, frame, reg, arena, &place))
            continue;
        /* The caller's stack pointer is the CFA unless the CFI has a place for it. */
        if (reg != arch->sp ||
            (place.base != arch->sp && !place_equals(place, place_of(PLACE_VALUE, BASE_CFA, 0))))
            rule_save(&draft, reg, place);
    }
    return rule_copy(&draft.rule, arena);
}

const struct rule *cfi_rule(struct rule_cache *cache, const struct arch *arch, const struct module *module,
                            uint64_t addr)
{
    const struct rule_key key = {module->image, addr - module->span.bias};
    bool is_new;
    const struct rule **rule = table_intern(&cache->rules, &key, sizeof key, sizeof *rule, &is_new);
    if (rule && is_new) {
        CLEANUP(freep) Dwarf_Frame *frame = module_cfi_frame(module, addr);
        *rule = frame ? decode_rule(arch, frame, &cache->rules.arena) : NULL;
    }
    return rule ? *rule : NULL;
}

bool cfi_row_at(const struct arch *arch, const struct module *module, uint64_t addr, struct cfi_row *ret)
{
    CLEANUP(freep) Dwarf_Frame *frame = module_cfi_frame(module, addr);
    Dwarf_Addr start;
    if (!frame || dwarf_frame_info(frame, &start, NULL, NULL) < 0)
        return false;
    *ret = (struct cfi_row){start + module->span.bias, decode_cfa(arch, frame, NULL)};
    return ret->start <= addr;
}
