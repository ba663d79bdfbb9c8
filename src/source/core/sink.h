/* Where a saved snapshot goes: a file that appears whole or not at all, or a pipe. */
#pragma once

#include "base/error.h"

struct sink;

/* The path "-" is standard output; one that ends in ".zst" is compressed. It must outlive the sink. */
struct snapstack_error *sink_open(const char *path, struct sink **ret);
/* Without a commit, this leaves no file behind, and an older one as it was. */
void sink_free(struct sink *sink);
DEFINE_CLEANUP(struct sink *, sink_free)

struct snapstack_error *sink_write(struct sink *sink, const void *bytes, size_t size);
/* In a plain file these are a hole. */
struct snapstack_error *sink_write_zeros(struct sink *sink, uint64_t size);

/* Gives the file its name. *stored_bytes is what was really written: compressed, and without holes. */
struct snapstack_error *sink_commit(struct sink *sink, uint64_t *stored_bytes);
