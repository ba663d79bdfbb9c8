/* Reads the input as the records of a saved snapshot, with a right checksum around them. */
#include <libdeflate.h>

#include "core_report.h"
#include "source/core/preamble.h"
#include "source/core/saved.h"

static void put_note_header(struct packer *file, uint32_t type, size_t size)
{
    packer_word(file, sizeof SAVED_OWNER, 4);
    packer_word(file, size, 4);
    packer_word(file, type, 4);
    packer_bytes(file, SAVED_OWNER "\0\0", align_up(sizeof SAVED_OWNER, 4));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(packer_free) struct packer file = {0};
    if (preamble_pack_registers(&(struct snapshot){.arch = &arch_x86_64}, &file))
        abort();
    const size_t notes_offset = file.bytes.count;
    put_note_header(&file, SAVED_NOTE_VERSION, 4);
    packer_word(&file, SAVED_VERSION, 4);
    put_note_header(&file, SAVED_NOTE_RESULT, 4 + size);
    packer_word(&file, libdeflate_crc32(0, data, size), 4);
    packer_bytes(&file, data, size);
    const uint64_t notes_bytes = file.bytes.count - notes_offset;
    memcpy(file.bytes.items + sizeof(Elf64_Ehdr) + offsetof(Elf64_Phdr, p_filesz), &notes_bytes,
           sizeof notes_bytes);
    report_on(file.bytes.items, file.bytes.count);
    return 0;
}
