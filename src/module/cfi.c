/* libdw takes its sections from an ELF file, so we make one in memory that holds nothing else. That keeps it
 * from loading all DWARF for the sake of .debug_frame, and lets .eh_frame, which has megabytes in a large
 * program, be filled in a function at a time. The search table that libdw sees lists only the function at
 * hand. */
#include "module/cfi.h"

#include <dwarf.h>

#include "base/number.h"

#define MOST_CFI_BYTES GIB
#define SEARCH_HEADER_BYTES 12
#define SEARCH_ENTRY_BYTES 8

static const char section_names[] = "\0.shstrtab\0.eh_frame_hdr\0.eh_frame\0.debug_frame";
enum { NAME_NAMES = 1, NAME_EH_FRAME_HDR = 11, NAME_EH_FRAME = 25, NAME_DEBUG_FRAME = 35 };

/* The layout of the file that we make. */
enum {
    NAMES_OFFSET = 64,
    SECTIONS_OFFSET = 128,
    TABLE_OFFSET = SECTIONS_OFFSET + 4 * sizeof(Elf64_Shdr),
    FRAMES_OFFSET = TABLE_OFFSET + 32,
};

struct cfi {
    uint8_t *image;
    Elf *elf;
    Dwarf *dwarf; /* for .debug_frame only */
    Dwarf_CFI *decoder;

    struct section *frames;
    struct section *table; /* .eh_frame_hdr; NULL if the frames were read whole */
    size_t entry_count;
};

static void put(uint8_t **place, uint64_t value, size_t size)
{
    value = htole64(value);
    memcpy(*place, &value, size);
    *place += size;
}

static void put_file_header(uint8_t *place, const struct elf_file *file, size_t section_count)
{
    const bool is_wide = file->word_bytes == 8;
    const uint8_t ident[EI_NIDENT] = {
        ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, is_wide ? ELFCLASS64 : ELFCLASS32, ELFDATA2LSB, EV_CURRENT,
    };
    place = mempcpy(place, ident, sizeof ident);
    put(&place, ET_DYN, 2);
    put(&place, file->machine, 2);
    put(&place, EV_CURRENT, 4);
    place += 2 * file->word_bytes; /* no entry point and no program headers */
    put(&place, SECTIONS_OFFSET, file->word_bytes);
    place += 4; /* no flags */
    put(&place, is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), 2);
    place += 4;
    put(&place, is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    put(&place, section_count, 2);
    put(&place, 1, 2); /* the section with the names */
}

static void put_section_header(uint8_t **place, const struct elf_file *file, const struct section *section,
                               uint32_t name)
{
    const size_t word_bytes = file->word_bytes;
    put(place, name, 4);
    put(place, section->type, 4);
    *place += word_bytes;
    put(place, section->addr, word_bytes);
    put(place, section->offset, word_bytes);
    put(place, section->size, word_bytes);
    *place += 8 + 2 * word_bytes;
}

/* The contents are left as zeros. */
static bool make_image(struct cfi *cfi, const struct elf_file *file, uint32_t name)
{
    const uint64_t size = FRAMES_OFFSET + cfi->frames->size;
    if (size > MOST_CFI_BYTES || !(cfi->image = calloc(size + 8, 1)))
        return false;
    put_file_header(cfi->image, file, cfi->table ? 4 : 3);
    memcpy(cfi->image + NAMES_OFFSET, section_names, sizeof section_names);
    uint8_t *place = cfi->image + SECTIONS_OFFSET;
    put_section_header(&place, file, &(struct section){0}, 0);
    put_section_header(
        &place, file,
        &(struct section){.type = SHT_STRTAB, .offset = NAMES_OFFSET, .size = sizeof section_names},
        NAME_NAMES);
    struct section section = {.type = SHT_PROGBITS};
    if (cfi->table) {
        section.addr = cfi->table->addr;
        section.offset = TABLE_OFFSET;
        section.size = SEARCH_HEADER_BYTES + SEARCH_ENTRY_BYTES;
        put_section_header(&place, file, &section, NAME_EH_FRAME_HDR);
    }
    section.addr = cfi->frames->addr;
    section.offset = FRAMES_OFFSET;
    section.size = cfi->frames->size;
    put_section_header(&place, file, &section, name);
    elf_version(EV_CURRENT);
    cfi->elf = elf_memory((char *)cfi->image, size);
    return cfi->elf;
}

/* Puts a part of the frames into the image. */
static struct cursor fill(struct cfi *cfi, uint64_t offset, uint64_t size)
{
    if (!range_contains(0, cfi->frames->size, offset, size))
        return cursor_over(NULL, 0);
    uint8_t *place = cfi->image + FRAMES_OFFSET + offset;
    const struct cursor bytes = section_peek(cfi->frames, offset, place, size);
    return cursor_over(memmove(place, bytes.bytes, bytes.size), bytes.size);
}

/* Takes a search table in the encodings that all linkers use. */
static void use_search_table(struct cfi *cfi, struct section *table)
{
    struct cursor header = section_read(table, 0, SEARCH_HEADER_BYTES);
    const uint8_t version = cursor_u8(&header);
    const uint8_t pointer_encoding = cursor_u8(&header);
    const uint8_t count_encoding = cursor_u8(&header);
    const uint8_t entry_encoding = cursor_u8(&header);
    cursor_u32(&header);
    const uint64_t count = cursor_u32(&header);
    if (version != 1 || pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        count_encoding != DW_EH_PE_udata4 || entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        SEARCH_HEADER_BYTES + count * SEARCH_ENTRY_BYTES > table->size)
        return;
    cfi->table = table;
    cfi->entry_count = count;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    if (cfi->dwarf)
        dwarf_end(cfi->dwarf);
    else
        dwarf_cfi_end(cfi->decoder);
    elf_end(cfi->elf);
    free(cfi->image);
    free(cfi);
}
DEFINE_CLEANUP(struct cfi *, cfi_free)

static struct cfi *new_cfi(const struct elf_file *file, const char *name)
{
    struct section *frames = elf_file_section(file, name);
    struct cfi *cfi = frames ? calloc(1, sizeof *cfi) : NULL;
    if (cfi)
        cfi->frames = frames;
    return cfi;
}

struct cfi *cfi_open_eh_frame(const struct elf_file *file)
{
    CLEANUP(cfi_freep) struct cfi *cfi = new_cfi(file, ".eh_frame");
    if (!cfi)
        return NULL;
    use_search_table(cfi, elf_file_section(file, ".eh_frame_hdr"));
    if (!make_image(cfi, file, NAME_EH_FRAME))
        return NULL;
    if (cfi->table) {
        uint8_t *place = mempcpy(cfi->image + TABLE_OFFSET, cfi->table->bytes, SEARCH_HEADER_BYTES - 4);
        put(&place, 1, 4);
    } else {
        fill(cfi, 0, cfi->frames->size);
    }
    cfi->decoder = dwarf_getcfi_elf(cfi->elf);
    return cfi->decoder ? TAKE(cfi) : NULL;
}

struct cfi *cfi_open_debug_frame(const struct elf_file *file)
{
    CLEANUP(cfi_freep) struct cfi *cfi = new_cfi(file, ".debug_frame");
    if (!cfi || !make_image(cfi, file, NAME_DEBUG_FRAME))
        return NULL;
    fill(cfi, 0, cfi->frames->size);
    cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL);
    cfi->decoder = dwarf_getcfi(cfi->dwarf);
    return cfi->decoder ? TAKE(cfi) : NULL;
}

/* Field 0 is where the function starts, and field 1 where its FDE is. */
static uint64_t entry_field(const struct cfi *cfi, size_t index, size_t field)
{
    struct cursor entry =
        section_read(cfi->table, SEARCH_HEADER_BYTES + index * SEARCH_ENTRY_BYTES + 4 * field, 4);
    return cfi->table->addr + (int32_t)cursor_u32(&entry);
}

/* How many functions start at or below addr. */
static size_t count_entries_up_to(const struct cfi *cfi, uint64_t addr)
{
    size_t low = 0;
    for (size_t high = cfi->entry_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (entry_field(cfi, middle, 0) <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Fills in a CIE or an FDE, and returns what follows its length. */
static struct cursor fill_record(struct cfi *cfi, uint64_t offset)
{
    struct cursor length = fill(cfi, offset, 4);
    return fill(cfi, offset + 4, cursor_u32(&length));
}

static bool fill_function(struct cfi *cfi, uint64_t addr)
{
    const size_t count = count_entries_up_to(cfi, addr);
    if (count == 0)
        return false;
    const uint64_t fde_addr = entry_field(cfi, count - 1, 1);
    struct cursor fde = fill_record(cfi, fde_addr - cfi->frames->addr);
    const uint64_t cie_offset = fde_addr - cfi->frames->addr + 4 - cursor_u32(&fde);
    if (!cursor_ok(&fde) || fill_record(cfi, cie_offset).size == 0)
        return false;

    uint8_t *place = cfi->image + TABLE_OFFSET + SEARCH_HEADER_BYTES;
    put(&place, entry_field(cfi, count - 1, 0) - cfi->table->addr, 4);
    put(&place, fde_addr - cfi->table->addr, 4);
    return true;
}

Dwarf_Frame *cfi_frame(struct cfi *cfi, uint64_t addr)
{
    Dwarf_Frame *frame;
    if (!cfi || (cfi->table && !fill_function(cfi, addr)))
        return NULL;
    return dwarf_cfi_addrframe(cfi->decoder, addr, &frame) == 0 ? frame : NULL;
}

uint64_t cfi_last_start(const struct cfi *cfi, uint64_t addr)
{
    const size_t count = cfi ? count_entries_up_to(cfi, addr) : 0;
    return count ? entry_field(cfi, count - 1, 0) : 0;
}
