/* The bytes of a file, wherever they are. Reading never raises a signal, even if the file shrinks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct blob {
    size_t (*read)(const struct blob *blob, void *buffer, size_t size, uint64_t offset);
    void (*release)(struct blob *blob);              /* may be NULL */
    uint64_t (*take_stamp)(const struct blob *blob); /* NULL for bytes that cannot change */
    uint64_t stamp;
    uint64_t size;
    uint64_t inode; /* 0 for what is not on disk, like modified_ns */
    uint64_t modified_ns;
    int fd;
    void *data;
};

/* Takes over fd. A negative one gives an empty blob. */
struct blob blob_from_fd(int fd);
/* Takes over bytes, which came from malloc. */
struct blob blob_from_bytes(void *bytes, size_t size);

/* Holds on to the file without a descriptor, deleted or not. Reads become slower. */
void blob_shed_descriptor(struct blob *blob);

/* Whether the file has been written to since it was opened. From then on it reads as empty. */
bool blob_has_changed(const struct blob *blob);

/* Takes a file that has changed to hold its first contents again, unless its size says otherwise. */
void blob_accept_change(struct blob *blob);

/* Returns how many bytes were there. Several threads may read a file's blob at once. */
size_t blob_read(const struct blob *blob, void *buffer, size_t size, uint64_t offset);

/* Leaves it empty, like a zeroed one. */
void blob_close(struct blob *blob);
