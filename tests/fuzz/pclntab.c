/* The input serves as the table, as the module data and as the inline trees. */
#include "runtime/pclntab.h"

#include <stdlib.h>

#include "base/number.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t read_input(void *context, uint64_t addr, void *buffer, size_t size)
{
    const struct cursor *input = context;
    const struct cursor rest = cursor_at(input, addr % input->size);
    size = MIN(size, cursor_left(&rest));
    memcpy(buffer, cursor_here(&rest), size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct pclntab table;
    if (!pclntab_open(input, 0, &table))
        return 0;
    pclntab_use_module_data(&table, 0x500000, input);
    for (uint64_t addr = 0x401000; addr < 0x401100; addr += 0x10) {
        struct go_function function;
        if (!pclntab_find(&table, addr, &function))
            continue;
        uint64_t bytes;
        pclntab_frame_bytes(&table, &function, addr, &bytes);
        struct go_call calls[GO_MOST_CALLS];
        const size_t count =
            pclntab_calls(&table, &function, addr, &(struct go_data_reader){read_input, &input}, calls);
        if (!count || strcmp(calls[count - 1].name, function.name) != 0)
            abort();
    }
    return 0;
}
