/* Finds the functions and inlined calls around the queries, in one pass over a unit's entries. Functions can
 * be defined in namespaces, types and other functions, so no branch of the tree is left out. */
#include "symbol/debug_unit.h"

#define MOST_ORIGINS 16

struct walk {
    struct debug_unit *unit;
    struct debug_batch batch;
    size_t unclaimed_count;
    const struct debug_scope *current; /* the innermost open entry that holds a query */

    struct debug_scope candidate;   /* the entry at hand */
    const struct debug_scope *kept; /* its copy, once it holds a query */
};

struct name_key {
    const struct debug_file *file;
    uint64_t offset;
};

/* Where the linker folded several functions into one, the first keeps the address. */
static void claim(struct debug_query *query, void *context)
{
    struct walk *walk = context;
    if (query->scope != walk->candidate.caller)
        return;
    if (!walk->kept)
        walk->kept =
            arena_copy(&walk->unit->file->owner->names.arena, &walk->candidate, sizeof walk->candidate);
    if (!walk->kept)
        return;
    walk->unclaimed_count -= !query->scope;
    query->scope = walk->kept;
}

static void examine(struct walk *walk, const struct debug_entry *entry, bool is_inlined, uint64_t offset,
                    size_t depth)
{
    walk->kept = NULL;
    walk->candidate = (struct debug_scope){
        .caller = is_inlined ? walk->current : NULL,
        .enclosing = walk->current,
        .unit = walk->unit,
        .offset = offset,
        .depth = depth,
        .call_file = entry->fields[FIELD_CALL_FILE].number,
        .call_line = (uint32_t)entry->fields[FIELD_CALL_LINE].number,
        .call_column = (uint32_t)entry->fields[FIELD_CALL_COLUMN].number,
    };
    debug_visit_entry(walk->unit, entry, walk->batch, claim, walk);
    if (walk->kept)
        walk->current = walk->kept;
}

void debug_find_scopes(struct debug_unit *unit, struct debug_batch batch)
{
    struct debug_info *info = unit->file->owner;
    struct walk walk = {.unit = unit, .batch = batch, .unclaimed_count = batch.count};
    struct cursor entries = section_read(unit->file->sections[DEBUG_INFO], unit->entries_offset,
                                         unit->end - unit->entries_offset);
    for (size_t depth = 0; cursor_left(&entries) && (walk.unclaimed_count || walk.current);) {
        const uint64_t offset = unit->entries_offset + entries.position;
        const struct debug_abbreviation *abbreviation = debug_read_code(unit, &entries);
        while (walk.current && walk.current->depth >= depth)
            walk.current = walk.current->enclosing;
        if (!debug_spend(info, abbreviation ? 1 + abbreviation->attribute_count / 8 : 1))
            return;
        if (!abbreviation) {
            depth -= depth > 0;
            continue;
        }
        const bool is_inlined = abbreviation->tag == DW_TAG_inlined_subroutine;
        if (abbreviation->has_code &&
            (abbreviation->tag == DW_TAG_subprogram || (is_inlined && walk.current))) {
            struct debug_entry entry;
            debug_read_fields(unit, abbreviation, &entries, &entry);
            examine(&walk, &entry, is_inlined, offset, depth);
        } else {
            debug_skip_fields(unit, abbreviation, &entries);
        }
        depth += abbreviation->has_children;
    }
    info->is_damaged |= !cursor_ok(&entries);
}

static const char *find_name(struct debug_unit *unit, uint64_t offset)
{
    const char *name = NULL;
    struct debug_entry entry;
    for (int i = 0; i < MOST_ORIGINS && unit && debug_entry_at(unit, offset, &entry); i++) {
        /* A C function's is only an alias, such as glibc's "__GI_read". */
        const char *linkage_name = debug_string(unit, entry.fields[FIELD_LINKAGE_NAME]);
        if (linkage_name && linkage_name[0] == '_' && (linkage_name[1] == 'Z' || linkage_name[1] == 'R'))
            return linkage_name;
        if (!name)
            name = debug_string(unit, entry.fields[FIELD_NAME]);
        unit = debug_reference(unit, entry.fields[FIELD_ORIGIN], &offset);
    }
    return name && name[0] ? name : NULL;
}

const char *debug_scope_name(const struct debug_scope *scope)
{
    const struct name_key key = {.file = scope->unit->file, .offset = scope->offset};
    bool is_new;
    const char **name =
        table_intern(&scope->unit->file->owner->names, &key, sizeof key, sizeof *name, &is_new);
    if (name && is_new)
        *name = find_name(scope->unit, scope->offset);
    return name ? *name : NULL;
}
