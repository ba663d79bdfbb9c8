#include "module/elf_file.h"

#include "base/number.h"

#define MOST_SEGMENTS 1024

#define MOST_SECTION_NAME_BYTES (16 * MIB)
#define MOST_NAME_BYTES 31 /* of the name of a section; none that we look for is longer */
#define MOST_NOTE_BYTES (4 * KIB)
#define MOST_BUILD_ID_BYTES 64
#define MOST_SECTION_BYTES (16 * GIB)
/* A compressed section may claim this much, and beyond it so many times its stored size. Real ones shrink to
 * about a quarter. */
#define FREE_INFLATION_BYTES (256 * MIB)
#define MOST_INFLATION 64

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

size_t elf_file_record_bytes(const struct elf_file *file, Elf_Type type)
{
    return (file->word_bytes == 8 ? elf64_fsize : elf32_fsize)(type, 1, EV_CURRENT);
}

size_t elf_file_decode(const struct elf_file *file, Elf_Type type, struct cursor bytes, void *records)
{
    const size_t record_bytes = elf_file_record_bytes(file, type), count = bytes.size / record_bytes;
    const Elf_Data from = {.d_buf = (void *)bytes.bytes,
                           .d_type = type,
                           .d_size = count * record_bytes,
                           .d_version = EV_CURRENT};
    Elf_Data to = {.d_buf = records, .d_size = from.d_size, .d_version = EV_CURRENT};
    return (file->word_bytes == 8 ? elf64_xlatetom : elf32_xlatetom)(&to, &from, ELFDATA2LSB) ? count : 0;
}

static void read_notes(struct elf_file *file, Elf *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
    Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)offset, MIN(size, MOST_NOTE_BYTES),
                                           alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name_offset, content_offset;
    for (size_t next = 0;
         notes && (next = gelf_getnote(notes, next, &note, &name_offset, &content_offset));) {
        const uint8_t *bytes = notes->d_buf;
        struct cursor name = cursor_over(bytes + name_offset, note.n_namesz);
        const char *owner = cursor_string(&name);
        if (note.n_type == NT_GNU_BUILD_ID && strcmp(owner, ELF_NOTE_GNU) == 0 && !file->build_id)
            file->build_id =
                elf_format_build_id(&file->arena, cursor_over(bytes + content_offset, note.n_descsz));
        file->is_go |= note.n_type == NOTE_GO_BUILD_ID && strcmp(owner, "Go") == 0;
    }
}

static bool read_segments(struct elf_file *file, Elf *elf, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(elf, (int)i, &header) ||
            !VECTOR_PUSH(&file->segments, (struct segment){header.p_type, header.p_flags, header.p_offset,
                                                           header.p_vaddr, header.p_filesz, header.p_memsz}))
            return false;
        if (header.p_type == PT_NOTE)
            read_notes(file, elf, header.p_offset, header.p_filesz, header.p_align);
    }
    return true;
}

/* gelf_getchdr would read the whole section. */
static void read_compression_header(struct elf_file *file, struct section *section)
{
    uint8_t buffer[sizeof(Elf64_Chdr)];
    struct cursor bytes = read_bytes(file, buffer, MIN(sizeof buffer, section->size), section->offset);
    uint32_t type = ELFCOMPRESS_ZLIB;
    if (section->flags & SHF_COMPRESSED) {
        ELF_RECORDS(Chdr, 1) header = {.wide = {{0}}};
        elf_file_decode(file, ELF_T_CHDR, cursor_slice(&bytes, elf_file_record_bytes(file, ELF_T_CHDR)),
                        &header);
        type = ELF_FIELD(file, header, ch_type, 0);
        section->size = ELF_FIELD(file, header, ch_size, 0);
    } else {
        const char *name = arena_printf(&file->arena, ".%s", section->name + strlen(".z"));
        section->name = name ? name : "";
        if (!cursor_accept(&bytes, "ZLIB"))
            return;
        section->size = __builtin_bswap64(cursor_u64(&bytes));
    }
    section->offset += bytes.position;
    section->stored_size -= bytes.position;
    section->encoding = type == ELFCOMPRESS_ZLIB   ? SECTION_ZLIB
                        : type == COMPRESSION_ZSTD ? SECTION_ZSTD
                                                   : SECTION_DAMAGED;
    if (!cursor_ok(&bytes) || section->size > FREE_INFLATION_BYTES + MOST_INFLATION * section->stored_size)
        section->encoding = SECTION_DAMAGED;
}

static void check_section(struct elf_file *file, struct section *section)
{
    if (section->type == SHT_NOBITS || section->type == SHT_NULL)
        return;
    if (!range_contains(0, file->blob.size, section->offset, section->size)) {
        section->encoding = SECTION_DAMAGED;
    } else if ((section->flags & SHF_COMPRESSED) || strncmp(section->name, ".zdebug_", 8) == 0) {
        read_compression_header(file, section);
    }
    if (section->size > MOST_SECTION_BYTES)
        section->encoding = SECTION_DAMAGED;
    if (section->encoding == SECTION_DAMAGED) {
        section->size = 0;
        file->is_damaged = true;
    }
}

static void read_sections(struct elf_file *file, Elf *elf, const GElf_Ehdr *file_header)
{
    GElf_Shdr header;
    file->is_damaged = !gelf_getshdr(elf_getscn(elf, file_header->e_shstrndx), &header) ||
                       header.sh_size > MOST_SECTION_NAME_BYTES || (header.sh_flags & SHF_COMPRESSED);
    if (file->is_damaged || !VECTOR_RESERVE(&file->sections, file_header->e_shnum))
        return;
    for (size_t i = 0; i < file_header->e_shnum && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        const char *name = elf_strptr(elf, file_header->e_shstrndx, header.sh_name);
        name = name ? arena_strndup(&file->arena, name, strnlen(name, MOST_NAME_BYTES)) : NULL;
        struct section *section = &file->sections.items[file->sections.count++];
        *section = (struct section){
            .name = name ? name : "",
            .type = header.sh_type,
            .link = header.sh_link,
            .info = header.sh_info,
            .flags = header.sh_flags,
            .addr = header.sh_addr,
            .size = header.sh_size,
            .blob = &file->blob,
            .offset = header.sh_offset,
            .stored_size = header.sh_size,
        };
        check_section(file, section);
    }
    /* A debug file's program headers need not match its contents, and a dwz file has none. */
    const struct section *note = elf_file_section(file, ".note.gnu.build-id");
    if (note && !file->build_id)
        read_notes(file, elf, note->offset, note->size, 4);
}

DEFINE_CLEANUP(Elf *, elf_end)

/* The header is judged by itself first: libelf takes memory for as many sections as an extended count claims,
 * and no linked file needs such a count. */
static bool read_header(const struct elf_file *file, GElf_Ehdr *header)
{
    Elf64_Ehdr bytes;
    CLEANUP(elf_endp) Elf *elf = elf_memory((char *)&bytes, blob_read(&file->blob, &bytes, sizeof bytes, 0));
    return gelf_getehdr(elf, header) && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_phnum <= MOST_SEGMENTS && (header->e_shnum || !header->e_shoff);
}

struct elf_file *elf_file_open(struct blob blob)
{
    CLEANUP(elf_file_freep) struct elf_file *file = calloc(1, sizeof *file);
    if (!file) {
        blob_close(&blob);
        return NULL;
    }
    file->blob = blob;
    GElf_Ehdr header;
    elf_version(EV_CURRENT);
    if (!read_header(file, &header))
        return NULL;
    file->word_bytes = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    file->type = header.e_type;
    file->machine = header.e_machine;
    file->entry = header.e_entry;
    CLEANUP(elf_endp)
    Elf *elf = blob.data ? elf_memory(blob.data, blob.size) : elf_begin(blob.fd, ELF_C_READ, NULL);
    if (!elf || !read_segments(file, elf, header.e_phnum))
        return NULL;
    if (header.e_shnum)
        read_sections(file, elf, &header);
    return TAKE(file);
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

bool elf_file_lacked_memory(const struct elf_file *file)
{
    for (size_t i = 0; file && i < file->sections.count; i++)
        if (file->sections.items[i].lacked_memory)
            return true;
    return false;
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
