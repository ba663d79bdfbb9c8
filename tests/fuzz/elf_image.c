/* Executables and debug files: headers, symbols, unwind tables, compressed sections and DWARF. */
#include "exercise_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    exercise_image(bytes, size, 3);
    return 0;
}
