/* Reads the input as smaps, explains it, and compares it with its own first half. */
#include "source/live/smaps.h"

#include <sys/mman.h>

#include "analysis/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t read_zeros(struct reader *reader, uint64_t addr, void *buffer, size_t size)
{
    (void)reader, (void)addr;
    memset(buffer, 0, size);
    return size;
}

static void free_nothing(struct reader *reader)
{
    (void)reader;
}

static struct snapshot *parse(const uint8_t *data, size_t size)
{
    static const struct reader_ops ops = {.read_memory = read_zeros, .free = free_nothing};
    static struct reader reader = {&ops};
    CLEANUP(closep) const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
    if (!snapshot || pwrite(fd, data, size, 0) != (ssize_t)size || smaps_read(snapshot, -1, fd))
        abort();
    snapshot->arch = &arch_x86_64;
    snapshot->reader = &reader;
    return snapshot;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(snapshot_freep) struct snapshot *earlier = parse(data, size / 2);
    CLEANUP(snapshot_freep) struct snapshot *later = parse(data, size);
    struct memory_report *report;
    if (memory_explain(later, NULL, earlier, &report))
        abort();
    uint64_t size_bytes = 0;
    VECTOR_FOR_EACH (mapping, &later->mappings)
        size_bytes += mapping_size(mapping);
    if (report->total.amounts.bytes[MEASURE_SIZE] != size_bytes)
        abort();
    return 0;
}
