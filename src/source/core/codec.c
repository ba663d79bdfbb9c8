#include "source/core/codec.h"

#include <lz4frame.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

static void *zstd_start(void)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (context)
        ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, CODEC_WINDOW_LOG);
    return context;
}

static enum codec_status zstd_step(void *state, struct cursor *input, struct codec_output *output)
{
    ZSTD_inBuffer from = {cursor_here(input), cursor_left(input), 0};
    ZSTD_outBuffer to = {output->bytes, output->size, output->position};
    const size_t result = ZSTD_decompressStream(state, &to, &from);
    cursor_take(input, from.pos);
    output->position = to.pos;
    if (!ZSTD_isError(result))
        return result ? CODEC_IN_FRAME : CODEC_BETWEEN_FRAMES;
    return ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge ? CODEC_WINDOW_TOO_LARGE
                                                                                 : CODEC_DAMAGED;
}

static void zstd_finish(void *state)
{
    ZSTD_freeDCtx(state);
}

static void *lz4_start(void)
{
    LZ4F_dctx *context;
    return LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) ? NULL : context;
}

static enum codec_status lz4_step(void *state, struct cursor *input, struct codec_output *output)
{
    size_t read_bytes = cursor_left(input), written_bytes = output->size - output->position;
    const size_t result = LZ4F_decompress(state, output->bytes + output->position, &written_bytes,
                                          cursor_here(input), &read_bytes, NULL);
    if (LZ4F_isError(result))
        return CODEC_DAMAGED;
    cursor_take(input, read_bytes);
    output->position += written_bytes;
    return result ? CODEC_IN_FRAME : CODEC_BETWEEN_FRAMES;
}

static void lz4_finish(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

static bool xz_begin_frame(lzma_stream *stream)
{
    return lzma_stream_decoder(stream, CODEC_MAX_WINDOW_BYTES, 0) == LZMA_OK;
}

static void *xz_start(void)
{
    CLEANUP(freep) lzma_stream *stream = calloc(1, sizeof *stream);
    return stream && xz_begin_frame(stream) ? TAKE(stream) : NULL;
}

static enum codec_status xz_step(void *state, struct cursor *input, struct codec_output *output)
{
    lzma_stream *stream = state;
    stream->next_in = cursor_here(input);
    stream->avail_in = cursor_left(input);
    stream->next_out = output->bytes + output->position;
    stream->avail_out = output->size - output->position;
    const lzma_ret result = lzma_code(stream, LZMA_RUN);
    cursor_take(input, cursor_left(input) - stream->avail_in);
    output->position = output->size - stream->avail_out;
    if (result == LZMA_STREAM_END && xz_begin_frame(stream))
        return CODEC_BETWEEN_FRAMES;
    if (result == LZMA_OK || result == LZMA_BUF_ERROR)
        return CODEC_IN_FRAME;
    return result == LZMA_MEMLIMIT_ERROR ? CODEC_WINDOW_TOO_LARGE : CODEC_DAMAGED;
}

static void xz_finish(void *state)
{
    lzma_end(state);
    free(state);
}

static void *gzip_start(void)
{
    const int gzip_header = 16;
    CLEANUP(freep) z_stream *stream = calloc(1, sizeof *stream);
    return stream && inflateInit2(stream, gzip_header + MAX_WBITS) == Z_OK ? TAKE(stream) : NULL;
}

static enum codec_status gzip_step(void *state, struct cursor *input, struct codec_output *output)
{
    z_stream *stream = state;
    stream->next_in = cursor_here(input);
    stream->avail_in = (uInt)cursor_left(input);
    stream->next_out = output->bytes + output->position;
    stream->avail_out = (uInt)(output->size - output->position);
    const int result = inflate(stream, Z_NO_FLUSH);
    cursor_take(input, cursor_left(input) - stream->avail_in);
    output->position = output->size - stream->avail_out;
    if (result == Z_STREAM_END && inflateReset(stream) == Z_OK)
        return CODEC_BETWEEN_FRAMES;
    return result == Z_OK || result == Z_BUF_ERROR ? CODEC_IN_FRAME : CODEC_DAMAGED;
}

static void gzip_finish(void *state)
{
    inflateEnd(state);
    free(state);
}

static const struct codec codecs[] = {
    {"zstd", ZSTD_MAGICNUMBER, UINT32_MAX, zstd_start, zstd_step, zstd_finish},
    /* pzstd begins with a frame that is to be skipped. */
    {"zstd", ZSTD_MAGIC_SKIPPABLE_START, ZSTD_MAGIC_SKIPPABLE_MASK, zstd_start, zstd_step, zstd_finish},
    {"lz4", 0x184d2204, UINT32_MAX, lz4_start, lz4_step, lz4_finish},
    {"xz", 0x587a37fd, UINT32_MAX, xz_start, xz_step, xz_finish},
    {"gzip", 0x8b1f, UINT16_MAX, gzip_start, gzip_step, gzip_finish},
};

const struct codec *codec_find(struct cursor start)
{
    const uint32_t magic = cursor_u32(&start);
    for (size_t i = 0; i < ARRAY_COUNT(codecs); i++)
        if ((magic & codecs[i].magic_mask) == codecs[i].magic)
            return &codecs[i];
    return NULL;
}
