#include "source/core/decoder.h"

#include <poll.h>

#define MOST_PADDING_BYTES MIB

/* 0 at the end, and after a failure, which sets the state. */
static size_t read_some(struct decoder *decoder, void *buffer, size_t size)
{
    for (;;) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(decoder->fd, buffer, size));
        if (got >= 0)
            return (size_t)got;
        if (errno != EAGAIN) {
            decoder->state = DECODER_FAILED;
            decoder->error_number = errno;
            return 0;
        }
        /* Whoever shares our standard input may have made it non-blocking. */
        poll(&(struct pollfd){.fd = decoder->fd, .events = POLLIN}, 1, -1);
    }
}

/* Has at least this many bytes pending, unless the input ends first. */
static void fill(struct decoder *decoder, size_t least_bytes)
{
    size_t size = cursor_left(&decoder->pending);
    if (size >= least_bytes)
        return;
    memmove(decoder->buffer, cursor_here(&decoder->pending), size);
    for (size_t got = 1; got && size < least_bytes; size += got)
        got = read_some(decoder, decoder->buffer + size, sizeof decoder->buffer - size);
    decoder->pending = cursor_over(decoder->buffer, size);
}

struct decoder *decoder_new(int fd)
{
    CLEANUP(freep) struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->fd = fd;
    decoder->pending = cursor_over(decoder->buffer, 0);
    fill(decoder, CODEC_MAGIC_BYTES);
    decoder->codec = codec_find(decoder->pending);
    if (decoder->codec && !(decoder->codec_state = decoder->codec->start()))
        return NULL;
    return TAKE(decoder);
}

void decoder_free(struct decoder *decoder)
{
    if (decoder && decoder->codec)
        decoder->codec->finish(decoder->codec_state);
    free(decoder);
}

static void copy_some(struct decoder *decoder, struct codec_output *output)
{
    const size_t room = output->size - output->position;
    size_t size = MIN(room, cursor_left(&decoder->pending));
    if (size)
        memcpy(output->bytes + output->position, cursor_take(&decoder->pending, size), size);
    else
        size = read_some(decoder, output->bytes + output->position, room);
    output->position += size;
    if (!size && decoder->state == DECODER_READING)
        decoder->state = DECODER_ENDED;
}

/* xz allows zeros between frames, and tools that write whole blocks add them. */
static void skip_padding(struct decoder *decoder)
{
    for (size_t count = 0; count < MOST_PADDING_BYTES; count++) {
        fill(decoder, CODEC_MAGIC_BYTES);
        if (!cursor_left(&decoder->pending) || *cursor_here(&decoder->pending))
            return;
        cursor_u8(&decoder->pending);
    }
}

static void decode_some(struct decoder *decoder, struct codec_output *output)
{
    if (decoder->is_between_frames)
        skip_padding(decoder);
    else
        fill(decoder, 1);
    if (decoder->state != DECODER_READING)
        return;
    /* Whatever follows the last frame casts no doubt on it. */
    if (decoder->is_between_frames && !codec_find(decoder->pending)) {
        decoder->state = DECODER_ENDED;
        return;
    }
    const size_t offered_bytes = cursor_left(&decoder->pending), position = output->position;
    const enum codec_status status = decoder->codec->step(decoder->codec_state, &decoder->pending, output);
    const bool is_stuck = output->position == position && cursor_left(&decoder->pending) == offered_bytes;
    decoder->is_between_frames = status == CODEC_BETWEEN_FRAMES;
    if (status == CODEC_WINDOW_TOO_LARGE)
        decoder->state = DECODER_WINDOW_TOO_LARGE;
    else if (status == CODEC_DAMAGED || (is_stuck && offered_bytes))
        decoder->state = DECODER_DAMAGED;
    else if (is_stuck && !decoder->is_between_frames)
        decoder->state = DECODER_CUT;
}

size_t decoder_read(struct decoder *decoder, void *buffer, size_t size)
{
    struct codec_output output = {.bytes = buffer, .size = size};
    while (decoder->state == DECODER_READING && output.position < size)
        (decoder->codec ? decode_some : copy_some)(decoder, &output);
    return output.position;
}
