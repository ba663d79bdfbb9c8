/* Where a process's memory goes: mappings by kind, the size of a core, and growth. */
#pragma once

#include "snapshot/snapshot.h"

struct symbol_scope;

/* Both reports live in the snapshot's arena. */
struct memory_report;
struct address_report;

/* filter may be NULL for the process's own. earlier may be NULL, and need not outlive the call. */
struct snapstack_error *memory_explain(struct snapshot *snapshot, const uint32_t *filter,
                                       struct snapshot *earlier, struct memory_report **ret);

struct snapstack_error *memory_explain_address(struct snapshot *snapshot, struct symbol_scope *symbols,
                                               uint64_t addr, struct address_report **ret);
