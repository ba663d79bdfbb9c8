#include "source/core/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/core/codec.h"

/* A FIFO is welcome, as from <(command): the user named it. A device is not opened. */
static int open_path(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return -1;
    if (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode))
        return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    errno = S_ISDIR(status.st_mode) ? EISDIR : ENXIO;
    return -1;
}

static struct cursor read_attribute(int fd, const char *name, char *buffer, size_t size)
{
    const ssize_t got = fgetxattr(fd, name, buffer, size);
    return cursor_over(buffer, got > 0 ? (size_t)got : 0);
}

/* A core holds neither time nor host, but systemd-coredump puts both on its file. */
static void read_origin(int fd, const struct stat *status, struct snapshot *snapshot)
{
    char buffer[256];
    struct cursor text = read_attribute(fd, "user.coredump.timestamp", buffer, sizeof buffer);
    snapshot->time_ns = cursor_decimal(&text) * NS_PER_US;
    if (!snapshot->time_ns)
        snapshot->time_ns = file_modified_ns(status);
    text = read_attribute(fd, "user.coredump.hostname", buffer, sizeof buffer);
    if (text.size)
        snapshot->host = cursor_copy(&text, &snapshot->arena);
}

struct snapstack_error *input_open(struct input *input, struct snapshot *snapshot,
                                   const struct messenger *messenger)
{
    const char *path = snapshot->input_path;
    const bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct input){.name = is_stdin ? "standard input" : path, .size = UNKNOWN_AMOUNT};
    input->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open_path(path);
    struct stat status;
    if (input->fd < 0 && (errno == ENXIO || errno == EISDIR))
        return error_new(SNAPSTACK_ERR_FORMAT, "%s is a %s, not a core: give a file or a pipe", path,
                         errno == EISDIR ? "folder" : "device or socket");
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_errno(errno, "cannot open the core %s", input->name);
    if (is_stdin && isatty(input->fd))
        return error_new(SNAPSTACK_ERR_USAGE,
                         "standard input is a terminal: pipe a core in, or name its file");

    if (S_ISREG(status.st_mode)) {
        read_origin(input->fd, &status, snapshot);
        input->base = MIN((uint64_t)lseek(input->fd, 0, SEEK_CUR), (uint64_t)status.st_size);
        uint8_t magic[CODEC_MAGIC_BYTES];
        if (!codec_find(cursor_over(magic, input_read(input, 0, magic, sizeof magic)))) {
            input->size = (uint64_t)status.st_size - input->base;
            return NULL;
        }
    } else {
        /* The writer waits less often. Failure only costs time. */
        fcntl(input->fd, F_SETPIPE_SZ, (int)MIB);
    }
    input->stream = stream_new(input->fd, input->name, snapshot, messenger);
    return input->stream ? NULL : error_no_memory();
}

void input_close(struct input *input)
{
    stream_free(input->stream);
    closep(&input->fd);
}

size_t input_read(struct input *input, uint64_t offset, void *buffer, size_t size)
{
    return input->stream ? stream_read(input->stream, offset, buffer, size)
                         : file_read_at(input->fd, buffer, size, input->base + offset);
}
