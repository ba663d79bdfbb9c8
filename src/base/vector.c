#include "base/vector.h"

#include <string.h>

#include "base/number.h"

/* Every VECTOR has this layout. It is copied in and out, as the types differ. */
typedef VECTOR(void) any_vector;

bool vector_grow(void *vector, size_t extra, size_t item_bytes)
{
    any_vector view;
    memcpy(&view, vector, sizeof view);
    size_t needed;
    if (__builtin_add_overflow(view.count, extra, &needed))
        return false;
    view.capacity = MAX(needed, 2 * view.capacity);
    view.items = reallocarray(view.items, view.capacity, item_bytes);
    if (!view.items)
        return false;
    memcpy(vector, &view, sizeof view);
    return true;
}

void vector_free(void *vector)
{
    any_vector view;
    memcpy(&view, vector, sizeof view);
    free(view.items);
    memset(vector, 0, sizeof view);
}
