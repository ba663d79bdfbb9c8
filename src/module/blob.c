#include "module/blob.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/number.h"

static size_t read_descriptor(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    return file_read_at(blob->fd, buffer, size, offset);
}

static uint64_t stamp_of(const struct stat *status)
{
    return file_modified_ns(status) + (uint64_t)status->st_size;
}

static uint64_t stamp_descriptor(const struct blob *blob)
{
    struct stat status;
    return fstat(blob->fd, &status) == 0 ? stamp_of(&status) : 0;
}

static void release_descriptor(struct blob *blob)
{
    close(blob->fd);
}

struct blob blob_from_fd(int fd)
{
    CLEANUP(closep) int owned = fd;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return (struct blob){0};
    return (struct blob){
        .read = read_descriptor,
        .release = release_descriptor,
        .take_stamp = stamp_descriptor,
        .stamp = stamp_of(&status),
        .size = (uint64_t)status.st_size,
        .inode = status.st_ino,
        .modified_ns = file_modified_ns(&status),
        .fd = TAKE_FD(owned),
    };
}

static size_t read_bytes(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    memcpy(buffer, (const uint8_t *)blob->data + offset, size);
    return size;
}

static void release_bytes(struct blob *blob)
{
    free(blob->data);
}

struct blob blob_from_bytes(void *bytes, size_t size)
{
    return (struct blob){.read = read_bytes, .release = release_bytes, .size = size, .data = bytes};
}

/* The kernel does the copy, so a page that the file has lost gives a short count instead of SIGBUS. */
static size_t read_mapping(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    const struct iovec to = {.iov_base = buffer, .iov_len = size};
    const struct iovec from = {.iov_base = (uint8_t *)blob->data + offset, .iov_len = size};
    const ssize_t got = process_vm_readv(gettid(), &to, 1, &from, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

/* The headers, with the build ID, stand for the whole. */
static uint64_t stamp_mapping(const struct blob *blob)
{
    uint8_t start[KIB];
    return libdeflate_crc32(0, start, read_mapping(blob, start, MIN(sizeof start, blob->size), 0));
}

static void release_mapping(struct blob *blob)
{
    munmap(blob->data, blob->size);
}

void blob_shed_descriptor(struct blob *blob)
{
    if (blob->read != read_descriptor)
        return;
    void *mapping = mmap(NULL, blob->size, PROT_READ, MAP_PRIVATE, blob->fd, 0);
    if (mapping == MAP_FAILED)
        return;
    close(blob->fd);
    blob->read = read_mapping;
    blob->release = release_mapping;
    blob->data = mapping;
    blob->take_stamp = stamp_mapping;
    blob->stamp = stamp_mapping(blob);
}

bool blob_has_changed(const struct blob *blob)
{
    return blob->take_stamp && blob->take_stamp(blob) != blob->stamp;
}

void blob_accept_change(struct blob *blob)
{
    uint8_t end[2];
    if (blob->read == read_descriptor && read_descriptor(blob, end, sizeof end, blob->size - 1) == 1)
        blob->stamp = stamp_descriptor(blob);
}

size_t blob_read(const struct blob *blob, void *buffer, size_t size, uint64_t offset)
{
    if (size == 0 || offset >= blob->size)
        return 0;
    const size_t got = blob->read(blob, buffer, MIN(size, blob->size - offset), offset);
    return blob_has_changed(blob) ? 0 : got;
}

void blob_close(struct blob *blob)
{
    if (blob->release)
        blob->release(blob);
    *blob = (struct blob){0};
}
