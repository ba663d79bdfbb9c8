/* Symbol names, on their way through libiberty. */
#include <stdint.h>

#include "symbol/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(arena_free) struct arena arena = {0};
    demangle_name(&arena, arena_strndup(&arena, (const char *)bytes, size));
    return 0;
}
