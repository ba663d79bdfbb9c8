#include "base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/number.h"

struct fd_link file_fd_link(int fd)
{
    struct fd_link link;
    snprintf(link.path, sizeof link.path, "/proc/thread-self/fd/%d", fd);
    return link;
}

/* Going through the O_PATH descriptor opens the very file that was checked. */
static int reopen_if_regular(int path_fd)
{
    struct stat status;
    if (path_fd < 0 || fstat(path_fd, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = ENXIO;
        return -1;
    }
    /* Without O_NONBLOCK, a lease on the file would hold us for the kernel's lease-break time. */
    return open(file_fd_link(path_fd).path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int file_open_regular(int dir_fd, const char *path)
{
    CLEANUP(closep) const int path_fd = openat(dir_fd, path, O_PATH | O_CLOEXEC);
    return reopen_if_regular(path_fd);
}

int file_open_in_root(int root_fd, const char *path)
{
    const struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    CLEANUP(closep) const int path_fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    return reopen_if_regular(path_fd);
}

struct cursor file_read_all(int dir_fd, const char *path, byte_vector *buffer)
{
    CLEANUP(closep) const int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
    buffer->count = 0;
    while (fd >= 0 && VECTOR_RESERVE(buffer, 4 * KIB)) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(read(fd, buffer->items + buffer->count, buffer->capacity - buffer->count));
        if (got < 0)
            break;
        if (got == 0)
            return cursor_over(buffer->items, buffer->count);
        buffer->count += (size_t)got;
    }
    return cursor_failed();
}

size_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int file_open_in_folder(const char *root, const char *path)
{
    CLEANUP(closep) const int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return root_fd < 0 ? -1 : file_open_in_root(root_fd, path);
}
