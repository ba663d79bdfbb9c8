#include "source/core/store.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "source/core/range.h"

#define WANTED_MEMORY_BYTES (32 * MIB)
#define OTHER_MEMORY_BYTES (8 * MIB)
/* A chunk counts as this much of the spill at least, which bounds the table too. */
#define LEAST_CHARGE_BYTES (4 * KIB)
#define ENTRY_BYTES 128
/* Most of a chunk with a stack in it is zeros, which take LZ4 far longer to pass than us to leave out. */
#define PIECE_COUNT 64
#define PIECE_BYTES (CHUNK_BYTES / PIECE_COUNT)

struct stored_chunk {
    const char *bytes; /* NULL if they are in the spill file */
    uint64_t spill_offset;
    uint64_t pieces; /* a bit for each that is not all zeros */
    int size;
};

const char *store_folder(void)
{
    /* /tmp is often memory. */
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static bool open_spill(struct store *store)
{
    struct statvfs space;
    struct rlimit file_size;
    store->spill_fd = open(store_folder(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (store->spill_fd < 0 || fstatvfs(store->spill_fd, &space) != 0 ||
        getrlimit(RLIMIT_FSIZE, &file_size) != 0)
        return false;
    /* Writing past RLIMIT_FSIZE would raise SIGXFSZ. */
    store->spill_limit_bytes =
        MIN(MIN(STORE_MAX_SPILL_BYTES, file_size.rlim_cur), space.f_bavail / 2 * space.f_frsize);
    return true;
}

static bool spill(struct store *store, struct stored_chunk *chunk)
{
    if (store->spill_fd < 0 && !open_spill(store))
        return false;
    if (store->spill_bytes + chunk->size > store->spill_limit_bytes ||
        table_count(&store->chunks) > STORE_MAX_SPILL_BYTES / LEAST_CHARGE_BYTES) {
        errno = EFBIG;
        return false;
    }
    chunk->spill_offset = store->spill_bytes;
    store->spill_bytes += chunk->size;
    return file_write_all(store->spill_fd, store->packed, chunk->size);
}

static struct stored_chunk pack(struct store *store, const uint8_t chunk[CHUNK_BYTES])
{
    struct stored_chunk stored = {0};
    int size = 0;
    for (size_t i = 0; i < PIECE_COUNT; i++) {
        if (range_is_zero(chunk + i * PIECE_BYTES, PIECE_BYTES))
            continue;
        stored.pieces |= UINT64_C(1) << i;
        memcpy(store->pieces + size, chunk + i * PIECE_BYTES, PIECE_BYTES);
        size += PIECE_BYTES;
    }
    stored.size = LZ4_compress_default(store->pieces, store->packed, size, sizeof store->packed);
    return stored;
}

static bool unpack(struct store *store, const struct stored_chunk *stored, uint8_t chunk[CHUNK_BYTES])
{
    if (LZ4_decompress_safe(stored->bytes ? stored->bytes : store->packed, store->pieces, stored->size,
                            CHUNK_BYTES) < 0)
        return false;
    memset(chunk, 0, CHUNK_BYTES);
    const char *piece = store->pieces;
    for (uint64_t left = stored->pieces; left; left &= left - 1, piece += PIECE_BYTES)
        memcpy(chunk + __builtin_ctzll(left) * PIECE_BYTES, piece, PIECE_BYTES);
    return true;
}

bool store_put(struct store *store, uint64_t index, const uint8_t chunk[CHUNK_BYTES], bool is_wanted)
{
    const bool fits_in_memory = store->memory_bytes < (is_wanted ? WANTED_MEMORY_BYTES : OTHER_MEMORY_BYTES);
    if (!fits_in_memory && store->spill_error)
        return false;
    struct stored_chunk stored = pack(store, chunk);
    if (fits_in_memory) {
        stored.bytes = arena_copy(&store->chunks.arena, store->packed, stored.size);
        store->memory_bytes += ENTRY_BYTES + stored.size;
        if (!stored.bytes)
            return false;
    } else if (!spill(store, &stored)) {
        store->spill_error = errno;
        return false;
    }
    struct stored_chunk *entry = table_intern(&store->chunks, &index, sizeof index, sizeof *entry, NULL);
    if (entry)
        *entry = stored;
    return entry;
}

bool store_has(const struct store *store, uint64_t index)
{
    return table_find(&store->chunks, &index, sizeof index);
}

bool store_get(struct store *store, uint64_t index, uint8_t chunk[CHUNK_BYTES])
{
    const struct stored_chunk *stored = table_find(&store->chunks, &index, sizeof index);
    if (!stored || (!stored->bytes && file_read_at(store->spill_fd, store->packed, stored->size,
                                                   stored->spill_offset) != (size_t)stored->size))
        return false;
    return unpack(store, stored, chunk);
}

void store_free(struct store *store)
{
    table_free(&store->chunks);
    closep(&store->spill_fd);
}
