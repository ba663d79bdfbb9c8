/* The headers of a little-endian ELF file of either class.
 *
 * libelf needs a descriptor for each file or else maps it, reads sections only whole, and inflates them only
 * whole. We may hold thousands of files that can shrink, and use a few pages of each. */
#pragma once

#include <elf.h>

#include "base/vector.h"
#include "module/section.h"

struct segment {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t addr;
    uint64_t file_size;
    uint64_t memory_size;
    uint64_t alignment;
};

struct elf_file {
    struct blob blob;
    struct arena arena;
    uint8_t word_bytes;
    uint16_t type;
    uint16_t machine;
    uint64_t entry;
    const char *build_id; /* in hex, or NULL */
    bool is_go;

    VECTOR(struct segment) segments;
    VECTOR(struct section) sections;
    bool is_cut; /* the section headers, or what they describe, lie past the end */

    /* Where the section headers are. */
    uint64_t sections_offset;
    uint32_t section_count;
    uint32_t names_index;
};

/* Reads the ELF header, the program headers and the build ID. Takes over the blob, even on failure. NULL if
 * it is not ELF. */
struct elf_file *elf_file_open_headers(struct blob blob);
/* The same, and the section headers. */
struct elf_file *elf_file_open(struct blob blob);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)

#define ELF_DATA_SEGMENT "(data segment)"

/* For a file without section headers: adds .dynsym, .dynstr, .eh_frame_hdr and .eh_frame, as the program
 * headers place them; and for a Go program an ELF_DATA_SEGMENT for each segment that is not code. bias is
 * what the loader has added to the dynamic section's addresses, if anything. */
void elf_file_infer_sections(struct elf_file *file, uint64_t bias);

/* Applies a table of 64-bit relocations, which may be NULL, to what a section reads as. */
void elf_file_relocate_section(const struct elf_file *file, struct section *table, struct section *target);
/* The same for all but the code of a relocatable file, whose sections have been given their addresses. */
void elf_file_relocate(const struct elf_file *file);

/* Sections with contents. The file may be NULL, and so may the result. */
struct section *elf_file_section(const struct elf_file *file, const char *name);
struct section *elf_file_section_at(const struct elf_file *file, uint64_t index);
struct section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);

/* The first segment of a type, and the PT_LOAD that holds an address of the file; or NULL. */
const struct segment *elf_file_segment(const struct elf_file *file, uint32_t type);
const struct segment *elf_file_load_at(const struct elf_file *file, uint64_t addr);

/* The lowest address of a section with code. */
uint64_t elf_file_code_start(const struct elf_file *file);

/* Reads what the file holds for an address, up to the end of its segment. */
struct cursor elf_file_read(const struct elf_file *file, uint64_t addr, void *buffer, size_t size);

/* Bytes as a build ID is written. NULL if there are too few or too many for one. */
const char *elf_format_build_id(struct arena *arena, struct cursor bytes);

struct elf_symbol {
    uint64_t value;
    uint64_t size;
    uint32_t name;
    uint16_t section_index;
    uint8_t info;
};

static inline size_t elf_symbol_bytes(const struct elf_file *file)
{
    return file->word_bytes == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* The next entry of a symbol table. Its value is an address, in a relocatable file too. */
static inline struct elf_symbol elf_read_symbol(const struct elf_file *file, struct cursor *table)
{
    struct elf_symbol symbol = {.name = cursor_u32(table)};
    if (file->word_bytes == 4) {
        symbol.value = cursor_u32(table);
        symbol.size = cursor_u32(table);
    }
    symbol.info = cursor_u8(table);
    cursor_u8(table);
    symbol.section_index = cursor_u16(table);
    if (file->word_bytes == 8) {
        symbol.value = cursor_u64(table);
        symbol.size = cursor_u64(table);
    }
    if (file->type == ET_REL && symbol.section_index < file->sections.count)
        symbol.value += file->sections.items[symbol.section_index].addr;
    return symbol;
}
