/* A faulting instruction, on each architecture. The input is the registers and all of memory. */
#include "arch/fault.h"

#include "base/number.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static size_t read_input(void *input, __attribute__((unused)) uint64_t addr, void *buffer, size_t size)
{
    size = MIN(size, cursor_left(input));
    memcpy(buffer, cursor_here(input), size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct arch *const architectures[] = {&arch_x86_64, &arch_i386, &arch_aarch64};
    struct cursor input = cursor_over(bytes, size), values = input;
    const struct fault_memory memory = {read_input, &input};
    struct registers registers = {0};
    for (int i = 0; i < REGISTER_LIMIT; i++)
        registers_set(&registers, i, cursor_u64(&values));
    for (size_t i = 0; i < ARRAY_COUNT(architectures); i++) {
        struct fault_instruction instruction;
        struct system_call call;
        fault_decode(architectures[i], &registers, &memory, &instruction);
        fault_infer_call(architectures[i], &registers, &memory, &call);
    }
    return 0;
}
