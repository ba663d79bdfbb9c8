/* libdw's calls on entries, each preceded by reading what it will look at. */
#pragma once

#include <dwarf.h>

#include "module/debug_file.h"
#include "symbol/debug_info.h"

struct debug_info {
    struct image *image;
    struct arena *arena;
    struct debug_file *main;
    struct debug_file dwz;
    struct elf_file *package; /* of split units */
    struct table split_units; /* a Dwarf_Die, zeroed if there is none, by the skeleton's offset */

    uint64_t lowest_code_addr; /* linkers move what they discard below it */
    uint64_t steps_left;       /* for this batch; damaged entries can refer to the same lists without end */
    bool tried_dwz, is_damaged, told_damage, told_split_missing;
};

/* Queries in order of address. */
struct debug_batch {
    struct debug_query *queries;
    size_t count;
};

/* A function, or an inlined call in one, that holds some query's address. */
struct debug_scope {
    const struct debug_scope *caller; /* NULL for a function */
    Dwarf_Die entry;
};

/* False once the batch has taken more steps than any sound file needs. */
static inline bool debug_spend(struct debug_info *info, uint64_t steps)
{
    info->steps_left -= MIN(steps, info->steps_left);
    info->is_damaged |= info->steps_left == 0;
    return info->steps_left > 0;
}

/* An attribute of the entry itself: NULL or 0 if it is absent. */
const char *debug_entry_string(struct debug_info *info, Dwarf_Die *entry, unsigned name);
uint64_t debug_entry_number(Dwarf_Die *entry, unsigned name);

/* The name of a function or an inlined call, mangled if it has such a one; or NULL. */
const char *debug_entry_function_name(struct debug_info *info, Dwarf_Die entry);

typedef void debug_visitor(struct debug_query *query, void *context);

/* Visit the queries in [start, end), or in an entry's code. */
void debug_visit_range(struct debug_info *info, struct debug_batch batch, uint64_t start, uint64_t end,
                       debug_visitor *visit, void *context);
void debug_visit_entry(struct debug_info *info, struct debug_batch batch, Dwarf_Die *entry,
                       debug_visitor *visit, void *context);
