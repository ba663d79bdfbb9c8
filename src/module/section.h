/* The contents of an ELF section, read or inflated only as far as they are used.
 *
 * A section that is absent is NULL, and reads as empty. Bytes that were handed out stay in place until the
 * section is released. Different sections may be read by different threads. */
#pragma once

#include "base/cursor.h"
#include "module/blob.h"

/* A plain section is read in pieces of this size. */
#define SECTION_CHUNK_BYTES UINT64_C(4096)

enum section_encoding {
    SECTION_PLAIN,
    SECTION_ZLIB,
    SECTION_ZSTD,
    SECTION_DAMAGED, /* or compressed in a way that we do not know */
};

struct section {
    const char *name; /* ".zdebug_x" is given as ".debug_x" */
    uint32_t type;
    uint32_t link;
    uint32_t info;
    uint64_t flags;
    uint64_t addr;
    uint64_t size; /* once inflated */

    const struct blob *blob;
    uint64_t offset; /* of the stored bytes, after any compression header */
    uint64_t stored_size;
    enum section_encoding encoding;

    uint8_t *bytes;
    bool is_moved;          /* the bytes are not ours to free */
    bool is_whole;          /* all of a plain section has been read */
    bool *has_chunk;        /* or else which parts */
    uint64_t inflated_size; /* of a compressed one */
    bool lacked_memory;     /* for its bytes, or for what is made of them */
};

static inline uint64_t section_size(const struct section *section)
{
    return section ? section->size : 0;
}

static inline bool section_is_compressed(const struct section *section)
{
    return section && (section->encoding == SECTION_ZLIB || section->encoding == SECTION_ZSTD);
}

/* Passes on whether an allocation for the section has worked, and remembers if not. */
static inline bool section_got_memory(struct section *section, bool has_worked)
{
    section->lacked_memory |= !has_worked;
    return has_worked;
}

/* Exactly these bytes, or a failed cursor. */
struct cursor section_read(struct section *section, uint64_t offset, uint64_t size);
/* The same, but it stops at the section's end. */
struct cursor section_read_up_to(struct section *section, uint64_t offset, uint64_t size);
struct cursor section_read_all(struct section *section);

/* Up to size bytes, which may be put in buffer: for a few bytes whose neighbours will not be needed. */
struct cursor section_peek(struct section *section, uint64_t offset, void *buffer, size_t size);

/* The NUL-ended string at offset, or NULL. */
const char *section_string(struct section *section, uint64_t offset);

/* Reads a DWARF table or record that starts with its length, and returns what follows that. */
struct cursor section_read_table(struct section *section, uint64_t offset);
/* Steps over such a table in bytes that have been read, and sets *offset_bytes to 4 or 8. */
struct cursor section_next_table(struct cursor *tables, size_t *offset_bytes);

/* From now on the contents are kept at place, which is zeros, with a byte to spare. Bytes that were handed
 * out before are void. */
void section_move(struct section *section, uint8_t *place);

void section_release(struct section *section);
