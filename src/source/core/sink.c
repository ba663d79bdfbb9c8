#include "source/core/sink.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"

#define BUFFER_BYTES (256 * KIB)
#define COMPRESSION_LEVEL 3

struct sink {
    const char *name; /* for messages */
    int fd;
    char path[PATH_MAX];           /* the name to give it; "" for a pipe or device */
    char temporary_path[PATH_MAX]; /* the name that it has; "" for none */
    ZSTD_CCtx *compressor;
    uint64_t position;
    uint64_t most_bytes; /* writing past RLIMIT_FSIZE would raise SIGXFSZ */
    uint64_t stored_bytes;
    size_t buffered_bytes;
    uint8_t buffer[BUFFER_BYTES];
};

static struct snapstack_error *failure(const struct sink *sink)
{
    return error_errno(errno, "cannot save to %s", sink->name);
}

static bool format_path(char path[PATH_MAX], const char *folder, const char *name)
{
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s%s", folder, name) < PATH_MAX;
}

/* A name beside the final one that nothing else has. */
static bool make_temporary_path(const struct sink *sink, char path[PATH_MAX])
{
    char folder[PATH_MAX], name[64];
    snprintf(name, sizeof name, "/.snapstack-%d-%" PRIx64, gettid(), clock_now_ns());
    return format_path(path, dirname(strcpy(folder, sink->path)), name); /* NOLINT: same size */
}

/* A file with no name vanishes if we are killed. Where the file system has none such, as NFS, a hidden one
 * may stay behind. */
static bool create_file(struct sink *sink)
{
    char path[PATH_MAX];
    if (!make_temporary_path(sink, path))
        return false;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    sink->fd = open(path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    *slash = '/';
    if (sink->fd >= 0 || errno != EOPNOTSUPP)
        return sink->fd >= 0;
    sink->fd = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    return sink->fd >= 0 && format_path(sink->temporary_path, path, "");
}

static bool open_destination(struct sink *sink, const char *path)
{
    /* The kernel follows any symlink, so that its protection of shared folders applies. */
    CLEANUP(closep) const int path_fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (path_fd < 0)
        return errno == ENOENT && *path && format_path(sink->path, "", path) && create_file(sink);
    if (fstat(path_fd, &status) != 0)
        return false;
    if (S_ISBLK(status.st_mode)) {
        errno = ENOTSUP;
        return false;
    }
    /* A pipe, a device such as /dev/null, or a file with no name to take over, is written to as it is. */
    if (!S_ISREG(status.st_mode) || !status.st_nlink)
        return (sink->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY)) >= 0;
    char link[64];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", path_fd);
    return readlink(link, sink->path, sizeof sink->path - 1) > 0 && create_file(sink);
}

static bool start_compressor(struct sink *sink)
{
    sink->compressor = ZSTD_createCCtx();
    return sink->compressor &&
           !ZSTD_isError(
               ZSTD_CCtx_setParameter(sink->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL)) &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(sink->compressor, ZSTD_c_checksumFlag, 1));
}

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, ending) == 0;
}

struct snapstack_error *sink_open(const char *path, struct sink **ret)
{
    if (has_ending(path, ".gz") || has_ending(path, ".xz") || has_ending(path, ".lz4") ||
        has_ending(path, ".bz2"))
        return error_new(
            SNAPSTACK_ERR_USAGE,
            "cannot save to %s: only zstd is written, so end the name in .zst, or pipe --save - to "
            "another compressor",
            path);
    CLEANUP(sink_freep) struct sink *sink = calloc(1, sizeof *sink);
    if (!sink)
        return error_no_memory();
    const bool is_stdout = strcmp(path, "-") == 0;
    sink->name = is_stdout ? "standard output" : path;
    sink->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (is_stdout ? sink->fd < 0 : !open_destination(sink, path))
        return failure(sink);
    if (isatty(sink->fd))
        return error_new(SNAPSTACK_ERR_USAGE, "%s is a terminal: save to a file or a pipe", sink->name);
    /* A shell has just made this file for us, with the mode that it gives any other. */
    struct stat status;
    if (is_stdout && fstat(sink->fd, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
        fchmod(sink->fd, 0600);
    struct rlimit file_size;
    sink->most_bytes =
        *sink->path && getrlimit(RLIMIT_FSIZE, &file_size) == 0 ? file_size.rlim_cur : UINT64_MAX;
    if (has_ending(path, ".zst") && !start_compressor(sink))
        return error_no_memory();
    *ret = TAKE(sink);
    return NULL;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    if (*sink->temporary_path)
        unlink(sink->temporary_path);
    closep(&sink->fd);
    ZSTD_freeCCtx(sink->compressor);
    free(sink);
}

static bool advance(struct sink *sink, uint64_t size)
{
    errno = EFBIG;
    sink->position += size;
    return sink->position <= sink->most_bytes;
}

static struct snapstack_error *store(struct sink *sink, const void *bytes, size_t size)
{
    sink->stored_bytes += size;
    return advance(sink, size) && file_write_all(sink->fd, bytes, size) ? NULL : failure(sink);
}

static struct snapstack_error *flush(struct sink *sink)
{
    return store(sink, sink->buffer, TAKE_AND_SET(sink->buffered_bytes, 0));
}

static struct snapstack_error *compress(struct sink *sink, const void *bytes, size_t size,
                                        ZSTD_EndDirective directive)
{
    ZSTD_inBuffer from = {bytes, size, 0};
    for (size_t pending = 1; from.pos < size || (directive == ZSTD_e_end && pending);) {
        if (sink->buffered_bytes == BUFFER_BYTES)
            TRY(flush(sink));
        ZSTD_outBuffer to = {sink->buffer, BUFFER_BYTES, sink->buffered_bytes};
        pending = ZSTD_compressStream2(sink->compressor, &to, &from, directive);
        sink->buffered_bytes = to.pos;
        if (ZSTD_isError(pending))
            return error_new(SNAPSTACK_ERR_SYSTEM, "cannot compress %s: %s", sink->name,
                             ZSTD_getErrorName(pending));
    }
    return NULL;
}

struct snapstack_error *sink_write(struct sink *sink, const void *bytes, size_t size)
{
    if (sink->compressor)
        return compress(sink, bytes, size, ZSTD_e_continue);
    if (size > BUFFER_BYTES - sink->buffered_bytes)
        TRY(flush(sink));
    if (size >= BUFFER_BYTES)
        return store(sink, bytes, size);
    memcpy(sink->buffer + sink->buffered_bytes, bytes, size);
    sink->buffered_bytes += size;
    return NULL;
}

struct snapstack_error *sink_write_zeros(struct sink *sink, uint64_t size)
{
    static const uint8_t zeros[4 * KIB];
    if (*sink->path && !sink->compressor && size >= sizeof zeros) {
        TRY(flush(sink));
        return advance(sink, size) && lseek(sink->fd, (off_t)size, SEEK_CUR) >= 0 ? NULL : failure(sink);
    }
    for (uint64_t done = 0; done < size; done += sizeof zeros)
        TRY(sink_write(sink, zeros, MIN(size - done, sizeof zeros)));
    return NULL;
}

/* A link cannot take the place of an older file, so the way goes through a temporary name. */
static bool give_name(struct sink *sink)
{
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", sink->fd);
    if (!*sink->temporary_path &&
        (!make_temporary_path(sink, path) || linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0 ||
         !format_path(sink->temporary_path, path, "")))
        return false;
    if (rename(sink->temporary_path, sink->path) != 0)
        return false;
    *sink->temporary_path = '\0';
    return true;
}

struct snapstack_error *sink_commit(struct sink *sink, uint64_t *stored_bytes)
{
    if (sink->compressor)
        TRY(compress(sink, NULL, 0, ZSTD_e_end));
    TRY(flush(sink));
    /* The file may end in a hole, and a full disk may show only when the data reach it. */
    if (*sink->path &&
        (ftruncate(sink->fd, (off_t)sink->position) != 0 || fdatasync(sink->fd) != 0 || !give_name(sink)))
        return failure(sink);
    *stored_bytes = sink->stored_bytes;
    return NULL;
}
