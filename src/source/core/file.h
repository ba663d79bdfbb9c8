/* A core that is open, as the files of this folder share it. */
#pragma once

#include "base/elf_header.h"
#include "base/file.h"
#include "source/core/input.h"

/* Limit on one note. The kernel's largest, NT_FILE, has at most 16 MiB. */
#define CORE_MAX_NOTE_BYTES (512 * MIB)

typedef VECTOR(struct program_header) segment_vector;

struct core {
    struct reader reader;
    struct snapshot *snapshot;
    struct input input;
    uint64_t stack_bytes;
    uint64_t all_stack_bytes;   /* copied so far, for all threads */
    struct thread *last_thread; /* that some were copied for */

    segment_vector loads;         /* by address, with no overlap */
    segment_vector note_segments; /* by offset */
    uint64_t expected_bytes;      /* the size of the whole file, by its headers */
    bool is_saved;          /* we wrote it, so what a segment has beyond its bytes in the file is zeros */
    uint64_t losses_offset; /* of a saved file's last segment; 0 without one */

    /* What the notes held, until the snapshot is made. */
    mapping_vector files; /* from NT_FILE */
    byte_vector result;   /* the records of a saved snapshot, if they are whole */
};

/* Reads the ELF and program headers, and sets the snapshot's architecture. */
struct snapstack_error *core_read_headers(struct core *core);

/* Reads the notes into the snapshot, core->files and core->result. */
struct snapstack_error *core_read_notes(struct core *core);

/* Adds the offsets that a report will probably read. False when memory runs out. */
bool core_foresee(const struct core *core, range_vector *offsets);

/* Makes the snapshot's mappings from the segments and core->files. */
struct snapstack_error *core_make_mappings(struct core *core);

/* Without NT_FILE: fills in core->files and the executable from the auxiliary vector and the link map. The
 * snapshot has its mappings, without names. False when memory runs out. */
bool core_infer_files(struct core *core);

/* Sets each mapping's dumped_bytes. */
void core_count_dumped(const struct core *core);

/* The index of the first segment that ends above addr; loads.count if there is none. */
size_t core_load_index(const struct core *core, uint64_t addr);
const struct program_header *core_find_load(const struct core *core, uint64_t addr);

/* How many bytes from the start of the segment the file has, after any truncation. */
uint64_t core_held_bytes(const struct core *core, const struct program_header *load);

/* The operations that read the target's memory. */
size_t core_read_memory(struct reader *reader, uint64_t addr, void *buffer, size_t size);
enum stack_read core_read_stack(struct reader *reader, struct thread *thread, uint64_t addr, size_t size,
                                enum stack_end *why);
