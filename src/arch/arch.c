#include "arch/arch.h"

#include "base/number.h"

static const struct arch *const architectures[] = {&arch_x86_64, &arch_i386, &arch_aarch64};

const struct arch *arch_find(uint16_t elf_machine, size_t word_bytes)
{
    for (size_t i = 0; i < ARRAY_COUNT(architectures); i++)
        if (architectures[i]->elf_machine == elf_machine && architectures[i]->word_bytes == word_bytes)
            return architectures[i];
    return NULL;
}

const struct arch *arch_host(void)
{
#if defined(__x86_64__)
    return &arch_x86_64;
#elif defined(__aarch64__)
    return &arch_aarch64;
#else
#error "snapstack runs on x86-64 and aarch64"
#endif
}

const char *arch_syscall_name(const struct arch *arch, uint32_t number)
{
    return number < arch->syscall_count && arch->syscall_names[number][0] ? arch->syscall_names[number]
                                                                          : NULL;
}

static uint64_t regset_word(const struct arch *arch, const struct cursor *regset, int slot)
{
    struct cursor word = cursor_at(regset, (size_t)slot * arch->word_bytes);
    return cursor_word(&word, arch->word_bytes);
}

void arch_read_regset(const struct arch *arch, struct cursor *regset, struct registers *registers,
                      struct system_call *call, uint64_t *thread_pointer)
{
    const struct cursor words = cursor_slice(regset, (size_t)arch->regset_words * arch->word_bytes);
    *registers = (struct registers){0};
    *call = (struct system_call){0};
    for (int i = 0; i < arch->register_count; i++)
        registers_set(registers, i, regset_word(arch, &words, arch->registers[i].regset_slot));
    if (arch->thread_pointer_slot != NO_REGISTER)
        *thread_pointer = regset_word(arch, &words, arch->thread_pointer_slot);
    if (arch->syscall_number_slot == NO_REGISTER)
        return;
    /* After an interrupt or a fault the kernel leaves a negative number here. */
    const int32_t number = (int32_t)regset_word(arch, &words, arch->syscall_number_slot);
    if (number < 0)
        return;
    *call = (struct system_call){true, (uint32_t)number, (1U << SYSCALL_ARG_COUNT) - 1, {0}};
    for (int i = 0; i < SYSCALL_ARG_COUNT; i++)
        call->args[i] = registers->values[arch->syscall_args[i]];
}

const struct signal_layout *arch_signal_layout(const struct arch *arch, struct cursor code)
{
    for (size_t i = 0; i < arch->signal_layout_count; i++) {
        const struct signal_layout *layout = &arch->signal_layouts[i];
        if (cursor_left(&code) >= layout->code_bytes &&
            memcmp(cursor_here(&code), layout->code, layout->code_bytes) == 0)
            return layout;
    }
    return NULL;
}
