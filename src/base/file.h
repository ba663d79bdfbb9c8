/* Opening and reading files that others control. Failures set errno.
 *
 * Such files are read, never mapped: a mapped file that shrinks raises SIGBUS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/cursor.h"

/* Since the epoch. */
static inline uint64_t file_modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec < 0
               ? 0
               : (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

/* The link in /proc that leads to what one of our own descriptors has open. */
struct fd_link {
    char path[sizeof "/proc/thread-self/fd/-2147483648"];
};
struct fd_link file_fd_link(int fd);

/* Opens a regular file for reading, or returns -1. Anything else is refused with ENXIO without being
 * opened, since opening a FIFO can hang and opening a device can act on it. dir_fd is as for openat. */
int file_open_regular(int dir_fd, const char *path);

/* The same with root_fd as the root: neither ".." nor a symlink leads out of it. */
int file_open_in_root(int root_fd, const char *path);
int file_open_in_folder(const char *root, const char *path);

/* Reads a whole file, such as one in /proc, into buffer in place of what it held. The cursor is over the
 * buffer, and has failed if the file could not be read. */
struct cursor file_read_all(int dir_fd, const char *path, byte_vector *buffer);

/* Reads until size bytes, the end of the file or an error, and returns how many. */
size_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset);

bool file_write_all(int fd, const void *bytes, size_t size);

/* The part after the last slash. */
const char *file_base_name(const char *path);
