/* Go's table of functions, lines and frame sizes, in all its versions. Addresses are those of the file. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"

/* A view of bytes that the caller keeps. Making one costs next to nothing. */
struct pclntab {
    struct cursor bytes;
};

struct go_function {
    uint64_t entry;
    uint64_t end;
    const char *name; /* in the table's bytes */
};

/* text_start is the address of runtime.text, or 0 to rely on the table's own. */
bool pclntab_open(struct cursor bytes, uint64_t text_start, struct pclntab *ret);

bool pclntab_find(const struct pclntab *table, uint64_t addr, struct go_function *ret);

/* How far the stack pointer is, at addr, below its value at the function's entry. */
bool pclntab_frame_bytes(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                         uint64_t *ret);

bool pclntab_line(const struct pclntab *table, const struct go_function *function, uint64_t addr,
                  const char **file, uint32_t *line);
