#include "source/core/outfile.h"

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

struct outfile {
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

static struct snapstack_error *failure(const struct outfile *outfile)
{
    return error_errno(errno, "cannot save to %s", outfile->name);
}

static bool format_path(char path[PATH_MAX], const char *folder, const char *name)
{
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s%s", folder, name) < PATH_MAX;
}

/* A name beside the final one that nothing else has. */
static bool make_temporary_path(const struct outfile *outfile, char path[PATH_MAX])
{
    char folder[PATH_MAX], name[64];
    snprintf(name, sizeof name, "/.snapstack-%d-%" PRIx64, gettid(), clock_now_ns());
    return format_path(path, dirname(strcpy(folder, outfile->path)), name); /* NOLINT: same size */
}

/* A file with no name vanishes if we are killed. Where the file system has none such, as NFS, a hidden one
 * may stay behind. */
static bool create_file(struct outfile *outfile)
{
    char path[PATH_MAX];
    if (!make_temporary_path(outfile, path))
        return false;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    outfile->fd = open(path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    *slash = '/';
    if (outfile->fd >= 0 || errno != EOPNOTSUPP)
        return outfile->fd >= 0;
    outfile->fd = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    return outfile->fd >= 0 && format_path(outfile->temporary_path, path, "");
}

static bool open_destination(struct outfile *outfile, const char *path)
{
    /* The kernel follows any symlink, so that its protection of shared folders applies. */
    CLEANUP(closep) const int path_fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (path_fd < 0)
        return errno == ENOENT && *path && format_path(outfile->path, "", path) && create_file(outfile);
    if (fstat(path_fd, &status) != 0)
        return false;
    if (S_ISBLK(status.st_mode)) {
        errno = ENOTSUP;
        return false;
    }
    /* A pipe, a device such as /dev/null, or a file with no name to take over, is written to as it is. */
    if (!S_ISREG(status.st_mode) || !status.st_nlink)
        return (outfile->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY)) >= 0;
    return readlink(file_fd_link(path_fd).path, outfile->path, sizeof outfile->path - 1) > 0 &&
           create_file(outfile);
}

static bool start_compressor(struct outfile *outfile)
{
    outfile->compressor = ZSTD_createCCtx();
    return outfile->compressor &&
           !ZSTD_isError(
               ZSTD_CCtx_setParameter(outfile->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL)) &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(outfile->compressor, ZSTD_c_checksumFlag, 1));
}

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, ending) == 0;
}

struct snapstack_error *outfile_open(const char *path, struct outfile **ret)
{
    if (has_ending(path, ".gz") || has_ending(path, ".xz") || has_ending(path, ".lz4") ||
        has_ending(path, ".bz2"))
        return error_new(
            SNAPSTACK_ERR_USAGE,
            "cannot save to %s: only zstd is written, so end the name in .zst, or pipe --save - to "
            "another compressor",
            path);
    CLEANUP(outfile_freep) struct outfile *outfile = calloc(1, sizeof *outfile);
    if (!outfile)
        return error_no_memory();
    const bool is_stdout = strcmp(path, "-") == 0;
    outfile->name = is_stdout ? "standard output" : path;
    outfile->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (is_stdout ? outfile->fd < 0 : !open_destination(outfile, path))
        return failure(outfile);
    if (isatty(outfile->fd))
        return error_new(SNAPSTACK_ERR_USAGE, "%s is a terminal: save to a file or a pipe", outfile->name);
    /* A shell has just made this file for us, with the mode that it gives any other. */
    struct stat status;
    if (is_stdout && fstat(outfile->fd, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
        fchmod(outfile->fd, 0600);
    struct rlimit file_size;
    outfile->most_bytes =
        *outfile->path && getrlimit(RLIMIT_FSIZE, &file_size) == 0 ? file_size.rlim_cur : UINT64_MAX;
    if (has_ending(path, ".zst") && !start_compressor(outfile))
        return error_no_memory();
    *ret = TAKE(outfile);
    return NULL;
}

void outfile_free(struct outfile *outfile)
{
    if (!outfile)
        return;
    if (*outfile->temporary_path)
        unlink(outfile->temporary_path);
    closep(&outfile->fd);
    ZSTD_freeCCtx(outfile->compressor);
    free(outfile);
}

static bool advance(struct outfile *outfile, uint64_t size)
{
    errno = EFBIG;
    outfile->position += size;
    return outfile->position <= outfile->most_bytes;
}

static struct snapstack_error *store(struct outfile *outfile, const void *bytes, size_t size)
{
    outfile->stored_bytes += size;
    return advance(outfile, size) && file_write_all(outfile->fd, bytes, size) ? NULL : failure(outfile);
}

static struct snapstack_error *flush(struct outfile *outfile)
{
    return store(outfile, outfile->buffer, TAKE_AND_SET(outfile->buffered_bytes, 0));
}

static struct snapstack_error *compress(struct outfile *outfile, const void *bytes, size_t size,
                                        ZSTD_EndDirective directive)
{
    ZSTD_inBuffer from = {bytes, size, 0};
    for (size_t pending = 1; from.pos < size || (directive == ZSTD_e_end && pending);) {
        if (outfile->buffered_bytes == BUFFER_BYTES)
            TRY(flush(outfile));
        ZSTD_outBuffer to = {outfile->buffer, BUFFER_BYTES, outfile->buffered_bytes};
        pending = ZSTD_compressStream2(outfile->compressor, &to, &from, directive);
        outfile->buffered_bytes = to.pos;
        if (ZSTD_isError(pending))
            return error_new(SNAPSTACK_ERR_SYSTEM, "cannot compress %s: %s", outfile->name,
                             ZSTD_getErrorName(pending));
    }
    return NULL;
}

struct snapstack_error *outfile_write(struct outfile *outfile, const void *bytes, size_t size)
{
    if (outfile->compressor)
        return compress(outfile, bytes, size, ZSTD_e_continue);
    if (size > BUFFER_BYTES - outfile->buffered_bytes)
        TRY(flush(outfile));
    if (size >= BUFFER_BYTES)
        return store(outfile, bytes, size);
    memcpy(outfile->buffer + outfile->buffered_bytes, bytes, size);
    outfile->buffered_bytes += size;
    return NULL;
}

struct snapstack_error *outfile_write_zeros(struct outfile *outfile, uint64_t size)
{
    static const uint8_t zeros[4 * KIB];
    if (*outfile->path && !outfile->compressor && size >= sizeof zeros) {
        TRY(flush(outfile));
        return advance(outfile, size) && lseek(outfile->fd, (off_t)size, SEEK_CUR) >= 0 ? NULL
                                                                                        : failure(outfile);
    }
    for (uint64_t done = 0; done < size; done += sizeof zeros)
        TRY(outfile_write(outfile, zeros, MIN(size - done, sizeof zeros)));
    return NULL;
}

/* A link cannot take the place of an older file, so the way goes through a temporary name. */
static bool give_name(struct outfile *outfile)
{
    const struct fd_link link = file_fd_link(outfile->fd);
    char path[PATH_MAX];
    if (!*outfile->temporary_path && (!make_temporary_path(outfile, path) ||
                                      linkat(AT_FDCWD, link.path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) != 0 ||
                                      !format_path(outfile->temporary_path, path, "")))
        return false;
    if (rename(outfile->temporary_path, outfile->path) != 0)
        return false;
    *outfile->temporary_path = '\0';
    return true;
}

struct snapstack_error *outfile_commit(struct outfile *outfile, uint64_t *stored_bytes)
{
    if (outfile->compressor)
        TRY(compress(outfile, NULL, 0, ZSTD_e_end));
    TRY(flush(outfile));
    /* The file may end in a hole, and a full disk may show only when the data reach it. */
    if (*outfile->path && (ftruncate(outfile->fd, (off_t)outfile->position) != 0 ||
                           fdatasync(outfile->fd) != 0 || !give_name(outfile)))
        return failure(outfile);
    *stored_bytes = outfile->stored_bytes;
    return NULL;
}
