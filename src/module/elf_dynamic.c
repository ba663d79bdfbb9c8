/* Finds the sections that the loader needs, in a file whose section headers are gone or were never mapped.
 * libdwfl does this only for a file that it has whole, and we would have to copy all of it from the target.
 */
#include <dwarf.h>

#include "base/number.h"
#include "module/elf_file.h"

#define MOST_DYNAMIC_ENTRIES 1024
#define MOST_HASH_BUCKETS (4 * MIB)
#define MOST_HASH_CHAIN 1024
#define MOST_INFERRED_BYTES GIB

struct dynamic {
    uint64_t symbols;
    uint64_t strings;
    uint64_t string_bytes;
    uint64_t hash;
    uint64_t gnu_hash;
};

/* The section ends with its segment at the latest. */
static bool add_section(struct elf_file *file, const char *name, uint32_t type, uint64_t addr, uint64_t size)
{
    const struct segment *segment = elf_file_load_at(file, addr);
    if (!segment || addr - segment->addr >= segment->file_size)
        return false;
    const uint64_t offset = segment->offset + (addr - segment->addr);
    size = MIN(MIN(size, MOST_INFERRED_BYTES), segment->file_size - (addr - segment->addr));
    return range_contains(0, file->blob.size, offset, size) &&
           VECTOR_PUSH(&file->sections, (struct section){
                                            .name = name,
                                            .type = type,
                                            .flags = segment->flags & PF_W ? SHF_WRITE : 0,
                                            .addr = addr,
                                            .size = size,
                                            .blob = &file->blob,
                                            .offset = offset,
                                            .stored_size = size,
                                        });
}

static uint32_t read_u32(const struct elf_file *file, uint64_t addr)
{
    uint8_t buffer[4];
    struct cursor number = elf_file_read(file, addr, buffer, sizeof buffer);
    return cursor_u32(&number);
}

static struct dynamic read_dynamic(const struct elf_file *file, const struct segment *segment)
{
    const uint64_t bias = file->memory_bias;
    struct dynamic dynamic = {0};
    ELF_RECORDS(Dyn, MOST_DYNAMIC_ENTRIES) entries;
    const size_t count = elf_file_decode(
        file, ELF_T_DYN,
        elf_file_read(file, segment->addr, &entries,
                      MIN(segment->file_size, MOST_DYNAMIC_ENTRIES * elf_file_record_bytes(file, ELF_T_DYN))),
        &entries);
    for (size_t i = 0; i < count; i++) {
        const int64_t tag = ELF_FIELD(file, entries, d_tag, i);
        const uint64_t value = ELF_FIELD(file, entries, d_un.d_val, i);
        /* glibc's loader relocates these in place; musl's does not. */
        const uint64_t addr = elf_file_load_at(file, value - bias) ? value - bias : value;
        if (tag == DT_NULL)
            break;
        if (tag == DT_SYMTAB)
            dynamic.symbols = addr;
        else if (tag == DT_STRTAB)
            dynamic.strings = addr;
        else if (tag == DT_STRSZ)
            dynamic.string_bytes = value;
        else if (tag == DT_HASH)
            dynamic.hash = addr;
        else if (tag == DT_GNU_HASH)
            dynamic.gnu_hash = addr;
    }
    return dynamic;
}

/* A GNU hash table gives no count: the last symbol is the one that ends the last chain. */
static uint64_t count_gnu_hash_symbols(const struct elf_file *file, uint64_t table)
{
    const uint64_t bucket_count = MIN(read_u32(file, table), MOST_HASH_BUCKETS);
    const uint64_t first_hashed = read_u32(file, table + 4);
    const uint64_t buckets_addr = table + 16 + (uint64_t)read_u32(file, table + 8) * file->word_bytes;
    CLEANUP(freep) void *buffer = malloc(4 * bucket_count + 1);
    uint64_t last = 0;
    for (struct cursor buckets = elf_file_read(file, buckets_addr, buffer, 4 * bucket_count);
         cursor_left(&buckets);) {
        const uint32_t first_in_chain = cursor_u32(&buckets);
        last = MAX(last, first_in_chain);
    }
    if (last < first_hashed)
        return first_hashed;
    const uint64_t chains_addr = buckets_addr + 4 * bucket_count;
    for (int i = 0; i < MOST_HASH_CHAIN && !(read_u32(file, chains_addr + 4 * (last - first_hashed)) & 1);
         i++)
        last++;
    return last + 1;
}

static void infer_symbols(struct elf_file *file)
{
    const struct segment *segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return;
    const struct dynamic dynamic = read_dynamic(file, segment);
    const uint64_t count = dynamic.gnu_hash ? count_gnu_hash_symbols(file, dynamic.gnu_hash)
                           : dynamic.hash   ? read_u32(file, dynamic.hash + 4)
                                            : 0;
    if (count && add_section(file, ".dynstr", SHT_STRTAB, dynamic.strings, dynamic.string_bytes) &&
        add_section(file, ".dynsym", SHT_DYNSYM, dynamic.symbols,
                    count * elf_file_record_bytes(file, ELF_T_SYM)))
        file->sections.items[file->sections.count - 1].link = file->sections.count - 2;
}

static void infer_frames(struct elf_file *file)
{
    const struct segment *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return;
    uint8_t buffer[8];
    struct cursor header = elf_file_read(file, segment->addr, buffer, sizeof buffer);
    cursor_u8(&header); /* the version */
    const uint8_t encoding = cursor_u8(&header);
    cursor_u16(&header); /* the encodings of the table */
    const uint64_t frames_addr = segment->addr + 4 + (int32_t)cursor_u32(&header);
    if (cursor_ok(&header) && encoding == (DW_EH_PE_pcrel | DW_EH_PE_sdata4) &&
        add_section(file, ".eh_frame_hdr", SHT_PROGBITS, segment->addr, segment->file_size))
        add_section(file, ".eh_frame", SHT_PROGBITS, frames_addr, UINT64_MAX);
}

void elf_file_infer_sections(struct elf_file *file)
{
    if (file->is_go && file->sections.count == 0)
        VECTOR_FOR_EACH (segment, &file->segments)
            if (segment->type == PT_LOAD && !(segment->flags & PF_X))
                add_section(file, ELF_DATA_SEGMENT, SHT_PROGBITS, segment->addr, segment->file_size);
    if (!elf_file_section_of_type(file, SHT_DYNSYM))
        infer_symbols(file);
    if (!elf_file_section(file, ".eh_frame"))
        infer_frames(file);
}
