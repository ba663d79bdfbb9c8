/* Growing arrays of any type. A zeroed vector is empty. Growth moves the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t count;                                                                                        \
        size_t capacity;                                                                                     \
    }

/* Makes room for extra more items. False when memory runs out, as for VECTOR_PUSH. */
#define VECTOR_RESERVE(vector, extra)                                                                        \
    ((vector)->capacity - (vector)->count >= (size_t)(extra) ||                                              \
     vector_grow(vector, extra, sizeof *(vector)->items))

/* Appends a value. Variadic, so that it can be a compound literal. */
#define VECTOR_PUSH(vector, ...)                                                                             \
    (VECTOR_RESERVE(vector, 1) && ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

/* Declares item as a pointer to each element in turn. */
#define VECTOR_FOR_EACH(item, vector)                                                                        \
    for (__typeof__(*(vector)->items) *item = (vector)->items; /* NOLINT(bugprone-macro-parentheses) */      \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                                                         \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare) : (void)0)

/* Both take the address of any VECTOR. vector_free leaves it empty, and suits CLEANUP. */
bool vector_grow(void *vector, size_t extra, size_t item_bytes);
void vector_free(void *vector);
