/* A file of names that a runtime appends to. Only the address ranges are kept in memory, since such files
 * reach gigabytes; a name is read when it is asked for. */
#pragma once

#include "base/file.h"
#include "runtime/jit.h"
#include "runtime/range_map.h"

/* The most of a line or record, less its code, that is looked at. */
#define JIT_MOST_NAME_BYTES (64 * KIB)

/* What has been read of the file. All but the descriptor is zeroed when the runtime starts it anew. */
struct jit_file {
    int fd;
    uint64_t size_bytes;
    uint64_t done_bytes;     /* up to the end of the last whole line or record */
    struct range_map ranges; /* to where in the file, or which of the codes */
    uint64_t latest_addr;    /* of the code that was added last; 0 if there is none */
    const char *fault;       /* what is wrong with the file, as a phrase that follows its name; or NULL */

    byte_vector window;
    uint64_t window_offset;

    /* For jitdump files. */
    VECTOR(struct jit_code) codes;
    uint64_t pending_lines_offset; /* of the lines of the next code */
    bool is_of_v8;
};

struct jit_code {
    uint64_t start;
    uint64_t size;
    uint64_t load_offset;
    uint64_t lines_offset; /* 0 if it has no lines */
};

struct jit_format {
    /* Takes in the file from done_bytes to size_bytes. False when there is no room for its entries. */
    bool (*read_more)(struct jit_file *file);
    /* Strings go in the arena. */
    bool (*find)(struct jit_file *file, uint64_t addr, struct arena *arena, struct jit_symbol *ret);
};

extern const struct jit_format perf_map_format, jitdump_format;

/* The bytes from offset on: at least wanted_bytes, unless the file ends. A read asks for ahead_bytes more.
 * The cursor is good until the next call. */
struct cursor jit_file_view(struct jit_file *file, uint64_t offset, size_t wanted_bytes, size_t ahead_bytes);

/* Forgets all that was read. */
void jit_file_reset(struct jit_file *file);
