#include "module/bulk.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/number.h"

#define HUGE_PAGE_BYTES (2 * MIB)
/* Clearing a huge page takes as long as getting this much in small ones. */
#define LEAST_FOR_HUGE_PAGE (512 * KIB)
#define LEAST_TO_POPULATE (32 * KIB)
/* The size may come from a damaged file, so only so much is taken before it proves to be needed. */
#define MOST_TO_POPULATE (8 * MIB)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* kernels before 5.14 refuse it, which does no harm */
#endif

size_t bulk_alignment(size_t size)
{
    return size >= LEAST_FOR_HUGE_PAGE ? HUGE_PAGE_BYTES : 16;
}

void bulk_expect(void *bytes, size_t size)
{
    if (size < LEAST_TO_POPULATE)
        return;
    const uintptr_t start = align_down((uintptr_t)bytes, (uint64_t)getpagesize());
    if (start % HUGE_PAGE_BYTES == 0 && size >= LEAST_FOR_HUGE_PAGE)
        madvise((void *)start, align_down(size + HUGE_PAGE_BYTES - LEAST_FOR_HUGE_PAGE, HUGE_PAGE_BYTES),
                MADV_HUGEPAGE);
    madvise((void *)start, MIN(size, MOST_TO_POPULATE), MADV_POPULATE_WRITE);
}

void *bulk_alloc(size_t size, size_t used_bytes)
{
    const size_t alignment = bulk_alignment(used_bytes);
    void *bytes = aligned_alloc(alignment, align_up(size, alignment));
    if (bytes)
        bulk_expect(bytes, used_bytes);
    return bytes;
}
