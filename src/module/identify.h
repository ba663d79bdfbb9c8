/* From a mapping to the image of the file that was mapped, and of no other build. */
#pragma once

#include "module/image.h"

struct mapped_file {
    const struct mapping *mapping; /* any one of the file's; a made-up one if the source names none */
    uint64_t header_addr;          /* where its first byte is mapped; 0 if nowhere */
    bool is_executable;            /* it is the main program */
};

/* NULL if what was mapped is not ELF, or memory runs out. */
struct image *identify_image(struct image_cache *cache, struct snapshot *snapshot,
                             const struct mapped_file *mapped);

/* Whether two mappings are of one file. */
bool identify_same_file(const struct mapping *left, const struct mapping *right);

/* Where the process has loaded a file, of which mapping is a part. False if the segments do not fit. */
bool identify_bias(const struct snapshot *snapshot, const struct elf_file *file,
                   const struct mapped_file *mapped, uint64_t *ret);

/* Whether the file was loaded there, as against having a piece from the middle of a segment mapped. */
bool identify_is_whole(const struct snapshot *snapshot, const struct elf_file *file,
                       const struct mapping *mapping, uint64_t bias);
