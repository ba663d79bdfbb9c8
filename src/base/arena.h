/* Many small allocations that end together. A zeroed arena is empty; all calls return NULL when memory
 * runs out. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/cleanup.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t free_bytes;
    size_t block_bytes;
};

/* Zeroed, and aligned for any pointer or 64-bit number. */
void *arena_alloc(struct arena *arena, size_t count, size_t item_bytes);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* A copy of length bytes, with a NUL after them. */
char *arena_strndup(struct arena *arena, const char *text, size_t length);
/* NULL gives NULL. */
char *arena_strdup(struct arena *arena, const char *text);
__attribute__((format(printf, 2, 3))) char *arena_printf(struct arena *arena, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *arena_vprintf(struct arena *arena, const char *format,
                                                          va_list args);

/* arena_printf of the variadic arguments of the calling function, whose last named one is format. */
#define ARENA_PRINT_ARGUMENTS(arena, format)                                                                 \
    __extension__({                                                                                          \
        va_list arguments_;                                                                                  \
        va_start(arguments_, format);                                                                        \
        char *const printed_ = arena_vprintf(arena, format, arguments_);                                     \
        va_end(arguments_);                                                                                  \
        printed_;                                                                                            \
    })

/* Leaves the arena empty and usable. */
void arena_free(struct arena *arena);
