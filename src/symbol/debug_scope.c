#include "symbol/debug_scope.h"

#define MOST_DEPTH 400

struct walk {
    struct debug_info *info;
    struct debug_batch batch;
    size_t unclaimed_count;
    /* Functions can also be defined in types and in other functions, but seldom are. */
    bool is_thorough;

    struct debug_scope candidate;   /* the entry at hand */
    const struct debug_scope *kept; /* its copy, once it holds a query */
};

/* Where the linker folded several functions into one, the first keeps the address. */
static void claim(struct debug_query *query, void *context)
{
    struct walk *walk = context;
    if (query->scope != walk->candidate.caller)
        return;
    if (!walk->kept)
        walk->kept = arena_copy(walk->info->arena, &walk->candidate, sizeof walk->candidate);
    if (!walk->kept)
        return;
    walk->unclaimed_count -= !query->scope;
    query->scope = walk->kept;
}

/* The entry's scope if it holds a query, or else NULL. */
static const struct debug_scope *examine(struct walk *walk, Dwarf_Die *entry,
                                         const struct debug_scope *caller)
{
    walk->kept = NULL;
    walk->candidate = (struct debug_scope){.caller = caller, .entry = *entry};
    if (dwarf_hasattr(entry, DW_AT_high_pc) || dwarf_hasattr(entry, DW_AT_ranges))
        debug_visit_entry(walk->info, walk->batch, entry, claim, walk);
    return walk->kept;
}

/* scope is the innermost one around the children that holds a query, or NULL. */
static void walk_children(struct walk *walk, Dwarf_Die *parent, const struct debug_scope *scope, int depth)
{
    Dwarf_Die entry;
    int result = depth < MOST_DEPTH ? dwarf_child(parent, &entry) : 1;
    for (; result == 0 && (scope || walk->unclaimed_count) && debug_spend(walk->info, 1);
         result = dwarf_siblingof(&entry, &entry)) {
        const int tag = dwarf_tag(&entry);
        const struct debug_scope *own = NULL;
        if (tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && scope))
            own = examine(walk, &entry, tag == DW_TAG_subprogram ? NULL : scope);
        const bool is_block =
            tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        if (own || is_block)
            walk_children(walk, &entry, own ? own : scope, depth + 1);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                 (walk->is_thorough && tag != DW_TAG_inlined_subroutine))
            walk_children(walk, &entry, NULL, depth + 1);
    }
    walk->info->is_damaged |= result < 0;
}

void debug_find_scopes(struct debug_info *info, struct debug_batch batch, Dwarf_Die *unit)
{
    struct walk walk = {.info = info, .batch = batch, .unclaimed_count = batch.count};
    walk_children(&walk, unit, NULL, 0);
    walk.is_thorough = true;
    if (walk.unclaimed_count)
        walk_children(&walk, unit, NULL, 0);
}
