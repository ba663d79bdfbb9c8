/* Puts a mark, "MARK" and a word in capitals, in each kind of memory. The marks are made at run time, so the
 * program's own file has none. It maps ./data, which it makes. */
#include <ctype.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "program.h"

#define MIB (UINT64_C(1) << 20)

char *volatile private_mark, *volatile untouched;

FRAME char *mark(volatile char *place, const char *word)
{
    size_t length = 0;
    for (const char *letter = "mark"; *letter; letter++)
        place[length++] = (char)toupper(*letter);
    while (*word)
        place[length++] = (char)toupper(*word++);
    place[length] = '\0';
    return (char *)place;
}

static char *map(size_t size, int flags, int fd)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
    if (start == MAP_FAILED)
        exit(1);
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

FRAME void mark_dead_stack(void)
{
    volatile char gone[32768];
    mark(gone, "dead");
}

static void mark_file(void)
{
    const int fd = open("data", O_RDWR | O_CREAT, 0600);
    char *writable = ftruncate(fd, 8 * MIB) == 0 ? map(8 * MIB, MAP_SHARED, fd) : NULL;
    mark(writable + 5 * MIB, "file");
    munmap(writable, 8 * MIB);
    map(8 * MIB, MAP_PRIVATE, fd);
}

int main(void)
{
    volatile char local[32];
    mark(local, "live");
    mark_dead_stack();
    char *sparse = map(16384 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    private_mark = mark(sparse + 9000 * MIB, "private");
    untouched = sparse + 100 * MIB;
    char *hidden = map(MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    madvise(mark(hidden, "hidden"), MIB, MADV_DONTDUMP);
    char *shared = mark(map(8 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), "shared");
    if (fork() == 0)
        _exit(!mark(shared + 6 * MIB, "child"));
    wait(NULL);
    mark_file();
    park();
    return local[0];
}
