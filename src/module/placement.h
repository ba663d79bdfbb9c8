/* What the mappings of a process tell about where files are loaded. Nothing here reads memory or files. */
#pragma once

#include "module/elf_file.h"
#include "snapshot/snapshot.h"

struct mapped_file {
    const struct mapping *mapping; /* any one of the file's; a made-up one if the source names none */
    uint64_t header_addr;          /* where its first byte is mapped; 0 if nowhere */
    bool is_executable;            /* it is the main program */
};

/* False also for memory that is shared or made of huge pages, which has a path but is no file. */
bool placement_may_be_elf(const struct mapping *mapping);
/* True of at least one mapping of each module, even in a core that does not tell which mappings are code. */
bool placement_may_start_module(const struct mapping *mapping);
/* False for a data file. Looking into one would cost the target a page fault, or worse if it is a device. */
bool placement_is_near_code(const struct snapshot *snapshot, const struct mapping *mapping);
/* Whether the mapping is of the main program. */
bool placement_is_executable(const struct snapshot *snapshot, const struct mapping *mapping);

/* The mappings around addr that may be of the same module, as indexes [*first, *end). */
void placement_neighbours(const struct snapshot *snapshot, uint64_t addr, size_t *first, size_t *end);

/* Where the first page of a mapping's file is, or 0. first_pages is a cache, for one set of mappings. */
uint64_t placement_find_header(const struct snapshot *snapshot, struct table *first_pages,
                               const struct mapping *mapping);

/* Where the process has loaded a file. False if the segments cannot be made to fit. */
bool placement_bias(const struct snapshot *snapshot, const struct elf_file *file,
                    const struct mapped_file *mapped, uint64_t *ret);
/* Whether the file was loaded there, as against having a piece from the middle of a segment mapped. */
bool placement_is_whole(const struct snapshot *snapshot, const struct elf_file *file,
                        const struct mapping *mapping, uint64_t bias);
/* Whether the entry point and the extent of the code are those of the file. */
bool placement_fits(const struct snapshot *snapshot, const struct elf_file *file,
                    const struct mapped_file *mapped);
