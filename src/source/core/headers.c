/* The ELF header and program headers of a core. */
#include "base/units.h"
#include "source/core/codec.h"
#include "source/core/file.h"
#include "source/core/losses.h"

/* No file is so large, and sums of two such numbers cannot overflow. */
#define MOST_FILE_BYTES (UINT64_C(1) << 60)
#define SEGMENTS_PER_READ 256

static const char *machine_name(const struct elf_header *header)
{
    static const struct {
        uint16_t machine;
        const char *name;
    } machines[] = {
        {EM_ARM, "32-bit ARM"}, {EM_RISCV, "RISC-V"},
        {EM_PPC, "PowerPC"},    {EM_PPC64, "PowerPC 64"},
        {EM_S390, "s390"},      {EM_MIPS, "MIPS"},
        {EM_SPARC, "SPARC"},    {EM_SPARCV9, "SPARC V9"},
        {EM_IA_64, "Itanium"},  {EM_ALPHA, "Alpha"},
        {EM_PARISC, "PA-RISC"}, {EM_68K, "m68k"},
        {EM_SH, "SuperH"},      {258, "LoongArch"},
        {EM_X86_64, "x32"},     {EM_AARCH64, "big-endian or ILP32 aarch64"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(machines); i++)
        if (machines[i].machine == header->machine)
            return machines[i].name;
    return "an unknown architecture";
}

/* A phrase that follows the file's name, or NULL. */
static const char *name_other_format(struct cursor start)
{
    static const struct {
        size_t offset;
        const char *magic;
        const char *phrase;
    } formats[] = {
        {0, ELFMAG, "has a truncated or damaged ELF header: get a new copy"},
        {0, "ProblemType:", "is an apport report, not a core: take the CoreDump out with apport-unpack"},
        {0, "BZh", "is compressed with bzip2: pipe bzcat's output to --core -"},
        {0, "\x02\x21\x4c\x18", "is compressed in lz4's legacy format: pipe lz4cat's output to --core -"},
        {0, "PK\3\4", "is a zip archive, not a core: pipe the output of `unzip -p` to --core -"},
        {257, "ustar", "is a tar archive, not a core: pipe the output of `tar -xOf` to --core -"},
        {0, "MDMP", "is a minidump, not a core: convert it with minidump-2-core"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        struct cursor place = cursor_at(&start, formats[i].offset);
        if (cursor_accept(&place, formats[i].magic))
            return formats[i].phrase;
    }
    if (!start.size)
        return "is empty: check the core size limit (ulimit -c) and disk space";
    return codec_find(start) ? "is compressed twice: unpack it once first" : NULL;
}

static struct snapstack_error *refuse_other_file(struct input *input)
{
    uint8_t bytes[4 * KIB];
    const size_t size = input_read(input, 0, bytes, sizeof bytes);
    const char *phrase = name_other_format(cursor_over(bytes, size));
    if (phrase)
        return error_new(SNAPSTACK_ERR_FORMAT, "%s %s", input->name, phrase);
    const uint8_t *elf = memmem(bytes, size, ELFMAG, SELFMAG);
    if (elf)
        return error_new(SNAPSTACK_ERR_FORMAT,
                         "%s has other data, such as a login message, before its ELF header: drop that with "
                         "`tail -c +%td`",
                         input->name, elf - bytes + 1);
    return error_new(SNAPSTACK_ERR_FORMAT,
                     "%s is not a core: give an ELF core or a saved snapshot, plain or compressed with zstd, "
                     "lz4, xz or gzip",
                     input->name);
}

static struct snapstack_error *read_elf_header(struct core *core, struct elf_header *header)
{
    const char *name = core->input.name;
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    if (!elf_read_header(cursor_over(bytes, input_read(&core->input, 0, bytes, sizeof bytes)), header))
        return refuse_other_file(&core->input);
    if (header->type != ET_CORE)
        return error_new(
            SNAPSTACK_ERR_FORMAT,
            "%s is a program or library, not a core: give the core to --core, and its program to -e", name);
    core->snapshot->arch = header->is_big_endian ? NULL : arch_find(header->machine, header->word_bytes);
    if (!core->snapshot->arch)
        return error_new(SNAPSTACK_ERR_UNSUPPORTED,
                         "%s is a core of %s (ELF machine %u): snapstack reads x86-64, i386 and aarch64, so "
                         "try gdb-multiarch",
                         name, machine_name(header), header->machine);
    return NULL;
}

static bool add_segment(struct core *core, struct program_header segment)
{
    if (segment.offset > MOST_FILE_BYTES || segment.file_bytes > MOST_FILE_BYTES ||
        segment.memory_bytes > UINT64_MAX - segment.start) {
        snapshot_note(core->snapshot, "Some program headers of the core are damaged, and were left out.");
        core->snapshot->is_partial = true;
        return true;
    }
    if (segment.file_bytes)
        core->expected_bytes = MAX(core->expected_bytes, segment.offset + segment.file_bytes);
    if (segment.type == LOSSES_SEGMENT_TYPE)
        core->losses_offset = segment.offset;
    if (segment.type == PT_NOTE)
        return VECTOR_PUSH(&core->note_segments, segment);
    segment.file_bytes = MIN(segment.file_bytes, segment.memory_bytes);
    return segment.type != PT_LOAD || !segment.memory_bytes || VECTOR_PUSH(&core->loads, segment);
}

/* With PN_XNUM the count is in a section header, which the kernel puts last: a pipe gives it too late, and
 * truncation loses it. But the table also ends where the first thing after it begins. */
static struct snapstack_error *read_segments(struct core *core, const struct elf_header *header)
{
    const size_t entry_bytes = elf_segment_bytes(header->word_bytes);
    const bool is_counted = header->segment_count != PN_XNUM;
    const uint64_t start = MIN(header->segments_offset, MOST_FILE_BYTES);
    uint64_t end = is_counted ? start + header->segment_count * entry_bytes : UINT64_MAX;
    if (!is_counted && header->sections_offset > start)
        end = header->sections_offset;

    uint8_t bytes[SEGMENTS_PER_READ * sizeof(Elf64_Phdr)];
    struct cursor table = cursor_over(NULL, 0);
    for (uint64_t offset = start; offset + entry_bytes <= end; offset += entry_bytes) {
        if (offset - start > SNAPSHOT_MAX_MAPPINGS * entry_bytes)
            return error_new(SNAPSTACK_ERR_LIMIT, "%s has more than %s segments, which is the limit",
                             core->input.name, units_count(SNAPSHOT_MAX_MAPPINGS).text);
        if (!cursor_left(&table))
            table =
                cursor_over(bytes, input_read(&core->input, offset, bytes, SEGMENTS_PER_READ * entry_bytes));
        const struct program_header segment = elf_read_segment(&table, header->word_bytes);
        if (!cursor_ok(&table))
            return error_new(
                SNAPSTACK_ERR_FORMAT,
                "%s is truncated within its headers, before any thread: raise the core size limit",
                core->input.name);
        if (!is_counted && segment.file_bytes && segment.offset > offset)
            end = MIN(end, segment.offset);
        if (!add_segment(core, segment))
            return error_no_memory();
    }
    return NULL;
}

static int compare_starts(const void *left, const void *right)
{
    const struct program_header *a = left, *b = right;
    return compare_u64(a->start, b->start);
}

static int compare_offsets(const void *left, const void *right)
{
    const struct program_header *a = left, *b = right;
    return compare_u64(a->offset, b->offset);
}

static void drop_overlaps(segment_vector *loads)
{
    size_t kept = 0;
    uint64_t end = 0;
    VECTOR_FOR_EACH (load, loads) {
        if (load->start < end)
            continue;
        end = load->start + load->memory_bytes;
        loads->items[kept++] = *load;
    }
    loads->count = kept;
}

struct snapstack_error *core_read_headers(struct core *core)
{
    struct elf_header header;
    TRY(read_elf_header(core, &header));
    TRY(read_segments(core, &header));
    VECTOR_SORT(&core->loads, compare_starts);
    VECTOR_SORT(&core->note_segments, compare_offsets);
    drop_overlaps(&core->loads);
    return NULL;
}
