#include "source/core/decoder.h"

#include <poll.h>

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

struct decoder *decoder_new(int fd)
{
    CLEANUP(freep) struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->fd = fd;
    size_t size = 0;
    for (size_t got = 1; got && size < CODEC_MAGIC_BYTES; size += got)
        got = read_some(decoder, decoder->buffer + size, sizeof decoder->buffer - size);
    decoder->pending = cursor_over(decoder->buffer, size);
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

static void decode_some(struct decoder *decoder, struct codec_output *output)
{
    if (!cursor_left(&decoder->pending))
        decoder->pending =
            cursor_over(decoder->buffer, read_some(decoder, decoder->buffer, sizeof decoder->buffer));
    if (decoder->state != DECODER_READING)
        return;
    const size_t offered_bytes = cursor_left(&decoder->pending), position = output->position;
    const enum codec_status status = decoder->codec->step(decoder->codec_state, &decoder->pending, output);
    const bool has_output = output->position > position;
    const bool has_moved = has_output || cursor_left(&decoder->pending) < offered_bytes;
    if (status == CODEC_WINDOW_TOO_LARGE)
        decoder->state = DECODER_WINDOW_TOO_LARGE;
    else if (status != CODEC_DAMAGED && has_moved)
        decoder->is_between_frames =
            status == CODEC_BETWEEN_FRAMES || (decoder->is_between_frames && !has_output);
    /* What follows the last frame and gives nothing, such as padding, casts no doubt on what came before. */
    else if ((decoder->is_between_frames || status == CODEC_BETWEEN_FRAMES) && !has_output)
        decoder->state = DECODER_ENDED;
    else
        decoder->state = offered_bytes ? DECODER_DAMAGED : DECODER_CUT;
}

size_t decoder_read(struct decoder *decoder, void *buffer, size_t size)
{
    struct codec_output output = {.bytes = buffer, .size = size};
    while (decoder->state == DECODER_READING && output.position < size)
        (decoder->codec ? decode_some : copy_some)(decoder, &output);
    return output.position;
}
