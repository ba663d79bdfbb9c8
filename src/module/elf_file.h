/* What libelf reads from the headers of a little-endian ELF file, in a form that outlives the Elf.
 *
 * An Elf would hold a descriptor for each of what may be thousands of files, and reads sections only whole.
 */
#pragma once

#include <gelf.h>

#include "base/vector.h"
#include "module/section.h"

#define ELF_DAMAGE_NOTE "%s is cut short or damaged, so names and lines may be missing"

struct segment {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t addr;
    uint64_t file_size;
    uint64_t memory_size;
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
    uint64_t memory_bias; /* what the loader has added to the pointers of a file that was read from memory */

    VECTOR(struct segment) segments;
    VECTOR(struct section) sections;
    bool is_damaged; /* the section headers, or some of the sections, are lost */
};

/* Takes over the blob, which is of a descriptor or of bytes, even on failure. NULL if it is not ELF. */
struct elf_file *elf_file_open(struct blob blob);
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)

/* Whether memory ran out for one of its sections. The file may be NULL. */
bool elf_file_lacked_memory(const struct elf_file *file);

#define ELF_DATA_SEGMENT "(data segment)"

/* For a file without section headers: adds .dynsym, .dynstr, .eh_frame_hdr and .eh_frame, as the program
 * headers place them; and for a Go program an ELF_DATA_SEGMENT for each segment that is not code. */
void elf_file_infer_sections(struct elf_file *file);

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

/* Records of either class. ELF_FIELD(file, records, st_name, i) is a field of the i-th. */
#define ELF_RECORDS(name, count)                                                                             \
    union {                                                                                                  \
        Elf32_##name narrow[count];                                                                          \
        Elf64_##name wide[count];                                                                            \
    }
#define ELF_FIELD(file, records, field, index)                                                               \
    ((file)->word_bytes == 8 ? (records).wide[index].field : (records).narrow[index].field)

size_t elf_file_record_bytes(const struct elf_file *file, Elf_Type type);

/* Has libelf decode the whole records among the bytes into room that is no smaller. Returns how many. */
size_t elf_file_decode(const struct elf_file *file, Elf_Type type, struct cursor bytes, void *records);

/* What to add to the value of a symbol in a section to get an address, which is 0 unless the file is
 * relocatable. */
static inline uint64_t elf_file_symbol_base(const struct elf_file *file, uint16_t section_index)
{
    const bool is_relative = file->type == ET_REL && section_index < file->sections.count;
    return is_relative ? file->sections.items[section_index].addr : 0;
}
