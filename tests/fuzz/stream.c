/* Reads the input as a compressed stream, in order and out of order, and compares the two. */
#include "source/core/stream.h"

#include <sys/mman.h>

#include "base/file.h"
#include "source/core/decoder.h"
#include "source/core/store.h"

#define MOST_BYTES MIB

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t whole[MOST_BYTES];
    CLEANUP(closep) const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    if (pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    struct decoder *decoder = decoder_new(fd);
    /* By chunks, as the stream does: zstd checks a frame's window only if it cannot decode it at once. */
    size_t whole_bytes = 0;
    while (decoder->state == DECODER_READING && whole_bytes < sizeof whole)
        whole_bytes += decoder_read(decoder, whole + whole_bytes, CHUNK_BYTES);
    const bool is_sound = decoder->state == DECODER_ENDED || decoder->state == DECODER_CUT;
    decoder_free(decoder);

    lseek(fd, 0, SEEK_SET);
    CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_CORE);
    struct stream *stream = stream_new(fd, "input", snapshot, &(struct messenger){0});
    for (uint64_t offset = whole_bytes, step = 1 + whole_bytes / 7; offset; offset -= MIN(offset, step)) {
        uint8_t part[100];
        const size_t got = stream_read(stream, offset - 1, part, sizeof part);
        if (is_sound &&
            (got != MIN(sizeof part, whole_bytes - offset + 1) || memcmp(part, whole + offset - 1, got)))
            abort();
    }
    snapstack_error_free(stream_fault(stream));
    stream_free(stream);
    return 0;
}
