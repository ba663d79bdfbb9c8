/* Finds Go's pclntab in an image, and the runtime's description of it. */
#include "module/image.h"

/* The section that holds the table, by the linker and the version that made the file. External linkers merge
 * it into another, and a file without section headers has only segments. */
static const char *const table_sections[] = {
    ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro", ".rodata", ELF_DATA_SEGMENT,
};
static const char *const module_data_sections[] = {".go.module", ".noptrdata", ELF_DATA_SEGMENT};

/* lld leaves the pointers of a position-independent program as zeros, and puts them in its relocations. */
static void apply_relative_relocations(const struct elf_file *file, struct section *section)
{
    if (file->word_bytes != 8 || section_read_all(section).size == 0)
        return;
    const uint32_t relative = file->machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
    for (struct cursor table = section_read_all(elf_file_section(file, ".rela.dyn")); cursor_left(&table);) {
        const uint64_t addr = cursor_u64(&table);
        const uint64_t type = ELF64_R_TYPE(cursor_u64(&table));
        const uint64_t value = htole64(cursor_u64(&table));
        if (type == relative && range_contains(section->addr, section->size, addr, sizeof value))
            memcpy(section->bytes + (addr - section->addr), &value, sizeof value);
    }
}

static void use_module_data(struct image *image, uint64_t table_addr)
{
    for (size_t i = 0; i < ARRAY_COUNT(module_data_sections); i++)
        VECTOR_FOR_EACH (section, &image->file->sections) {
            if (strcmp(section->name, module_data_sections[i]) != 0 || !(section->flags & SHF_WRITE))
                continue;
            apply_relative_relocations(image->file, section);
            if (pclntab_use_module_data(&image->go_table, table_addr, section_read_all(section)))
                return;
        }
}

static bool search_section(struct image *image, struct section *section, uint64_t text_start)
{
    const struct cursor bytes = section_read_all(section);
    for (size_t offset = 0; offset + 8 <= bytes.size; offset += image->file->word_bytes) {
        /* The magic of every version, and the padding after it. */
        if (memcmp(bytes.bytes + offset + 1, "\xff\xff\xff\0\0", 5) != 0)
            continue;
        const struct cursor table = cursor_over(bytes.bytes + offset, bytes.size - offset);
        if (pclntab_open(table, text_start, &image->go_table)) {
            image->go_bytes = table;
            use_module_data(image, section->addr + offset);
            return true;
        }
    }
    return false;
}

static bool find_table(struct image *image)
{
    const struct elf_file *file = image->file;
    if (!file->is_go && !elf_file_section(file, ".gopclntab") && !elf_file_section(file, ".go.buildinfo"))
        return false;
    struct symtab_match text = {0};
    symtab_find_named(image_symtab(image), "runtime.text", &text);
    for (size_t i = 0; i < ARRAY_COUNT(table_sections); i++)
        VECTOR_FOR_EACH (section, &file->sections)
            if (strcmp(section->name, table_sections[i]) == 0 && search_section(image, section, text.start))
                return true;
    return false;
}

const struct pclntab *image_go_table(struct image *image)
{
    if (!TAKE_AND_SET(image->tried_go_table, true) && image->file)
        image->has_go_table = find_table(image);
    return image->has_go_table ? &image->go_table : NULL;
}
