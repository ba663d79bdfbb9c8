#include "module/section.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/number.h"
#include "module/bulk.h"

#define MOST_STRING_BYTES MIB
#define MOST_BYTES_AT_ONCE GIB /* a sparse file can claim any size */

/* A stored block, the longest piece that libdeflate writes whole or not at all, and room for its overruns. */
#define DEFLATE_SLACK_BYTES (66 * KIB)

static bool load_chunks(struct section *section, uint64_t offset, uint64_t size)
{
    if (section->is_whole || size > MOST_BYTES_AT_ONCE)
        return section->is_whole;
    if (!section->has_chunk)
        section->has_chunk = calloc(section->size / SECTION_CHUNK_BYTES + 1, sizeof(bool));
    if (!section_got_memory(section, section->has_chunk))
        return false;
    const uint64_t end = align_up(offset + size, SECTION_CHUNK_BYTES) / SECTION_CHUNK_BYTES;
    for (uint64_t first = offset / SECTION_CHUNK_BYTES; first < end; first++) {
        if (section->has_chunk[first])
            continue;
        uint64_t after = first + 1;
        while (after < end && !section->has_chunk[after])
            after++;
        const uint64_t from = first * SECTION_CHUNK_BYTES;
        const uint64_t wanted = MIN(after * SECTION_CHUNK_BYTES, section->size) - from;
        bulk_expect(section->bytes + from, wanted);
        if (blob_read(section->blob, section->bytes + from, wanted, section->offset + from) != wanted)
            return false;
        memset(section->has_chunk + first, true, after - first);
    }
    section->is_whole = size == section->size;
    return true;
}

/* libdeflate cannot pause, but it stops when the output is full, and by then has written all that came
 * before: later matches copy from there. */
static bool inflate_zlib(struct section *section, struct cursor stored, uint64_t wanted)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!section_got_memory(section, decompressor))
        return false;
    const uint64_t room = MIN(wanted + DEFLATE_SLACK_BYTES, section->size);
    const enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, stored.bytes, stored.size, section->bytes, room, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == (room < section->size ? LIBDEFLATE_INSUFFICIENT_SPACE : LIBDEFLATE_SUCCESS);
}

static bool inflate_zstd(struct section *section, struct cursor stored, uint64_t wanted)
{
    if (wanted == section->size)
        return ZSTD_decompress(section->bytes, wanted, stored.bytes, stored.size) == wanted;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_inBuffer input = {.src = stored.bytes, .size = stored.size};
    ZSTD_outBuffer output = {.dst = section->bytes, .size = wanted};
    while (section_got_memory(section, context) && output.pos < wanted && input.pos < input.size)
        if (ZSTD_isError(ZSTD_decompressStream(context, &output, &input)))
            break;
    ZSTD_freeDCtx(context);
    return output.pos == wanted;
}

static bool inflate_stored(struct section *section, uint64_t wanted)
{
    const uint64_t stored_size = section->stored_size;
    CLEANUP(freep) uint8_t *buffer = bulk_alloc(stored_size);
    const size_t got = section_got_memory(section, buffer)
                           ? blob_read(section->blob, buffer, stored_size, section->offset)
                           : 0;
    return got == stored_size && (section->encoding == SECTION_ZLIB ? inflate_zlib : inflate_zstd)(
                                     section, cursor_over(buffer, got), wanted);
}

/* Each attempt starts from the beginning, so a second one takes all. */
static bool inflate_up_to(struct section *section, uint64_t end)
{
    if (end <= section->inflated_size)
        return true;
    if (!section_is_compressed(section))
        return false;
    const bool is_again = section->inflated_size > 0;
    const uint64_t wanted = is_again || end + DEFLATE_SLACK_BYTES >= section->size ? section->size : end;
    bulk_expect(section->bytes, wanted);
    if (!inflate_stored(section, wanted)) {
        /* What a failed attempt has written over is no longer to be trusted. */
        section->encoding = SECTION_DAMAGED;
        section->inflated_size = 0;
        return false;
    }
    section->inflated_size = wanted;
    return true;
}

static bool allocate(struct section *section)
{
    /* Large blocks come fresh from the kernel, so the parts that are never read cost nothing. */
    section->bytes = malloc(section->size + 1);
    /* This ends any string, even if a second attempt to inflate the section gives other bytes. */
    if (section->bytes && section_is_compressed(section))
        section->bytes[section->size] = '\0';
    return section_got_memory(section, section->bytes);
}

static bool load(struct section *section, uint64_t offset, uint64_t size)
{
    if (!section || !range_contains(0, section->size, offset, size))
        return false;
    if (!section->bytes && !allocate(section))
        return false;
    return section->encoding == SECTION_PLAIN ? load_chunks(section, offset, size)
                                              : inflate_up_to(section, offset + size);
}

struct cursor section_read(struct section *section, uint64_t offset, uint64_t size)
{
    return load(section, offset, size) ? cursor_over(section->bytes + offset, size) : cursor_failed();
}

struct cursor section_read_up_to(struct section *section, uint64_t offset, uint64_t size)
{
    return section_read(section, offset, MIN(size, section_size(section) - offset));
}

struct cursor section_read_all(struct section *section)
{
    return section_read(section, 0, section_size(section));
}

struct cursor section_peek(struct section *section, uint64_t offset, void *buffer, size_t size)
{
    if (!section || section->encoding != SECTION_PLAIN || offset >= section->size || section->is_whole)
        return section_read_up_to(section, offset, size);
    size = MIN(size, section->size - offset);
    return cursor_over(buffer, blob_read(section->blob, buffer, size, section->offset + offset));
}

const char *section_string(struct section *section, uint64_t offset)
{
    for (uint64_t window = 128; window <= MOST_STRING_BYTES; window *= 2) {
        const struct cursor text = section_read_up_to(section, offset, window);
        if (memchr(text.bytes, '\0', text.size))
            return (const char *)text.bytes;
        if (text.size < window)
            break;
    }
    return NULL;
}

static uint64_t read_length(struct cursor *cursor, size_t *offset_bytes)
{
    const uint32_t length = cursor_u32(cursor);
    *offset_bytes = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? cursor_u64(cursor) : length;
}

struct cursor section_read_table(struct section *section, uint64_t offset)
{
    struct cursor start = section_read_up_to(section, offset, 12);
    size_t offset_bytes;
    const uint64_t length = read_length(&start, &offset_bytes);
    return section_read(section, offset + start.position, length);
}

struct cursor section_next_table(struct cursor *tables, size_t *offset_bytes)
{
    return cursor_slice(tables, read_length(tables, offset_bytes));
}

void section_move(struct section *section, uint8_t *place)
{
    /* A whole copy may have been relocated, or be all that is left of the file. Parts can be read again. */
    const uint64_t kept_bytes = section->is_whole ? section->size : section->inflated_size;
    if (kept_bytes)
        memcpy(place, section->bytes, kept_bytes);
    section_release(section);
    section->bytes = place;
    section->is_moved = true;
}

void section_release(struct section *section)
{
    if (!section->is_moved)
        free(section->bytes);
    section->bytes = NULL;
    free(TAKE(section->has_chunk));
}
