/* A report on a large process fills megabytes of heap once, and a page fault for each 4 KiB of that takes a
 * tenth of the run. A library may not tune its caller's heap, but the command can tune its own. */
#include <linux/mman.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"

#define HUGE_PAGE_BYTES (2 << 20)
#define RESERVED_BYTES (4 * HUGE_PAGE_BYTES)
/* More than a report on a small process needs, which is not worth clearing a huge page for. */
#define SMALL_RUN_BYTES (HUGE_PAGE_BYTES)
/* What even the smallest needs, and gets sooner in one call than a fault at a time. */
#define LEAST_USED_BYTES (448 << 10)

void heap_prepare(void)
{
    const uintptr_t start = (uintptr_t)sbrk(0);
    const uintptr_t huge_start =
        (start + SMALL_RUN_BYTES + HUGE_PAGE_BYTES) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    void *const small_start = (void *)(huge_start - SMALL_RUN_BYTES);
    /* Moving the break by hand makes the heap begin just below the huge pages. */
    if (brk(small_start) != 0)
        return;
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, RESERVED_BYTES);
    void *volatile first_block = malloc(1);
    madvise((void *)huge_start, RESERVED_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    madvise(small_start, LEAST_USED_BYTES, MADV_POPULATE_WRITE);
    free(first_block);
}
