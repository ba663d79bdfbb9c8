/* A report on a large process fills megabytes of heap once, and a page fault for each 4 KiB of that takes a
 * tenth of the run. A library may not tune its caller's heap, but the command can tune its own. */
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"

#define HUGE_PAGE_BYTES (2 << 20)
#define RESERVED_BYTES (4 * HUGE_PAGE_BYTES)
/* More than a report on a small process needs, which is not worth clearing a huge page for. */
#define SMALL_RUN_BYTES (HUGE_PAGE_BYTES)

void heap_prepare(void)
{
    const uintptr_t start = (uintptr_t)sbrk(0);
    const uintptr_t huge_start =
        (start + SMALL_RUN_BYTES + HUGE_PAGE_BYTES) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    /* Moving the break by hand makes the heap begin just below the huge pages. */
    if (brk((void *)(huge_start - SMALL_RUN_BYTES)) != 0)
        return;
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, RESERVED_BYTES);
    void *volatile first_block = malloc(1);
    madvise((void *)huge_start, RESERVED_BYTES - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    free(first_block);
}
