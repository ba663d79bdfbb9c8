/* From program counters to names, lines and inlined calls.
 *
 * There are two steps. Pinning is cheap: it ties an address to the code that is mapped there now, and names
 * its function. Resolving reads the DWARF for all that was pinned, a file at a time. */
#pragma once

#include "base/crew.h"
#include "snapshot/snapshot.h"

struct jit_index;
struct module_map;

/* Owns the locations of all processes of a report. Free it before the images. */
struct symbolizer;
/* Without source, no DWARF is read. NULL when memory runs out. */
struct symbolizer *symbolizer_new(struct crew *crew, bool with_source);
void symbolizer_free(struct symbolizer *symbolizer);

/* Starts to inflate, in the background, the debug information that the pins so far will need. Until they are
 * resolved, stacks may be walked and pinned, and nothing else. A later call resolves those whose sections are
 * ready. */
struct snapstack_error *symbolizer_prepare(struct symbolizer *symbolizer);

/* Fills in the calls of every location pinned since the last time. Their scopes may be gone by now. */
struct snapstack_error *symbolizer_resolve(struct symbolizer *symbolizer);

/* The symbols of one snapshot. It follows the snapshot's layout_version. */
struct symbol_scope;
/* All four objects must outlive it. NULL when memory runs out. */
struct symbol_scope *symbol_scope_new(struct symbolizer *symbolizer, struct snapshot *snapshot,
                                      struct module_map *modules, struct jit_index *jit);
void symbol_scope_free(struct symbol_scope *scope);

/* Sets each frame's location. The same place in the same file always gives the same pointer. */
struct snapstack_error *symbol_pin_stack(struct symbol_scope *scope, struct stack *stack);

/* One address, pinned and resolved at once. NULL when memory runs out. */
const struct location *symbol_locate(struct symbol_scope *scope, uint64_t addr);

/* The demangled name of the variable or function that covers addr, and how far into it addr is; or NULL. */
const char *symbol_name_at(struct symbol_scope *scope, uint64_t addr, uint64_t *offset);

/* The address of a symbol in the module that holds near_addr. */
bool symbol_address_of(struct symbol_scope *scope, uint64_t near_addr, const char *name, uint64_t *ret);

/* Reads memory, or where a core lacks it, the code and constants of a module's file. Returns the count. */
size_t symbol_read(struct symbol_scope *scope, uint64_t addr, void *buffer, size_t size);
