/* The rules of .eh_frame, from libdwfl. A large program has megabytes of them, so only those of the functions
 * that are asked for are read. */
#pragma once

#include "module/view.h"

/* A zeroed one has no rules. */
struct cfi {
    struct view *view;
    Dwarf_CFI *rules;
    struct section *frames;
    struct section *table; /* .eh_frame_hdr; NULL if the frames were read whole */
    size_t entry_count;
};

/* The file may be NULL. */
void cfi_open(struct cfi *cfi, const struct elf_file *file);
void cfi_close(struct cfi *cfi);

/* The rules at an address of the file, which the caller frees; or NULL. */
Dwarf_Frame *cfi_frame(struct cfi *cfi, uint64_t addr);

/* The start of the last function at or below addr that the search table lists; or 0. */
uint64_t cfi_last_start(const struct cfi *cfi, uint64_t addr);
