/* ELF headers and notes of either word size, little-endian. */
#pragma once

#include <elf.h>

#include "base/cursor.h"

struct elf_header {
    uint8_t word_bytes;
    bool is_big_endian; /* then only type and machine are filled in */
    uint16_t type;
    uint16_t machine;
    uint64_t segments_offset;
    uint64_t sections_offset;
    uint16_t segment_count;
};

struct program_header {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t start;
    uint64_t file_bytes;
    uint64_t memory_bytes;
};

struct note {
    struct cursor owner; /* without its NUL */
    uint32_t type;
    uint32_t data_bytes;
};

static inline size_t elf_segment_bytes(size_t word_bytes)
{
    return word_bytes == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

/* False if the bytes are no ELF header. */
bool elf_read_header(struct cursor bytes, struct elf_header *ret);
/* Reads one program header; check the cursor afterwards. */
struct program_header elf_read_segment(struct cursor *table, size_t word_bytes);
/* Reads a note up to its data; check the cursor afterwards. */
struct note elf_read_note(struct cursor *bytes);
