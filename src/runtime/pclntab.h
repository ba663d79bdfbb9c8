/* Go's table of functions, lines and frame sizes, in all its versions. Addresses are those of the file. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"

/* A view of bytes that the caller keeps. Making one costs next to nothing. */
struct pclntab {
    const struct pclntab_layout *layout;
    uint8_t word_bytes;
    uint8_t pc_quantum;
    uint64_t function_count;
    uint64_t text_start;     /* what entries count from */
    uint64_t func_data_base; /* what the addresses of inline trees count from; 0 if unknown */
    /* The parts of the table. Before Go 1.16 most of them are the whole. */
    struct cursor names, units, files, pc_values, records, index;
};

enum go_function_flag {
    GO_FUNCTION_TOP_FRAME = 1 << 0, /* nothing calls it: a stack ends here */
    GO_FUNCTION_WRITES_SP = 1 << 1, /* it switches stacks, so its frame size may not lead to its caller */
};

struct go_function {
    uint64_t entry;
    uint64_t end;
    const char *name;     /* in the table's bytes */
    uint8_t flags;        /* of enum go_function_flag; 0 before Go 1.17 */
    struct cursor fields; /* the rest of its record */
};

/* text_start is the address of runtime.text, or 0 to rely on the table's own. */
bool pclntab_open(struct cursor bytes, uint64_t text_start, struct pclntab *ret);

/* Searches writable data (.go.module, or else .noptrdata) for the runtime's description of the table at
 * table_addr. From Go 1.18 on that tells where the text and the inline trees are, even without symbols. */
bool pclntab_use_module_data(struct pclntab *table, uint64_t table_addr, struct cursor data);

bool pclntab_find(const struct pclntab *table, uint64_t addr, struct go_function *ret);

/* How far the stack pointer is, at addr, below its value at the function's entry. */
bool pclntab_frame_bytes(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                         uint64_t *ret);

/* Strings are in the table's bytes. The file is NULL, and the line 0, if unknown. */
struct go_call {
    const char *name;
    const char *file;
    uint32_t line;
};

/* Reads the file's constant data, where inline trees are, and returns how many bytes were there. */
struct go_data_reader {
    size_t (*read)(void *context, uint64_t addr, void *buffer, size_t size);
    void *context;
};

#define GO_MOST_CALLS 64

/* The calls at addr, innermost first and the function itself last; returns how many. Where the inlined
 * calls cannot be read (before Go 1.13, or from 1.18 without module data) there is just the function. */
size_t pclntab_calls(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                     const struct go_data_reader *reader, struct go_call calls[GO_MOST_CALLS]);
