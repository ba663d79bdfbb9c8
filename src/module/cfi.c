/* libdw takes its sections from an ELF file, so we make one in memory that holds nothing else. That keeps it
 * from loading all DWARF for the sake of .debug_frame, and lets .eh_frame, which has megabytes in a large
 * program, be filled in an entry at a time. */
#include "module/cfi.h"

#include <dwarf.h>

#include "base/number.h"

#define MOST_CFI_BYTES GIB
#define SEARCH_ENTRY_BYTES 8

static const char section_names[] = "\0.shstrtab\0.eh_frame_hdr\0.eh_frame\0.debug_frame";
enum { NAME_NAMES = 1, NAME_EH_FRAME_HDR = 11, NAME_EH_FRAME = 25, NAME_DEBUG_FRAME = 35 };

/* The layout of the file that we make. The search table, if any, and then the frames follow the headers. */
enum { NAMES_OFFSET = 64, SECTIONS_OFFSET = 128, CONTENTS_OFFSET = SECTIONS_OFFSET + 4 * sizeof(Elf64_Shdr) };

struct cfi {
    uint8_t *image;
    Elf *elf;
    Dwarf *dwarf; /* for .debug_frame only */
    Dwarf_CFI *decoder;

    struct section *frames;
    uint8_t *frame_bytes;  /* in the image */
    struct cursor entries; /* of the search table; empty if the frames were read whole */
    uint64_t table_addr;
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

static void put_section_header(uint8_t **place, size_t word_bytes, Elf64_Shdr header)
{
    put(place, header.sh_name, 4);
    put(place, header.sh_type, 4);
    *place += word_bytes;
    put(place, header.sh_addr, word_bytes);
    put(place, header.sh_offset, word_bytes);
    put(place, header.sh_size, word_bytes);
    *place += 8 + 2 * word_bytes;
}

/* table is .eh_frame_hdr, or NULL. The contents are left as zeros. */
static bool make_image(struct cfi *cfi, const struct elf_file *file, uint32_t name,
                       const struct section *table)
{
    const uint64_t frames_offset = align_up(CONTENTS_OFFSET + section_size(table), 8);
    const uint64_t size = frames_offset + cfi->frames->size;
    if (size > MOST_CFI_BYTES || !(cfi->image = calloc(size + 8, 1)))
        return false;
    cfi->frame_bytes = cfi->image + frames_offset;
    const Elf64_Shdr headers[] = {
        {0},
        {NAME_NAMES, SHT_STRTAB, .sh_offset = NAMES_OFFSET, .sh_size = sizeof section_names},
        {name, SHT_PROGBITS, .sh_addr = cfi->frames->addr, frames_offset, cfi->frames->size},
        {NAME_EH_FRAME_HDR, SHT_PROGBITS, .sh_addr = cfi->table_addr, CONTENTS_OFFSET, section_size(table)},
    };
    put_file_header(cfi->image, file, table ? 4 : 3);
    memcpy(cfi->image + NAMES_OFFSET, section_names, sizeof section_names);
    uint8_t *place = cfi->image + SECTIONS_OFFSET;
    /* libdw looks for the search table only among the sections before the frames. */
    put_section_header(&place, file->word_bytes, headers[0]);
    put_section_header(&place, file->word_bytes, headers[1]);
    put_section_header(&place, file->word_bytes, headers[table ? 3 : 2]);
    put_section_header(&place, file->word_bytes, headers[2]);
    elf_version(EV_CURRENT);
    cfi->elf = elf_memory((char *)cfi->image, size);
    return cfi->elf;
}

static struct cursor fill(uint8_t *contents, struct section *section, uint64_t offset, uint64_t size)
{
    const struct cursor bytes = section_read(section, offset, size);
    if (bytes.size)
        memcpy(contents + offset, bytes.bytes, bytes.size);
    return bytes;
}

/* The entries of a search table in the encodings that all linkers use; otherwise none. */
static struct cursor read_search_table(struct section *table)
{
    struct cursor header = section_read_all(table);
    const uint8_t version = cursor_u8(&header);
    const uint8_t pointer_encoding = cursor_u8(&header);
    const uint8_t count_encoding = cursor_u8(&header);
    const uint8_t entry_encoding = cursor_u8(&header);
    cursor_u32(&header);
    const uint64_t count = cursor_u32(&header);
    if (version != 1 || pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        count_encoding != DW_EH_PE_udata4 || entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return cursor_over(NULL, 0);
    return cursor_slice(&header, count * SEARCH_ENTRY_BYTES);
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
    struct section *table = elf_file_section(file, ".eh_frame_hdr");
    cfi->entries = read_search_table(table);
    if (cfi->entries.size)
        cfi->table_addr = table->addr;
    else
        table = NULL;
    if (!make_image(cfi, file, NAME_EH_FRAME, table))
        return NULL;
    if (table)
        fill(cfi->image + CONTENTS_OFFSET, table, 0, table->size);
    else
        fill(cfi->frame_bytes, cfi->frames, 0, cfi->frames->size);
    cfi->decoder = dwarf_getcfi_elf(cfi->elf);
    return cfi->decoder ? TAKE(cfi) : NULL;
}

struct cfi *cfi_open_debug_frame(const struct elf_file *file)
{
    CLEANUP(cfi_freep) struct cfi *cfi = new_cfi(file, ".debug_frame");
    if (!cfi || !make_image(cfi, file, NAME_DEBUG_FRAME, NULL))
        return NULL;
    fill(cfi->frame_bytes, cfi->frames, 0, cfi->frames->size);
    cfi->dwarf = dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL);
    cfi->decoder = dwarf_getcfi(cfi->dwarf);
    return cfi->decoder ? TAKE(cfi) : NULL;
}

/* Field 0 is where the function starts, and field 1 where its FDE is. */
static uint64_t entry_field(const struct cfi *cfi, size_t index, size_t field)
{
    struct cursor entry = cursor_at(&cfi->entries, index * SEARCH_ENTRY_BYTES + 4 * field);
    return cfi->table_addr + (int32_t)cursor_u32(&entry);
}

/* How many functions start at or below addr. */
static size_t count_entries_up_to(const struct cfi *cfi, uint64_t addr)
{
    size_t low = 0;
    for (size_t high = cfi->entries.size / SEARCH_ENTRY_BYTES; low < high;) {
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
    struct cursor length = section_read(cfi->frames, offset, 4);
    struct cursor record = fill(cfi->frame_bytes, cfi->frames, offset, 4 + (uint64_t)cursor_u32(&length));
    cursor_u32(&record);
    return record;
}

static bool fill_function(struct cfi *cfi, uint64_t addr)
{
    const size_t count = count_entries_up_to(cfi, addr);
    if (count == 0)
        return false;
    const uint64_t offset = entry_field(cfi, count - 1, 1) - cfi->frames->addr;
    struct cursor fde = fill_record(cfi, offset);
    const struct cursor cie = fill_record(cfi, offset + 4 - cursor_u32(&fde));
    return cursor_ok(&fde) && cursor_ok(&cie);
}

Dwarf_Frame *cfi_frame(struct cfi *cfi, uint64_t addr)
{
    Dwarf_Frame *frame;
    if (!cfi || (cfi->entries.size && !fill_function(cfi, addr)))
        return NULL;
    return dwarf_cfi_addrframe(cfi->decoder, addr, &frame) == 0 ? frame : NULL;
}

uint64_t cfi_last_start(const struct cfi *cfi, uint64_t addr)
{
    const size_t count = cfi ? count_entries_up_to(cfi, addr) : 0;
    return count ? entry_field(cfi, count - 1, 0) : 0;
}
