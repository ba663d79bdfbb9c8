/* Finds Go's pclntab in an image, and the runtime's description of it. */
#include "module/image.h"

/* The section that holds the table, by the linker and the version that made the file. External linkers merge
 * it into another, and a file without section headers has only segments. */
static const char *const table_sections[] = {
    ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro", ".rodata", ELF_DATA_SEGMENT,
};
static const char *const module_data_sections[] = {".go.module", ".noptrdata", ELF_DATA_SEGMENT};

static void use_module_data(struct image *image, uint64_t table_addr)
{
    for (size_t i = 0; i < ARRAY_COUNT(module_data_sections); i++)
        VECTOR_FOR_EACH (section, &image->file->sections) {
            if (strcmp(section->name, module_data_sections[i]) != 0 || !(section->flags & SHF_WRITE))
                continue;
            /* lld leaves the pointers of a position-independent program to its relocations. */
            elf_file_relocate_section(image->file, elf_file_section(image->file, ".rela.dyn"), section);
            const uint64_t bias = image->file->memory_bias;
            if (!pclntab_use_module_data(&image->go_table, table_addr + bias, section_read_all(section)))
                continue;
            image->go_table.text_start -= bias;
            image->go_table.func_data_base -= image->go_table.func_data_base ? bias : 0;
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
