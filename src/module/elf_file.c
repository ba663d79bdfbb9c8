#include "module/elf_file.h"

#include "base/number.h"

#define MOST_SEGMENTS 1024
#define MOST_SECTIONS 500000
#define MOST_SECTION_NAME_BYTES (64 * MIB)
#define MOST_NOTE_BYTES (4 * KIB)
#define MOST_BUILD_ID_BYTES 64
#define MOST_SECTION_BYTES (16 * GIB)
/* The most that deflate can reach. Real debug sections stay under 50. */
#define MOST_INFLATION 1032

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define NOTE_GO_BUILD_ID 4

static struct cursor read_bytes(const struct elf_file *file, void *buffer, size_t size, uint64_t offset)
{
    return cursor_over(buffer, buffer ? blob_read(&file->blob, buffer, size, offset) : 0);
}

const char *elf_format_build_id(struct arena *arena, struct cursor bytes)
{
    const size_t size = cursor_left(&bytes);
    char *text = size >= 2 && size <= MOST_BUILD_ID_BYTES ? arena_alloc(arena, 2 * size + 1, 1) : NULL;
    for (size_t i = 0; text && i < 2 * size; i++)
        text[i] = "0123456789abcdef"[cursor_here(&bytes)[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    return text;
}

static void read_notes(struct elf_file *file, uint64_t offset, uint64_t size, size_t alignment)
{
    uint8_t buffer[MOST_NOTE_BYTES];
    for (struct cursor notes = read_bytes(file, buffer, MIN(size, sizeof buffer), offset);
         cursor_left(&notes);) {
        const uint32_t name_bytes = cursor_u32(&notes);
        const uint32_t content_bytes = cursor_u32(&notes);
        const uint32_t type = cursor_u32(&notes);
        struct cursor name = cursor_slice(&notes, name_bytes);
        cursor_align(&notes, alignment);
        const struct cursor content = cursor_slice(&notes, content_bytes);
        cursor_align(&notes, alignment);
        const char *owner = cursor_string(&name);
        if (type == NT_GNU_BUILD_ID && strcmp(owner, "GNU") == 0 && !file->build_id)
            file->build_id = elf_format_build_id(&file->arena, content);
        file->is_go |= type == NOTE_GO_BUILD_ID && strcmp(owner, "Go") == 0;
    }
}

static struct segment read_segment(struct cursor *table, size_t word_bytes)
{
    struct segment segment = {.type = cursor_u32(table)};
    if (word_bytes == 8)
        segment.flags = cursor_u32(table);
    segment.offset = cursor_word(table, word_bytes);
    segment.addr = cursor_word(table, word_bytes);
    cursor_word(table, word_bytes); /* the physical address */
    segment.file_size = cursor_word(table, word_bytes);
    segment.memory_size = cursor_word(table, word_bytes);
    if (word_bytes == 4)
        segment.flags = cursor_u32(table);
    segment.alignment = cursor_word(table, word_bytes);
    return segment;
}

static bool read_segments(struct elf_file *file, uint64_t offset, size_t count)
{
    if (count == 0 || count > MOST_SEGMENTS)
        return count == 0;
    const size_t size = count * (file->word_bytes == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
    CLEANUP(freep) void *buffer = malloc(size);
    struct cursor table = read_bytes(file, buffer, size, offset);
    for (size_t i = 0; i < count; i++)
        if (!VECTOR_PUSH(&file->segments, read_segment(&table, file->word_bytes)))
            return false;
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->type == PT_NOTE)
            read_notes(file, segment->offset, segment->file_size, segment->alignment == 8 ? 8 : 4);
    return cursor_ok(&table);
}

static bool read_header(struct elf_file *file)
{
    uint8_t buffer[sizeof(Elf64_Ehdr)];
    struct cursor header = read_bytes(file, buffer, sizeof buffer, 0);
    cursor_expect(&header, ELFMAG);
    const uint8_t class = cursor_u8(&header);
    if ((class != ELFCLASS32 && class != ELFCLASS64) || cursor_u8(&header) != ELFDATA2LSB)
        return false;
    file->word_bytes = class == ELFCLASS64 ? 8 : 4;
    cursor_seek(&header, EI_NIDENT);
    file->type = cursor_u16(&header);
    file->machine = cursor_u16(&header);
    cursor_u32(&header); /* the version */
    file->entry = cursor_word(&header, file->word_bytes);
    const uint64_t segments_offset = cursor_word(&header, file->word_bytes);
    file->sections_offset = cursor_word(&header, file->word_bytes);
    cursor_take(&header, 4 + 2 + 2); /* flags, and the sizes of this header and of a program header */
    const uint16_t segment_count = cursor_u16(&header);
    cursor_u16(&header); /* the size of a section header */
    file->section_count = cursor_u16(&header);
    file->names_index = cursor_u16(&header);
    return cursor_ok(&header) && read_segments(file, segments_offset, segment_count);
}

struct elf_file *elf_file_open_headers(struct blob blob)
{
    CLEANUP(elf_file_freep) struct elf_file *file = calloc(1, sizeof *file);
    if (!file) {
        blob_close(&blob);
        return NULL;
    }
    file->blob = blob;
    return read_header(file) ? TAKE(file) : NULL;
}

static struct section read_section(struct elf_file *file, struct cursor *table, struct cursor names)
{
    struct section section = {.blob = &file->blob};
    cursor_seek(&names, cursor_u32(table));
    section.name = cursor_left(&names) ? (const char *)cursor_here(&names) : "";
    section.type = cursor_u32(table);
    section.flags = cursor_word(table, file->word_bytes);
    section.addr = cursor_word(table, file->word_bytes);
    section.offset = cursor_word(table, file->word_bytes);
    section.size = section.stored_size = cursor_word(table, file->word_bytes);
    section.link = cursor_u32(table);
    section.info = cursor_u32(table);
    cursor_take(table, 2 * file->word_bytes); /* alignment and entry size */
    return section;
}

static void read_compression_header(struct elf_file *file, struct section *section)
{
    uint8_t buffer[sizeof(Elf64_Chdr)];
    struct cursor header = read_bytes(file, buffer, MIN(sizeof buffer, section->size), section->offset);
    uint32_t type = ELFCOMPRESS_ZLIB;
    if (section->flags & SHF_COMPRESSED) {
        type = (uint32_t)cursor_word(&header, file->word_bytes);
        section->size = cursor_word(&header, file->word_bytes);
        cursor_word(&header, file->word_bytes); /* the alignment */
    } else {
        const char *name = arena_printf(&file->arena, ".%.40s", section->name + strlen(".z"));
        section->name = name ? name : "";
        if (!cursor_accept(&header, "ZLIB"))
            return;
        section->size = __builtin_bswap64(cursor_u64(&header));
    }
    section->offset += header.position;
    section->stored_size -= header.position;
    section->encoding = type == ELFCOMPRESS_ZLIB   ? SECTION_ZLIB
                        : type == COMPRESSION_ZSTD ? SECTION_ZSTD
                                                   : SECTION_DAMAGED;
    if (!cursor_ok(&header) || section->size / MOST_INFLATION > section->stored_size + KIB)
        section->encoding = SECTION_DAMAGED;
}

static void check_section(struct elf_file *file, struct section *section)
{
    if (section->type == SHT_NOBITS || section->type == SHT_NULL)
        return;
    if (!range_contains(0, file->blob.size, section->offset, section->size)) {
        file->is_cut = true;
        section->encoding = SECTION_DAMAGED;
    } else if ((section->flags & SHF_COMPRESSED) || strncmp(section->name, ".zdebug_", 8) == 0) {
        read_compression_header(file, section);
    }
    if (section->size > MOST_SECTION_BYTES)
        section->encoding = SECTION_DAMAGED;
    if (section->encoding == SECTION_DAMAGED)
        section->size = 0;
}

/* One section header, without its name. */
static struct section peek_section(struct elf_file *file, uint64_t index, size_t entry_bytes)
{
    uint8_t buffer[sizeof(Elf64_Shdr)];
    struct cursor entry = read_bytes(file, buffer, entry_bytes, file->sections_offset + index * entry_bytes);
    return read_section(file, &entry, cursor_over(NULL, 0));
}

/* A NUL follows them, so every name ends. */
static struct cursor read_section_names(struct elf_file *file, size_t entry_bytes)
{
    const struct section names = peek_section(file, file->names_index, entry_bytes);
    if (names.size > MIN(MOST_SECTION_NAME_BYTES, file->blob.size))
        return cursor_over(NULL, 0);
    return read_bytes(file, arena_alloc(&file->arena, names.size + 1, 1), names.size, names.offset);
}

static void read_sections(struct elf_file *file)
{
    const size_t entry_bytes = file->word_bytes == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    if (file->section_count == 0)
        file->section_count = MIN(peek_section(file, 0, entry_bytes).size, MOST_SECTIONS);
    if (file->names_index == SHN_XINDEX)
        file->names_index = peek_section(file, 0, entry_bytes).link;
    const size_t size = file->section_count * entry_bytes;
    file->is_cut = !range_contains(0, file->blob.size, file->sections_offset, size);
    if (file->is_cut || size == 0 || !VECTOR_RESERVE(&file->sections, file->section_count))
        return;
    const struct cursor names = read_section_names(file, entry_bytes);
    CLEANUP(freep) void *buffer = malloc(size);
    for (struct cursor table = read_bytes(file, buffer, size, file->sections_offset); cursor_left(&table);) {
        struct section *section = &file->sections.items[file->sections.count++];
        *section = read_section(file, &table, names);
        check_section(file, section);
    }
    /* A debug file's program headers need not match its contents, and a dwz file has none. */
    const struct section *note = elf_file_section(file, ".note.gnu.build-id");
    if (note && !file->build_id)
        read_notes(file, note->offset, note->size, 4);
}

struct elf_file *elf_file_open(struct blob blob)
{
    struct elf_file *file = elf_file_open_headers(blob);
    if (file && file->sections_offset)
        read_sections(file);
    return file;
}

void elf_file_free(struct elf_file *file)
{
    if (!file)
        return;
    VECTOR_FOR_EACH (section, &file->sections)
        section_release(section);
    vector_free(&file->sections);
    vector_free(&file->segments);
    arena_free(&file->arena);
    blob_close(&file->blob);
    free(file);
}

static bool has_contents(const struct section *section)
{
    return section->type != SHT_NOBITS && section->type != SHT_NULL && section->size > 0;
}

struct section *elf_file_section(const struct elf_file *file, const char *name)
{
    if (file)
        VECTOR_FOR_EACH (section, &file->sections)
            if (has_contents(section) && strcmp(section->name, name) == 0)
                return section;
    return NULL;
}

struct section *elf_file_section_at(const struct elf_file *file, uint64_t index)
{
    const bool exists = file && index < file->sections.count && has_contents(&file->sections.items[index]);
    return exists ? &file->sections.items[index] : NULL;
}

struct section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    if (file)
        VECTOR_FOR_EACH (section, &file->sections)
            if (section->type == type && has_contents(section))
                return section;
    return NULL;
}

const struct segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

const struct segment *elf_file_load_at(const struct elf_file *file, uint64_t addr)
{
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && range_contains(segment->addr, segment->memory_size, addr, 1))
            return segment;
    return NULL;
}

uint64_t elf_file_code_start(const struct elf_file *file)
{
    uint64_t start = UINT64_MAX;
    VECTOR_FOR_EACH (section, &file->sections)
        if ((section->flags & SHF_EXECINSTR) && section->addr)
            start = MIN(start, section->addr);
    return start;
}

struct cursor elf_file_read(const struct elf_file *file, uint64_t addr, void *buffer, size_t size)
{
    const struct segment *segment = elf_file_load_at(file, addr);
    if (!segment || addr - segment->addr >= segment->file_size)
        return cursor_over(NULL, 0);
    const uint64_t skip = addr - segment->addr;
    return read_bytes(file, buffer, MIN(size, segment->file_size - skip), segment->offset + skip);
}
