/* Reads the input as a core: its headers, notes, link map and stacks. */
#include "core_report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    report_on(data, size);
    return 0;
}
