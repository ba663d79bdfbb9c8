/* Fresh pages are a fifth of a run. A library may not tune its caller's heap, but the command can tune its
 * own.
 */
#include <linux/mman.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"

#define STEP_BYTES (8 << 20)
/* What a report on even the smallest process needs. */
#define LEAST_USED_BYTES (320 << 10)

static char *heap_start;

void heap_prepare(void)
{
    heap_start = sbrk(0);
    /* All threads share one heap, which keeps what is freed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, STEP_BYTES);
}

void heap_warm(void)
{
    madvise(heap_start, LEAST_USED_BYTES, MADV_POPULATE_WRITE);
}
