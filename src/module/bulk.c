#include "module/bulk.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/number.h"

#define LEAST_TO_POPULATE (32 * KIB)
/* The size may come from a damaged file, so only so much is taken before it proves to be needed. */
#define MOST_TO_POPULATE (8 * MIB)
/* A huge page can take milliseconds: where the kernel must compact memory for it, or a virtual machine has
 * given its free ones back to the host. Small pages are at hand for anything less than this. */
#define LEAST_FOR_HUGE_PAGES (16 * MIB)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* kernels before 5.14 refuse it, which does no harm */
#endif

void bulk_expect(void *bytes, size_t size)
{
    void *const start = (void *)align_down((uintptr_t)bytes, (uint64_t)getpagesize());
    if (size >= LEAST_FOR_HUGE_PAGES)
        madvise(start, size, MADV_HUGEPAGE);
    if (size >= LEAST_TO_POPULATE)
        madvise(start, MIN(size, MOST_TO_POPULATE), MADV_POPULATE_WRITE);
}

void *bulk_alloc(size_t size)
{
    void *bytes = malloc(size);
    if (bytes)
        bulk_expect(bytes, size);
    return bytes;
}
