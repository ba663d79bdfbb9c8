/* Where a saved snapshot goes: a file that appears whole or not at all, or a pipe. */
#pragma once

#include "base/error.h"

struct outfile;

/* The path "-" is standard output; one that ends in ".zst" is compressed. It must outlive *ret. */
struct snapstack_error *outfile_open(const char *path, struct outfile **ret);
/* Without a commit, this leaves no file behind, and an older one as it was. */
void outfile_free(struct outfile *outfile);
DEFINE_CLEANUP(struct outfile *, outfile_free)

struct snapstack_error *outfile_write(struct outfile *outfile, const void *bytes, size_t size);
/* In a plain file these are a hole. */
struct snapstack_error *outfile_write_zeros(struct outfile *outfile, uint64_t size);

/* Gives the file its name. *stored_bytes is what was really written: compressed, and without holes. */
struct snapstack_error *outfile_commit(struct outfile *outfile, uint64_t *stored_bytes);
