/* A growing run of bytes. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/vector.h"

typedef VECTOR(uint8_t) byte_vector;

/* False when memory runs out. */
static inline bool bytes_append(byte_vector *vector, const void *bytes, size_t size)
{
    if (size == 0)
        return true;
    if (!VECTOR_RESERVE(vector, size))
        return false;
    memcpy(vector->items + vector->count, bytes, size);
    vector->count += size;
    return true;
}

/* With its NUL. NULL counts as "". */
static inline bool bytes_append_string(byte_vector *vector, const char *text)
{
    return text ? bytes_append(vector, text, strlen(text) + 1) : bytes_append(vector, "", 1);
}
