/* Access by offset to input that can only be read in order: a compressed file, or a pipe.
 *
 * One pass keeps what the caller says that it will want. If more is needed, a file is decompressed again,
 * and before long kept whole, so that many misses cost a few passes. A pipe is kept whole from the start. */
#pragma once

#include "base/message.h"
#include "snapshot/snapshot.h"
#include "source/core/range.h"

/* A read of this size is taken for copying, and what it reads is not kept for another. */
#define STREAM_BULK_BYTES (2 * MIB)

struct stream;

/* Reads from the descriptor's position on, and does not own it. What goes wrong later becomes a note of the
 * snapshot. NULL when memory runs out. */
struct stream *stream_new(int fd, const char *name, struct snapshot *snapshot,
                          const struct messenger *messenger);
void stream_free(struct stream *stream);

/* Returns how many bytes were there. */
size_t stream_read(struct stream *stream, uint64_t offset, void *buffer, size_t size);

/* Reads to the end, keeping the wanted offsets, which it takes over. Returns the size. It gives up on input
 * that goes on far past expected_bytes. */
uint64_t stream_read_through(struct stream *stream, range_vector *wanted, uint64_t expected_bytes);

/* Why the input ended early or cannot be trusted; NULL if nothing is known to be wrong. */
struct snapstack_error *stream_fault(const struct stream *stream);
