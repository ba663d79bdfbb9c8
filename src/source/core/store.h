/* Chunks of a stream that may be needed again, compressed: in memory, and past a budget in the spill file,
 * which has no name and which only its owner can read. */
#pragma once

#include <lz4.h>

#include "base/number.h"
#include "base/table.h"

#define CHUNK_BYTES (64 * KIB)

/* Limit on the spill file, which also leaves half of the free space alone. */
#define STORE_MAX_SPILL_BYTES (8 * GIB)

struct store {
    struct table chunks; /* by index; its arena holds those that are in memory */
    uint64_t memory_bytes;
    int spill_fd; /* start it at -1, and the rest at zero */
    uint64_t spill_bytes;
    uint64_t spill_limit_bytes;
    int spill_error; /* the errno that ended the spilling, or 0 */
    char pieces[CHUNK_BYTES];
    char packed[LZ4_COMPRESSBOUND(CHUNK_BYTES)];
};

/* Most of the memory is kept for chunks that are wanted. False if there is no room. */
bool store_put(struct store *store, uint64_t index, const uint8_t chunk[CHUNK_BYTES], bool is_wanted);
bool store_has(const struct store *store, uint64_t index);
bool store_get(struct store *store, uint64_t index, uint8_t chunk[CHUNK_BYTES]);
void store_free(struct store *store);

/* Where the spill file goes. */
const char *store_folder(void);
