/* Finds Go's pclntab in an image, and the address that its entries count from. */
#include "module/image.h"

/* Words of the runtime's moduledata, whose first points to the table. */
#define MODULEDATA_NAMES_WORD 1
#define MODULEDATA_TEXT_WORD 22

static bool is_table_header(const struct elf_file *file, struct cursor header)
{
    const uint32_t magic = cursor_u32(&header);
    const uint16_t padding = cursor_u16(&header);
    const uint8_t quantum = cursor_u8(&header);
    return (magic | 0xf) == UINT32_MAX && magic != UINT32_MAX && padding == 0 &&
           (quantum == 1 || quantum == 4) && cursor_u8(&header) == file->word_bytes;
}

/* External linkers merge the table into another section, and a file in memory has only segments. */
static void search_for_table(struct image *image)
{
    VECTOR_FOR_EACH (section, &image->file->sections) {
        if (strcmp(section->name, ".data.rel.ro") != 0 && strcmp(section->name, ".rodata") != 0)
            continue;
        const struct cursor bytes = section_read_all(section);
        for (size_t offset = 0; offset < bytes.size; offset += image->file->word_bytes)
            if (bytes.bytes[offset] >= 0xf0 && is_table_header(image->file, cursor_at(&bytes, offset))) {
                image->go_table = section;
                image->go_table_offset = offset;
                return;
            }
    }
}

static uint64_t text_start_in(const struct image *image, struct section *section)
{
    const size_t word_bytes = image->file->word_bytes;
    const uint64_t table_addr = image->go_table->addr + image->go_table_offset;
    for (struct cursor words = section_read_all(section); cursor_left(&words);) {
        const size_t start = words.position;
        if (cursor_word(&words, word_bytes) != table_addr)
            continue;
        struct cursor names = cursor_at(&words, start + MODULEDATA_NAMES_WORD * word_bytes);
        struct cursor text = cursor_at(&words, start + MODULEDATA_TEXT_WORD * word_bytes);
        const uint64_t text_start = cursor_word(&text, word_bytes);
        const struct segment *segment = elf_file_load_at(image->file, text_start);
        if (cursor_word(&names, word_bytes) - table_addr < KIB && segment && (segment->flags & PF_X))
            return text_start;
    }
    return 0;
}

static uint64_t find_text_start(struct image *image)
{
    struct symtab_match symbol;
    if (symtab_find_named(image_symtab(image), "runtime.text", &symbol))
        return symbol.start;
    struct section *own = elf_file_section(image->file, ".go.module");
    return text_start_in(image, own ? own : elf_file_section(image->file, ".noptrdata"));
}

static void find_table(struct image *image)
{
    image->go_table = elf_file_section(image->file, ".gopclntab");
    if (!image->go_table)
        image->go_table = elf_file_section(image->file, ".data.rel.ro.gopclntab");
    if (!image->go_table && (image->file->is_go || elf_file_section(image->file, ".go.buildinfo")))
        search_for_table(image);
    if (image->go_table)
        image->go_text_start = find_text_start(image);
}

bool image_go_table(struct image *image, struct cursor *bytes, uint64_t *text_start)
{
    if (!TAKE_AND_SET(image->tried_go_table, true) && image->file)
        find_table(image);
    if (!image->go_table)
        return false;
    *bytes = section_read_up_to(image->go_table, image->go_table_offset, UINT64_MAX);
    *text_start = image->go_text_start;
    return cursor_ok(bytes);
}
