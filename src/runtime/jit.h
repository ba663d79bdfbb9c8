/* Names of generated code, from a process's perf map and jitdump files. */
#pragma once

#include "snapshot/snapshot.h"

struct jit_symbol {
    uint64_t start;
    uint64_t size;
    const char *name; /* lives as long as the index, like file */
    const char *file; /* of the address that was asked for, or NULL */
    uint32_t line;
    bool may_be_cut; /* the name is from a line that the runtime had not ended */
};

struct jit_index;

/* Reads nothing until the first look-up. The snapshot must outlive it. NULL when memory runs out. */
struct jit_index *jit_index_new(struct snapshot *snapshot);
void jit_index_free(struct jit_index *index);

/* Where the files of a core's process are, if not at their own paths. The string must outlive the index. */
void jit_set_sysroot(struct jit_index *index, const char *sysroot);

/* A file that is there and is not believed gets a note. */
bool jit_find(struct jit_index *index, uint64_t addr, struct jit_symbol *ret);

/* Takes in what the runtime has written since, cheaply, and says whether there was anything. */
bool jit_refresh(struct jit_index *index);

/* Adds a note that says how to get names, for when a generated frame has none. */
void jit_note_missing_names(struct jit_index *index);
