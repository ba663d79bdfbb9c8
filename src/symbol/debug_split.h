/* Split DWARF: the entries of a skeleton unit are in a .dwo file, or in a .dwp package of many. */
#pragma once

#include "symbol/debug_entry.h"

/* The unit with a skeleton's entries; or else the unit itself. */
Dwarf_Die debug_full_unit(struct debug_info *info, Dwarf_Die *unit);
