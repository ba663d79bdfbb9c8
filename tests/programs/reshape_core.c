/* reshape_core SHAPE <CORE >FILE: gives a 64-bit kernel core a shape that is hard to get from the kernel.
 *   many       70,000 more segments, so that the count is in a section header at the end
 *   reversed   segments by falling address
 *   sparse     a segment of 100 GB, all a hole, before the others
 *   unlisted   no NT_FILE */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CORE_BYTES = 64 << 20, EXTRA_SEGMENTS = 70000, PAGE = 4096 };
#define FREE_ADDR UINT64_C(0x100000000000)
#define HOLE_BYTES (UINT64_C(100) * 1000 * 1000 * 1000 / PAGE * PAGE)

static _Alignas(8) char core[MOST_CORE_BYTES];

static void hide_file_list(const Elf64_Phdr *notes)
{
    for (size_t offset = 0; offset < notes->p_filesz;) {
        Elf64_Nhdr *note = (Elf64_Nhdr *)(core + notes->p_offset + offset);
        if (note->n_type == NT_FILE)
            note->n_type = 0x12345;
        offset += sizeof *note + ((note->n_namesz + 3) & ~3U) + ((note->n_descsz + 3) & ~3U);
    }
}

int main(int argc, char **argv)
{
    const size_t size = fread(core, 1, sizeof core, stdin);
    Elf64_Ehdr header;
    memcpy(&header, core, sizeof header);
    if (argc != 2 || size == sizeof core || header.e_type != ET_CORE)
        return 1;
    Elf64_Phdr *segments = (Elf64_Phdr *)(core + header.e_phoff);
    const size_t count = header.e_phnum, notes_offset = segments[0].p_offset;
    const size_t memory_offset = segments[1].p_offset;
    const size_t hole_bytes = strcmp(argv[1], "sparse") == 0 ? HOLE_BYTES : 0;
    const size_t extra = strcmp(argv[1], "many") == 0 ? EXTRA_SEGMENTS : hole_bytes > 0;
    const size_t shift = extra * sizeof *segments;
    if (strcmp(argv[1], "unlisted") == 0)
        hide_file_list(&segments[0]);

    header.e_phnum = count + extra < PN_XNUM ? count + extra : PN_XNUM;
    if (header.e_phnum == PN_XNUM) {
        header.e_shoff = size + shift;
        header.e_shentsize = sizeof(Elf64_Shdr);
        header.e_shnum = 1;
    }
    fwrite(&header, sizeof header, 1, stdout);
    for (size_t i = 0; i < count; i++) {
        Elf64_Phdr segment = segments[i && strcmp(argv[1], "reversed") == 0 ? count - i : i];
        segment.p_offset += shift + (i ? hole_bytes : 0);
        fwrite(&segment, sizeof segment, 1, stdout);
        for (size_t j = 0; i == 0 && j < extra; j++) {
            const Elf64_Phdr added = {
                PT_LOAD, PF_R | PF_W, memory_offset + shift,          FREE_ADDR + 2 * j * PAGE,
                0,       hole_bytes,  hole_bytes ? hole_bytes : PAGE, 1};
            fwrite(&added, sizeof added, 1, stdout);
        }
    }
    fwrite(core + notes_offset, 1, memory_offset - notes_offset, stdout);
    fseek(stdout, (long)hole_bytes, SEEK_CUR);
    fwrite(core + memory_offset, 1, size - memory_offset, stdout);
    if (header.e_shnum)
        fwrite(&(Elf64_Shdr){.sh_info = count + extra}, sizeof(Elf64_Shdr), 1, stdout);
    return fflush(stdout) != 0;
}
