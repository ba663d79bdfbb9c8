/* Call frame information, decoded by libdw from the parts of a section that have been read. */
#pragma once

#include <elfutils/libdw.h>

#include "module/elf_file.h"

struct cfi;

/* For a file's .eh_frame or .debug_frame. NULL without one, or without a file. */
struct cfi *cfi_open_eh_frame(const struct elf_file *file);
struct cfi *cfi_open_debug_frame(const struct elf_file *file);
void cfi_free(struct cfi *cfi);

/* The rules at an address of the file, which the caller frees; or NULL. cfi may be NULL. */
Dwarf_Frame *cfi_frame(struct cfi *cfi, uint64_t addr);

/* The start of the last function at or below addr that the search table lists; or 0. cfi may be NULL. */
uint64_t cfi_last_start(const struct cfi *cfi, uint64_t addr);
