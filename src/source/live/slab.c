#include "source/live/slab.h"

#include <sys/mman.h>

#include "base/number.h"

#define HUGE_PAGE_BYTES (2 * MIB)

void slab_reserve(struct slab *slab, size_t size)
{
    size = align_up(size, HUGE_PAGE_BYTES) + HUGE_PAGE_BYTES;
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return;
    madvise(bytes, size, MADV_HUGEPAGE);
    slab->bytes = bytes;
    slab->size = size;
    slab->used = align_up((uintptr_t)bytes, HUGE_PAGE_BYTES) - (uintptr_t)bytes;
}

uint8_t *slab_take(struct slab *slab, size_t size)
{
    const size_t offset = atomic_fetch_add(&slab->used, align_up(size, sizeof(uint64_t)));
    return slab->bytes && range_contains(0, slab->size, offset, size) ? slab->bytes + offset : NULL;
}

void slab_free(struct slab *slab)
{
    if (slab->bytes)
        munmap(slab->bytes, slab->size);
}
