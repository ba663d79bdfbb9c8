#include "source/core/preamble.h"

#include <libdeflate.h>

#include "base/units.h"
#include "source/core/losses.h"
#include "source/core/saved.h"

/* From this size on a segment starts on a page of the file, so that its zeros can be holes. */
#define ALIGNED_SEGMENT_BYTES (64 * KIB)

static void pad(struct packer *packer, size_t alignment)
{
    packer_zeros(packer, align_up(packer->bytes.count, alignment) - packer->bytes.count);
}

/* Leaves data empty, for the next note. */
static void put_note(struct packer *notes, const char *owner, uint32_t type, struct packer *data)
{
    packer_word(notes, strlen(owner) + 1, 4);
    packer_word(notes, data->bytes.count, 4);
    packer_word(notes, type, 4);
    packer_bytes(notes, owner, strlen(owner) + 1);
    pad(notes, 4);
    packer_bytes(notes, data->bytes.items, TAKE_AND_SET(data->bytes.count, 0));
    pad(notes, 4);
    notes->has_failed |= data->has_failed;
}

/* A register that is not known is 0 here; our own note tells which those are. */
static void pack_regset(const struct arch *arch, const struct thread *thread, struct packer *data)
{
    for (int slot = 0; slot < arch->regset_words; slot++) {
        uint64_t value = slot == arch->thread_pointer_slot ? thread->thread_pointer : 0;
        if (slot == arch->syscall_number_slot)
            value = thread->call.present ? thread->call.number : UINT64_MAX;
        for (int i = 0; i < arch->register_count; i++) {
            const struct registers *known =
                registers_has(&thread->registers, i) ? &thread->registers : &thread->stack.derived;
            if (arch->registers[i].regset_slot == slot && registers_has(known, i))
                value = known->values[i];
        }
        packer_word(data, value, arch->word_bytes);
    }
}

static void put_thread(const struct snapshot *snapshot, const struct thread *thread, struct packer *notes)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    CLEANUP(packer_free) struct packer data = {0};
    if (!thread->stack.frames.count || thread->has_exited)
        return;
    packer_word(&data, snapshot->signal.number, 4);
    packer_zeros(&data, 8); /* code, errno */
    packer_word(&data, snapshot->signal.number, 4);
    packer_zeros(&data, 2 * word_bytes); /* signal sets */
    packer_word(&data, thread->tid, 4);
    packer_zeros(&data, 12 + 8 * word_bytes); /* parent, group, session, times */
    pack_regset(snapshot->arch, thread, &data);
    packer_zeros(&data, word_bytes); /* no floating-point registers follow */
    put_note(notes, "CORE", NT_PRSTATUS, &data);
    if (snapshot->pointer_auth_mask) {
        packer_word(&data, snapshot->pointer_auth_mask, 8);
        packer_word(&data, snapshot->pointer_auth_mask, 8);
        put_note(notes, "LINUX", NT_ARM_PAC_MASK, &data);
    }
}

static void pack_text(struct packer *data, const char *text, size_t size)
{
    const size_t length = strnlen(text, size - 1);
    packer_bytes(data, text, length);
    packer_zeros(data, size - length);
}

static void pack_process(const struct snapshot *snapshot, struct packer *data)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    packer_zeros(data, 2 * word_bytes); /* state, flags */
    packer_word(data, snapshot->uid, word_bytes / 2);
    packer_zeros(data, word_bytes / 2); /* gid */
    packer_word(data, snapshot->pid, 4);
    packer_zeros(data, 12); /* parent, group, session */
    pack_text(data, snapshot->name, 16);
    pack_text(data, snapshot->command, 80);
}

static void pack_files(const struct snapshot *snapshot, struct packer *data)
{
    const size_t word_bytes = snapshot->arch->word_bytes;
    size_t count = 0;
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        count += mapping_has_file(mapping);
    packer_word(data, count, word_bytes);
    packer_word(data, snapshot->page_bytes, word_bytes);
    VECTOR_FOR_EACH (mapping, &snapshot->mappings) {
        if (!mapping_has_file(mapping))
            continue;
        packer_word(data, mapping->start, word_bytes);
        packer_word(data, mapping->end, word_bytes);
        packer_word(data, mapping->offset / snapshot->page_bytes, word_bytes);
    }
    VECTOR_FOR_EACH (mapping, &snapshot->mappings) {
        if (!mapping_has_file(mapping))
            continue;
        const char *ending = mapping->flags & MAPPING_DELETED ? DELETED_ENDING : "";
        packer_bytes(data, mapping->name, strlen(mapping->name));
        packer_bytes(data, ending, strlen(ending) + 1);
    }
}

static struct snapstack_error *put_result(const struct snapshot *snapshot, struct packer *notes)
{
    CLEANUP(packer_free) struct packer data = {0};
    uint32_t checksum = 0;
    packer_zeros(&data, sizeof checksum);
    TRY(saved_write(snapshot, &data));
    if (data.bytes.count > CORE_MAX_NOTE_BYTES)
        return error_new(SNAPSTACK_ERR_LIMIT,
                         "a snapshot holds at most %s of frames and names: keep fewer with -n",
                         units_bytes(CORE_MAX_NOTE_BYTES).text);
    checksum =
        htole32(libdeflate_crc32(0, data.bytes.items + sizeof checksum, data.bytes.count - sizeof checksum));
    memcpy(data.bytes.items, &checksum, sizeof checksum);
    put_note(notes, SAVED_OWNER, SAVED_NOTE_RESULT, &data);
    return NULL;
}

static struct snapstack_error *put_notes(const struct snapshot *snapshot, struct packer *notes)
{
    CLEANUP(packer_free) struct packer data = {0};
    packer_word(&data, SAVED_VERSION, 4);
    put_note(notes, SAVED_OWNER, SAVED_NOTE_VERSION, &data);
    /* A debugger takes the first thread for the one that got the signal. */
    const struct thread *first =
        snapshot->signal.number ? snapshot_find_thread(snapshot, snapshot->signal.tid) : NULL;
    if (first)
        put_thread(snapshot, first, notes);
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if (*thread != first)
            put_thread(snapshot, *thread, notes);
    pack_process(snapshot, &data);
    put_note(notes, "CORE", NT_PRPSINFO, &data);
    packer_bytes(&data, snapshot->auxv.bytes, snapshot->auxv.size);
    put_note(notes, "CORE", NT_AUXV, &data);
    pack_files(snapshot, &data);
    put_note(notes, "CORE", NT_FILE, &data);
    return put_result(snapshot, notes);
}

static void put_segment(struct packer *out, size_t word_bytes, const struct program_header *segment)
{
    packer_word(out, segment->type, 4);
    if (word_bytes == 8)
        packer_word(out, segment->flags, 4);
    const uint64_t words[] = {segment->offset, segment->start, 0, segment->file_bytes, segment->memory_bytes};
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        packer_word(out, words[i], word_bytes);
    if (word_bytes == 4)
        packer_word(out, segment->flags, 4);
    packer_word(out, segment->type == PT_NOTE ? 4 : 1, word_bytes);
}

/* Where the parts of the preamble lie. A section header is there only to hold a count too large for the ELF
 * header. */
struct layout {
    size_t word_bytes;
    size_t segment_count;
    size_t header_bytes;
    size_t section_offset;
    size_t section_bytes;
};

static struct layout lay_out(size_t word_bytes, size_t segment_count)
{
    struct layout layout = {word_bytes, segment_count,
                            word_bytes == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr)};
    layout.section_offset = layout.header_bytes + segment_count * elf_segment_bytes(word_bytes);
    if (segment_count >= PN_XNUM)
        layout.section_bytes = word_bytes == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    return layout;
}

static void put_header(struct packer *out, const struct arch *arch, const struct layout *layout)
{
    const size_t word_bytes = layout->word_bytes;
    const uint8_t identity[EI_NIDENT] = {
        ELFMAG0,     ELFMAG1,    ELFMAG2, ELFMAG3, word_bytes == 8 ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT,
    };
    packer_bytes(out, identity, sizeof identity);
    packer_word(out, ET_CORE, 2);
    packer_word(out, arch->elf_machine, 2);
    packer_word(out, EV_CURRENT, 4);
    packer_zeros(out, word_bytes); /* entry point */
    packer_word(out, layout->header_bytes, word_bytes);
    packer_word(out, layout->section_bytes ? layout->section_offset : 0, word_bytes);
    packer_zeros(out, 4); /* flags */
    packer_word(out, layout->header_bytes, 2);
    packer_word(out, elf_segment_bytes(word_bytes), 2);
    packer_word(out, MIN(layout->segment_count, PN_XNUM), 2);
    packer_word(out, layout->section_bytes, 2);
    packer_word(out, layout->section_bytes != 0, 2);
    packer_zeros(out, 2); /* the section of names */
}

static void put_section(struct packer *out, const struct layout *layout)
{
    packer_zeros(out, 12 + 4 * layout->word_bytes); /* up to sh_info */
    packer_word(out, layout->segment_count, 4);
    packer_zeros(out, 2 * layout->word_bytes);
}

static struct snapstack_error *put_all(const struct arch *arch, const struct packer *notes,
                                       segment_vector *loads, bool has_losses, struct packer *out)
{
    const struct layout layout = lay_out(arch->word_bytes, 1 + loads->count + has_losses);
    const struct program_header note_segment = {
        .type = PT_NOTE,
        .offset = layout.section_offset + layout.section_bytes,
        .file_bytes = notes->bytes.count,
    };
    put_header(out, arch, &layout);
    put_segment(out, arch->word_bytes, &note_segment);
    uint64_t offset = note_segment.offset + note_segment.file_bytes;
    VECTOR_FOR_EACH (load, loads) {
        load->offset =
            offset + (load->start - offset) % (load->file_bytes >= ALIGNED_SEGMENT_BYTES ? 4 * KIB : 1);
        offset = load->offset + load->file_bytes;
        put_segment(out, arch->word_bytes, load);
    }
    const struct program_header losses = {
        .type = LOSSES_SEGMENT_TYPE, .offset = offset, .file_bytes = LOSSES_BYTES};
    if (has_losses)
        put_segment(out, arch->word_bytes, &losses);
    if (layout.section_bytes)
        put_section(out, &layout);
    packer_bytes(out, notes->bytes.items, notes->bytes.count);
    if (layout.segment_count > SNAPSHOT_MAX_MAPPINGS || (arch->word_bytes == 4 && offset > UINT32_MAX))
        return error_new(SNAPSTACK_ERR_LIMIT,
                         "that is more memory, or in more pieces, than a core can hold: narrow --filter");
    return out->has_failed || notes->has_failed ? error_no_memory() : NULL;
}

struct snapstack_error *preamble_pack(const struct snapshot *snapshot, segment_vector *loads,
                                      struct packer *ret)
{
    CLEANUP(packer_free) struct packer notes = {0};
    TRY(put_notes(snapshot, &notes));
    return put_all(snapshot->arch, &notes, loads, true, ret);
}

struct snapstack_error *preamble_pack_registers(const struct snapshot *snapshot, struct packer *ret)
{
    CLEANUP(packer_free) struct packer notes = {0};
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        put_thread(snapshot, *thread, &notes);
    return put_all(snapshot->arch, &notes, &(segment_vector){0}, false, ret);
}
