/* Parks with a page of its stack missing, which a userfaultfd that nobody serves is to supply. Needs root. */
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "program.h"

#define STACK_BYTES ((size_t)1 << 20)

static char *stack;

FRAME void *lazy(void *unused)
{
    const uintptr_t page_bytes = (uintptr_t)getpagesize();
    char *buffer = __builtin_alloca(3 * page_bytes);
    madvise(buffer + (-(uintptr_t)buffer & (page_bytes - 1)) + page_bytes, page_bytes, MADV_DONTNEED);
    const int fd = (int)syscall(SYS_userfaultfd, 0);
    struct uffdio_register range = {{(uintptr_t)stack, STACK_BYTES}, UFFDIO_REGISTER_MODE_MISSING};
    if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
        ioctl(fd, UFFDIO_REGISTER, &range) != 0)
        _exit(1);
    park();
    NO_TAIL_CALL();
    return unused;
}

int main(void)
{
    stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    pthread_t thread;
    return pthread_create(&thread, &attributes, lazy, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
