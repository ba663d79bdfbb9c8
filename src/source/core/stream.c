#include "source/core/stream.h"

#include "base/units.h"
#include "source/core/decoder.h"
#include "source/core/progress.h"
#include "source/core/store.h"

#define NO_CHUNK UINT64_MAX
/* From this many passes on, a file is kept whole. */
#define PASSES_BEFORE_KEEPING_ALL 4
/* If it cannot be kept, misses could go on without end. */
#define MOST_PASSES 16
/* The next miss is often close by. What lies after it needs no new pass, so keep what lies before. */
#define CHUNKS_BEFORE_A_MISS 16
/* Section headers follow the last segment, and a checksum follows them. */
#define MOST_TRAILING_BYTES (256 * MIB)

struct stream {
    int fd;
    off_t file_start; /* -1 for a pipe */
    const char *name;
    struct snapshot *snapshot;
    struct progress progress;

    struct decoder *decoder; /* NULL between passes */
    unsigned pass_count;
    uint64_t next_chunk;
    uint64_t size;           /* UNKNOWN_AMOUNT until a pass has ended */
    uint64_t expected_bytes; /* 0 until the caller tells */
    /* How the first pass to reach the end ended. */
    enum decoder_state end_state;
    int error_number;
    const char *format;

    range_vector wanted;
    size_t next_wanted;
    bool keeps_all;
    uint64_t whole_chunks; /* each chunk before this one is in the store, or else all zeros */
    struct store store;

    uint64_t chunk_index; /* of the one at hand */
    uint8_t chunk[CHUNK_BYTES];
};

struct stream *stream_new(int fd, const char *name, struct snapshot *snapshot,
                          const struct messenger *messenger)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    stream->fd = fd;
    stream->file_start = lseek(fd, 0, SEEK_CUR);
    stream->name = name;
    stream->snapshot = snapshot;
    stream->progress.messenger = messenger;
    stream->size = UNKNOWN_AMOUNT;
    stream->keeps_all = stream->file_start < 0;
    stream->store.spill_fd = -1;
    stream->chunk_index = NO_CHUNK;
    return stream;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    decoder_free(stream->decoder);
    store_free(&stream->store);
    vector_free(&stream->wanted);
    free(stream);
}

static void end_pass(struct stream *stream)
{
    decoder_free(TAKE(stream->decoder));
}

static bool start_pass(struct stream *stream)
{
    if (stream->pass_count && (stream->file_start < 0 || stream->pass_count == MOST_PASSES ||
                               lseek(stream->fd, stream->file_start, SEEK_SET) < 0))
        return false;
    end_pass(stream);
    stream->keeps_all |= ++stream->pass_count == PASSES_BEFORE_KEEPING_ALL;
    stream->next_chunk = stream->next_wanted = 0;
    stream->decoder = decoder_new(stream->fd);
    return stream->decoder;
}

static bool is_wanted(struct stream *stream, uint64_t index)
{
    const range_vector *wanted = &stream->wanted;
    while (stream->next_wanted < wanted->count &&
           wanted->items[stream->next_wanted].end <= index * CHUNK_BYTES)
        stream->next_wanted++;
    return stream->next_wanted < wanted->count &&
           wanted->items[stream->next_wanted].start / CHUNK_BYTES <= index;
}

static void keep_chunk(struct stream *stream, bool is_asked_for)
{
    const uint64_t index = stream->chunk_index;
    const bool wanted = is_asked_for || is_wanted(stream, index);
    if (!wanted && !stream->keeps_all)
        return;
    const bool is_kept = store_has(&stream->store, index) ||
                         (stream->keeps_all && range_is_zero(stream->chunk, CHUNK_BYTES)) ||
                         store_put(&stream->store, index, stream->chunk, wanted);
    stream->keeps_all &= is_kept;
    if (stream->keeps_all)
        stream->whole_chunks = MAX(stream->whole_chunks, index + 1);
}

/* Decodes the next chunk, which becomes the one at hand. The pass ends with the input. */
static void advance(struct stream *stream, bool is_asked_for)
{
    struct decoder *decoder = stream->decoder;
    const size_t got = decoder_read(decoder, stream->chunk, CHUNK_BYTES);
    memset(stream->chunk + got, 0, CHUNK_BYTES - got);
    stream->chunk_index = stream->next_chunk++;
    if (decoder->state != DECODER_READING) {
        const uint64_t size = stream->chunk_index * CHUNK_BYTES + got;
        if (size < stream->size) {
            stream->size = size;
            stream->end_state = decoder->state;
            stream->error_number = decoder->error_number;
            stream->format = decoder->codec ? decoder->codec->name : "";
        }
        end_pass(stream);
    }
    keep_chunk(stream, is_asked_for);
    if (stream->next_chunk % 16 == 0)
        progress_show(&stream->progress, stream->pass_count > 1 ? "rereading" : "reading", stream->name,
                      stream->next_chunk * CHUNK_BYTES, stream->expected_bytes);
}

static void note_loss(struct stream *stream)
{
    char buffer[128];
    const int cause = stream->store.spill_error ? stream->store.spill_error : ENOMEM;
    snapshot_note(stream->snapshot,
                  "Some memory in %s was needed after it had gone by, and no copy could be kept in %s (%s, "
                  "after %s). Set TMPDIR to a folder with more room, or give the core as a plain file.",
                  stream->name, store_folder(), strerror_r(cause, buffer, sizeof buffer),
                  units_bytes(stream->store.spill_bytes).text);
    stream->snapshot->is_partial = true;
}

static bool fetch(struct stream *stream, uint64_t index, bool is_bulk)
{
    if (index == stream->chunk_index)
        return true;
    if (store_has(&stream->store, index)) {
        stream->chunk_index = store_get(&stream->store, index, stream->chunk) ? index : NO_CHUNK;
        return stream->chunk_index == index;
    }
    if (index < stream->whole_chunks) {
        memset(stream->chunk, 0, CHUNK_BYTES);
        stream->chunk_index = index;
        return true;
    }
    if ((!stream->decoder || index < stream->next_chunk) && !start_pass(stream)) {
        note_loss(stream);
        return false;
    }
    while (stream->decoder && stream->next_chunk <= index)
        advance(stream, !is_bulk && index - stream->next_chunk <=
                                        (stream->pass_count > 1 ? CHUNKS_BEFORE_A_MISS : 0));
    progress_end(&stream->progress);
    return index == stream->chunk_index;
}

size_t stream_read(struct stream *stream, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size && offset + done < stream->size &&
           fetch(stream, (offset + done) / CHUNK_BYTES, size >= STREAM_BULK_BYTES) &&
           offset + done < stream->size) {
        const size_t skip = (offset + done) % CHUNK_BYTES;
        const size_t part = MIN(MIN(size - done, CHUNK_BYTES - skip), stream->size - offset - done);
        memcpy((uint8_t *)buffer + done, stream->chunk + skip, part);
        done += part;
    }
    return done;
}

/* gcore puts the notes last, so what they point to has gone by when it becomes known. */
static bool has_passed_wanted(const struct stream *stream)
{
    VECTOR_FOR_EACH (range, &stream->wanted)
        for (uint64_t index = MAX(range->start / CHUNK_BYTES, stream->whole_chunks);
             index < stream->next_chunk && index * CHUNK_BYTES < range->end; index++)
            if (!store_has(&stream->store, index))
                return true;
    return false;
}

uint64_t stream_read_through(struct stream *stream, range_vector *wanted, uint64_t expected_bytes)
{
    range_normalize(wanted);
    stream->wanted = TAKE_AND_SET(*wanted, (range_vector){0});
    stream->expected_bytes = expected_bytes;
    if (has_passed_wanted(stream))
        start_pass(stream);
    while (stream->decoder && stream->next_chunk * CHUNK_BYTES < expected_bytes + MOST_TRAILING_BYTES) {
        stream->keeps_all &= stream->next_chunk * CHUNK_BYTES < expected_bytes;
        advance(stream, false);
    }
    end_pass(stream);
    progress_end(&stream->progress);
    stream->size = MIN(stream->size, stream->next_chunk * CHUNK_BYTES);
    return stream->size;
}

struct snapstack_error *stream_fault(const struct stream *stream)
{
    switch (stream->end_state) {
    case DECODER_CUT:
        return error_new(SNAPSTACK_ERR_FORMAT,
                         "%s is truncated: its %s data breaks off after %s; get a whole copy", stream->name,
                         stream->format, units_bytes(stream->size).text);
    case DECODER_DAMAGED:
        return error_new(
            SNAPSTACK_ERR_FORMAT,
            "%s is damaged: its %s data fails a check after %s, and what came before may be wrong "
            "too; get a new copy",
            stream->name, stream->format, units_bytes(stream->size).text);
    case DECODER_WINDOW_TOO_LARGE:
        return error_new(SNAPSTACK_ERR_LIMIT,
                         "%s needs a decompression window above the limit of %s: unpack it with %s first",
                         stream->name, units_bytes(CODEC_MAX_WINDOW_BYTES).text, stream->format);
    case DECODER_FAILED:
        return error_errno(stream->error_number, "cannot read %s", stream->name);
    default:
        return NULL;
    }
}
