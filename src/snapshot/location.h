/* What a program counter means. Nothing here depends on where a file was loaded, so processes can share
 * locations. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum module_state {
    MODULE_VERIFIED,   /* read from the very file that was mapped, or one of the same build */
    MODULE_UNVERIFIED, /* from a file that fits, with no evidence either way */
    MODULE_IN_MEMORY,  /* from the target's memory */
    MODULE_MISSING,    /* no file was found, or only one of another build */
};

/* An executable or library. */
struct module_info {
    const char *path;       /* as the target mapped it, or "[vdso]" */
    const char *build_id;   /* in hex, or NULL */
    const char *debug_path; /* the separate debug file in use, or NULL */
    enum module_state state;
};

/* Where a process has a module. */
struct module_span {
    const struct module_info *info;
    uint64_t start;
    uint64_t end;
    uint64_t bias; /* address in the process less address in the file */
};

/* One function's part in a location. Strings are NULL, and numbers 0, where unknown. */
struct source_call {
    const char *function; /* demangled, with C++ parameters and without a symbol version */
    const char *raw_name; /* not demangled; set whenever function is */
    const char *file;
    uint32_t line;
    uint32_t column;
};

struct location {
    const struct module_info *module; /* NULL for generated code and wild addresses */
    /* The module's path, or else "[jit]", "[heap]", "[anon]" or "[unmapped]". Never opened as a file. */
    const char *label;
    uint64_t offset; /* the address in the module's file (pc less bias); without a module, pc */
    /* Where a function that has no symbol starts in that file, if the unwind tables tell; or 0. */
    uint64_t nameless_start;
    /* At least one, innermost first. All but the last were inlined. */
    const struct source_call *calls;
    size_t call_count;
};

/* The function whose frame this is. */
static inline const struct source_call *location_function(const struct location *location)
{
    return &location->calls[location->call_count - 1];
}
