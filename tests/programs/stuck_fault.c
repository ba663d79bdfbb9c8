/* stuck_fault FILE: on SIGUSR1, locks its own address space for as long as the file's FUSE server does not
 * answer. One thread's fault keeps a page locked, and another's mmap waits for that page. */
#include <fcntl.h>
#include <sys/mman.h>

#include "tally.h"

static int fd;

static const volatile char *map_file(void)
{
    return mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
}

FRAME void *map_for_ever(void *unused)
{
    while (keep_going) {
        munmap((void *)map_file(), 1);
        usleep(1000);
    }
    return unused;
}

int main(int argc, char **argv)
{
    /* The server answers O_SYNC with direct I/O, for which mmap empties the cache. */
    fd = open(argv[argc - 1], O_RDONLY | O_SYNC);
    const volatile char *page = map_file();
    block_tally_signal();
    start_thread(map_for_ever, NULL);
    say_ready();
    const sigset_t set = only_signal(TALLY_SIGNAL);
    return sigwaitinfo(&set, NULL) < 0 || *page;
}
