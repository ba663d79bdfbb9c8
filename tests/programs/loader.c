/* loader keep|delete|memfd|crowd LIBRARY...: park < the last library < ... < the first < main.
 * "crowd" also maps the first library as data, 60,000 times. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "program.h"

static const char *mode;
static char **next_path;

static void *load(const char *path)
{
    char link[64];
    if (strcmp(mode, "memfd") == 0) {
        const int fd = memfd_create("unpacked", 0);
        if (sendfile(fd, open(path, O_RDONLY), NULL, 1 << 24) <= 0)
            abort();
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        path = link;
    }
    void *library = dlopen(path, RTLD_NOW);
    if (!library || (strcmp(mode, "delete") == 0 && unlink(path) != 0))
        abort();
    return library;
}

FRAME void enter_next(void)
{
    if (*next_path) {
        void (*entry)(void (*)(void)) = dlsym(load(*next_path++), "exported_entry");
        entry(enter_next);
    } else {
        park();
    }
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    mode = argv[1];
    next_path = argv + 2;
    if (strcmp(mode, "crowd") == 0) {
        const int fd = open(argv[2], O_RDONLY);
        for (int i = 0; i < 60000; i++)
            if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
                abort();
    }
    enter_next();
    NO_TAIL_CALL();
    return 0;
}
