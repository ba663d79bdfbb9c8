/* Memory of every kind that needs no privilege. Prints "NAME ADDRESS" for each thing that a test may ask
 * about. SIGUSR1 makes it leak, and start a thread. "hoarder COUNT" makes that many small mappings instead.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "program.h"

#define MIB (1UL << 20)
#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define READ_WRITE (PROT_READ | PROT_WRITE)

char zeroed_table[3 * MIB];
static pthread_barrier_t started;

static void tell(const char *name, const volatile void *address)
{
    dprintf(STDOUT_FILENO, "%s %p\n", name, address);
}

/* With a hole on each side, so that it merges with nothing. */
static char *map(const char *name, size_t size, int protection, int flags, int fd)
{
    char *room = mmap(NULL, size + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *memory =
        mmap(room + PAGE, size, protection, flags | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    if (room == MAP_FAILED || memory == MAP_FAILED)
        abort();
    munmap(room, PAGE);
    munmap(memory + size, PAGE);
    /* Advice that nothing else has keeps later neighbours from merging with it. */
    madvise(memory, size, MADV_RANDOM);
    madvise(memory, size, MADV_NOHUGEPAGE);
    tell(name, memory);
    return memory;
}

static int make_file(const char *path, off_t size)
{
    const int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, size) != 0)
        abort();
    return fd;
}

FRAME void *work(void *unused)
{
    (void)unused;
    volatile char local[256] = {0};
    void *volatile block = malloc(100);
    tell("local", &local[128]);
    tell("arena", block);
    pthread_barrier_wait(&started);
    while (keep_going)
        pause();
    return block;
}

static void start_worker(void)
{
    start_thread(work, NULL);
    pthread_barrier_wait(&started);
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* As V8 does with its code space. No page is left, yet a core holds it all. */
static void use_and_give_back(char *reservation)
{
    for (size_t offset = 0; offset <= MIB; offset += MIB) {
        mprotect(reservation + offset, PAGE, READ_WRITE);
        reservation[offset] = 1;
    }
    mprotect(reservation, 2 * MIB, PROT_NONE);
    madvise(reservation, 2 * MIB, MADV_DONTNEED);
}

static void map_every_kind(void)
{
    use_and_give_back(map("reused", 8 * MIB, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE, -1));
    map("untouched", 512 * MIB, READ_WRITE, MAP_PRIVATE | MAP_NORESERVE, -1);
    memset(map("sparse", 24 * MIB, READ_WRITE, MAP_PRIVATE, -1), 1, 2 * MIB);
    char *secret = map("secret", 5 * MIB, READ_WRITE, MAP_PRIVATE, -1);
    madvise(memset(secret, 1, 5 * MIB), 5 * MIB, MADV_DONTDUMP);
    memset(map("shared", 6 * MIB, READ_WRITE, MAP_SHARED, -1), 1, 6 * MIB);
    map("generated", MIB, READ_WRITE | PROT_EXEC, MAP_PRIVATE, -1)[0] = 1;
    map("private-file", 7 * MIB, PROT_READ, MAP_PRIVATE, make_file("private.data", 7 * MIB));
    map("shared-file", 9 * MIB, READ_WRITE, MAP_SHARED, make_file("shared.data", 9 * MIB));
    map("deleted", 4 * MIB, PROT_READ, MAP_PRIVATE, make_file("deleted.data", 4 * MIB));
    unlink("deleted.data");
    /* Without a reservation this needs no huge pages to be set aside. */
    tell("huge",
         mmap(NULL, 2 * MIB, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1, 0));
}

static void map_many(size_t count)
{
    char *memory = map("many", count * PAGE, READ_WRITE, MAP_PRIVATE, -1);
    for (size_t i = 0; i + 1 < count; i += 2) {
        memory[i * PAGE] = 1;
        mprotect(memory + (i + 1) * PAGE, PAGE, PROT_READ);
    }
    park();
}

int main(int argc, char **argv)
{
    if (argc > 1)
        map_many(strtoul(argv[1], NULL, 10));
    sigset_t leak;
    sigemptyset(&leak);
    sigaddset(&leak, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &leak, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * MIB);
    pthread_setattr_default_np(&attributes);
    pthread_barrier_init(&started, NULL, 2);

    for (int i = 0; i < 3; i++)
        start_worker();
    pthread_join(start_thread(end_at_once, NULL), NULL);
    map_every_kind();
    tell("heap", malloc(100));
    tell("table", zeroed_table + 2 * MIB);
    tell("function", (char *)work + 1);
    say_ready();

    for (int signal; sigwait(&leak, &signal) == 0;) {
        start_worker();
        memset(map("leak", 12 * MIB, READ_WRITE, MAP_PRIVATE, -1), 1, 12 * MIB);
        tell("grown", NULL);
    }
}
