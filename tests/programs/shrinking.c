/* Fills 16 MiB, and on SIGUSR1 unmaps the last but one. Prints the addresses of the last and of that one. */
#include <string.h>
#include <sys/mman.h>

#include "program.h"

#define MIB ((size_t)1 << 20)

int main(void)
{
    char *start = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return 1;
    memset(start, 1, 16 * MIB);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    dprintf(STDOUT_FILENO, "blocks %p %p\nready\n", (void *)(start + 15 * MIB), (void *)(start + 14 * MIB));
    while (sigwaitinfo(&wanted, NULL) < 0)
        continue;
    munmap(start + 14 * MIB, MIB);
    dprintf(STDOUT_FILENO, "unmapped\n");
    park();
    return 0;
}
