#include "base/elf_header.h"

#include <byteswap.h>

bool elf_read_header(struct cursor bytes, struct elf_header *ret)
{
    cursor_expect(&bytes, ELFMAG);
    const uint8_t class = cursor_u8(&bytes);
    const size_t word_bytes = class == ELFCLASS64 ? 8 : 4;
    *ret = (struct elf_header){.word_bytes = word_bytes, .is_big_endian = cursor_u8(&bytes) == ELFDATA2MSB};
    cursor_seek(&bytes, EI_NIDENT);
    ret->type = cursor_u16(&bytes);
    ret->machine = cursor_u16(&bytes);
    if (ret->is_big_endian) {
        ret->type = bswap_16(ret->type);
        ret->machine = bswap_16(ret->machine);
        return cursor_ok(&bytes);
    }
    cursor_take(&bytes, 4 + word_bytes); /* version, entry point */
    ret->segments_offset = cursor_word(&bytes, word_bytes);
    ret->sections_offset = cursor_word(&bytes, word_bytes);
    cursor_take(&bytes, 6); /* flags, size of this header */
    const uint16_t segment_bytes = cursor_u16(&bytes);
    ret->segment_count = cursor_u16(&bytes);
    return cursor_ok(&bytes) && (class == ELFCLASS64 || class == ELFCLASS32) &&
           (segment_bytes == elf_segment_bytes(word_bytes) || !ret->segment_count);
}

struct program_header elf_read_segment(struct cursor *table, size_t word_bytes)
{
    struct program_header segment = {.type = cursor_u32(table)};
    if (word_bytes == 8)
        segment.flags = cursor_u32(table);
    segment.offset = cursor_word(table, word_bytes);
    segment.start = cursor_word(table, word_bytes);
    cursor_take(table, word_bytes); /* physical address */
    segment.file_bytes = cursor_word(table, word_bytes);
    segment.memory_bytes = cursor_word(table, word_bytes);
    if (word_bytes == 4)
        segment.flags = cursor_u32(table);
    cursor_take(table, word_bytes); /* alignment */
    return segment;
}

struct note elf_read_note(struct cursor *bytes)
{
    const uint32_t owner_bytes = cursor_u32(bytes);
    struct note note = {.data_bytes = cursor_u32(bytes)};
    note.type = cursor_u32(bytes);
    struct cursor owner = cursor_slice(bytes, owner_bytes);
    note.owner = cursor_until(&owner, '\0');
    cursor_align(bytes, 4);
    return note;
}
