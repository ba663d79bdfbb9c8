/* Fills 16 MiB, and on SIGUSR1 unmaps the last but one. Prints the addresses of the last and of that one. */
#include <string.h>
#include <sys/mman.h>

#include "program.h"

#define MIB ((size_t)1 << 20)

static char *start;

static void shrink(__attribute__((unused)) int signal)
{
    munmap(start + 14 * MIB, MIB);
    dprintf(STDOUT_FILENO, "unmapped\n");
}

int main(void)
{
    start = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return 1;
    memset(start, 1, 16 * MIB);
    signal(SIGUSR1, shrink);
    dprintf(STDOUT_FILENO, "blocks %p %p\n", (void *)(start + 15 * MIB), (void *)(start + 14 * MIB));
    park();
    return 0;
}
