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

void *bulk_alloc(size_t size, size_t used_bytes)
{
    if (used_bytes < LEAST_TO_POPULATE)
        return malloc(size);
    const size_t alignment = used_bytes >= LEAST_FOR_HUGE_PAGE ? HUGE_PAGE_BYTES : (size_t)getpagesize();
    void *bytes = aligned_alloc(alignment, align_up(size, alignment));
    if (bytes && alignment == HUGE_PAGE_BYTES)
        madvise(bytes, align_down(used_bytes + HUGE_PAGE_BYTES - LEAST_FOR_HUGE_PAGE, alignment),
                MADV_HUGEPAGE);
    if (bytes)
        madvise(bytes, MIN(used_bytes, MOST_TO_POPULATE), MADV_POPULATE_WRITE);
    return bytes;
}
