/* Page faults are a fifth of a run on a small process. A library may not tune its caller's memory, but the
 * command can tune its own. */
#include <link.h>
#include <linux/mman.h>
#include <malloc.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

#define HEAP_STEP_BYTES (8 << 20)
/* What a report on even the smallest process needs of the heap, and of each segment of code or constants. */
#define LEAST_HEAP_BYTES (512 << 10)
#define LEAST_SEGMENT_BYTES (640 << 10)
/* One fault maps this much of a file. */
#define FAULT_AROUND_BYTES (64 << 10)

static char *heap_start;

void pages_prepare(void)
{
    heap_start = sbrk(0);
    /* All threads share one heap, which keeps what is freed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
}

/* In small steps, as each keeps the main thread from mapping memory. */
static int warm_module(struct dl_phdr_info *module, __attribute__((unused)) size_t size,
                       __attribute__((unused)) void *context)
{
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) || !segment->p_offset)
            continue;
        for (size_t done = 0; done < segment->p_filesz && done < LEAST_SEGMENT_BYTES;
             done += FAULT_AROUND_BYTES)
            madvise((void *)(module->dlpi_addr + segment->p_vaddr + done), 1, MADV_POPULATE_READ);
    }
    return 0;
}

void pages_warm(void)
{
    madvise(heap_start, LEAST_HEAP_BYTES, MADV_POPULATE_WRITE);
    dl_iterate_phdr(warm_module, NULL);
    /* Even gmtime loads the time zone. */
    tzset();
}
