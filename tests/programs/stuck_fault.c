/* stuck_fault FILE: on SIGUSR1, locks its own address space for as long as the file's server does not answer.
 * A read through /proc/self/mem holds the lock while it waits for a page, and mmap then queues for it. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "tally.h"

FRAME void *map_for_ever(void *unused)
{
    while (keep_going) {
        munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
        usleep(1000);
    }
    return unused;
}

int main(int argc, char **argv)
{
    const int memory_fd = open("/proc/self/mem", O_RDONLY);
    const void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);
    block_tally_signal();
    start_thread(map_for_ever, NULL);
    say_ready();
    const sigset_t set = only_signal(TALLY_SIGNAL);
    char byte;
    return sigwaitinfo(&set, NULL) < 0 || pread(memory_fd, &byte, 1, (off_t)(uintptr_t)page) != 1;
}
