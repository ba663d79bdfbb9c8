/* Applies the few kinds of relocation that tables of data have, to our copies of those tables. libdwfl
 * knows only absolute ones, which leaves out those of .eh_frame and of a position-independent program. */
#include "base/number.h"
#include "module/elf_file.h"

enum relocation_base {
    BASE_SYMBOL,
    BASE_SYMBOL_LESS_PLACE,
    BASE_NONE,
};

static const struct relocation_kind {
    uint16_t machine;
    uint16_t type;
    uint8_t size;
    enum relocation_base base;
} kinds[] = {
    {EM_X86_64, R_X86_64_RELATIVE, 8, BASE_NONE},
    {EM_X86_64, R_X86_64_64, 8, BASE_SYMBOL},
    {EM_X86_64, R_X86_64_32, 4, BASE_SYMBOL},
    {EM_X86_64, R_X86_64_PC64, 8, BASE_SYMBOL_LESS_PLACE},
    {EM_X86_64, R_X86_64_PC32, 4, BASE_SYMBOL_LESS_PLACE},
    {EM_AARCH64, R_AARCH64_RELATIVE, 8, BASE_NONE},
    {EM_AARCH64, R_AARCH64_ABS64, 8, BASE_SYMBOL},
    {EM_AARCH64, R_AARCH64_ABS32, 4, BASE_SYMBOL},
    {EM_AARCH64, R_AARCH64_PREL64, 8, BASE_SYMBOL_LESS_PLACE},
    {EM_AARCH64, R_AARCH64_PREL32, 4, BASE_SYMBOL_LESS_PLACE},
};

static const struct relocation_kind *kind_of(const struct elf_file *file, uint64_t type)
{
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        if (kinds[i].machine == file->machine && kinds[i].type == type)
            return &kinds[i];
    return NULL;
}

void elf_file_relocate_section(const struct elf_file *file, struct section *table, struct section *target)
{
    if (!table || file->word_bytes != 8 || section_read_all(target).size == 0)
        return;
    struct section *symbols = elf_file_section_at(file, table->link);
    struct cursor entries = section_read_all(table);
    for (Elf64_Rela entry; elf_file_decode(file, ELF_T_RELA, cursor_slice(&entries, sizeof entry), &entry);) {
        const uint64_t offset = entry.r_offset - (file->type == ET_REL ? 0 : target->addr);
        const struct relocation_kind *kind = kind_of(file, ELF64_R_TYPE(entry.r_info));
        if (!kind || !range_contains(0, target->size, offset, kind->size))
            continue;
        uint64_t value = (uint64_t)entry.r_addend;
        Elf64_Sym symbol;
        if (kind->base != BASE_NONE &&
            elf_file_decode(file, ELF_T_SYM,
                            section_read(symbols, ELF64_R_SYM(entry.r_info) * sizeof symbol, sizeof symbol),
                            &symbol))
            value += symbol.st_value + elf_file_symbol_base(file, symbol.st_shndx);
        value = htole64(kind->base == BASE_SYMBOL_LESS_PLACE ? value - (target->addr + offset) : value);
        memcpy(target->bytes + offset, &value, kind->size);
    }
}

void elf_file_relocate(const struct elf_file *file)
{
    if (file->type != ET_REL)
        return;
    /* Sound sections do not overlap, so together they are no larger than the file. */
    uint64_t total_bytes = 0;
    VECTOR_FOR_EACH (table, &file->sections) {
        struct section *target = table->type == SHT_RELA ? elf_file_section_at(file, table->info) : NULL;
        if (!target || (target->flags & SHF_EXECINSTR))
            continue;
        total_bytes += table->size + target->size;
        if (total_bytes <= file->blob.size)
            elf_file_relocate_section(file, table, target);
    }
}
