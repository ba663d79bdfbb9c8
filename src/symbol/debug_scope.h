/* Finds the functions and inlined calls around a batch of addresses, in one walk of their unit.
 *
 * dwarf_getscopes would walk it for each address, and misses functions inside a namespace. */
#pragma once

#include "symbol/debug_entry.h"

/* Sets the innermost scope of each query. */
void debug_find_scopes(struct debug_info *info, struct debug_batch batch, Dwarf_Die *unit);
