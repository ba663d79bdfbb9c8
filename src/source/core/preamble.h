/* All of a saved file that comes before its memory: ELF header, program headers and notes. */
#pragma once

#include "source/core/file.h"
#include "source/core/record.h"

/* Also gives each segment its offset. The losses are to follow the last one. */
struct snapstack_error *preamble_pack(const struct snapshot *snapshot, segment_vector *loads,
                                      struct packer *ret);

/* A whole core, of nothing but registers. */
struct snapstack_error *preamble_pack_registers(const struct snapshot *snapshot, struct packer *ret);
