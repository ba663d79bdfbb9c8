/* What scopes ask of the symbolizer. */
#pragma once

#include "module/module.h"
#include "runtime/jit.h"
#include "symbol/symbol.h"

/* These return NULL when memory runs out. */

/* offset is the file's address of the program counter. The code that it stands for is back bytes before it.
 */
const struct location *symbolizer_pin(struct symbolizer *symbolizer, struct image *image, uint64_t offset,
                                      uint64_t back);

/* Code outside any module. symbol may be NULL. Strings are copied. */
const struct location *symbolizer_pin_generated(struct symbolizer *symbolizer, const char *label, uint64_t pc,
                                                const struct jit_symbol *symbol);

/* The name demangled, for the life of the symbolizer. raw_name must live as long. */
const char *symbolizer_demangle(struct symbolizer *symbolizer, const char *raw_name);
