/* ELF files from the target's memory. What these return no longer depends on the process. */
#pragma once

#include "module/elf_file.h"
#include "snapshot/snapshot.h"

/* A file that lies in memory whole, like the vDSO; or NULL. */
struct elf_file *memory_file_copy(struct snapshot *snapshot, uint64_t addr, uint64_t size);

/* The program headers and build ID of a loaded file, from its first page; or NULL. */
struct elf_file *memory_file_open_headers(struct cursor page);

/* Adds to such headers the tables that the loader mapped: exported names, .eh_frame and Go's pclntab. False
 * if memory has none of them. */
bool memory_file_copy_tables(struct elf_file *file, struct snapshot *snapshot, uint64_t bias);

/* The vDSO whose first page this is. Where that shows it to be ours, the target's other pages are left alone.
 */
struct elf_file *memory_file_copy_vdso(struct snapshot *snapshot, const struct mapping *mapping,
                                       struct cursor page);
