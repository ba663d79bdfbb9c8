/* Maps a piece of the function `copied` a second time, as V8 does, with room for generated code right after
 * it. Prints both addresses. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "program.h"

#define PIECE_BYTES 65536

extern const char __executable_start[];

__attribute__((aligned(PIECE_BYTES))) FRAME void copied(void)
{
    __asm__ volatile(".skip 3 * 65536");
}

int main(void)
{
    const int protection = PROT_READ | PROT_EXEC;
    char *room = mmap(NULL, 32 * PIECE_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *piece = room + 16 * PIECE_BYTES;
    const off_t offset = (off_t)((uintptr_t)copied - (uintptr_t)__executable_start) + PIECE_BYTES;
    if (mmap(piece, PIECE_BYTES, protection, MAP_PRIVATE | MAP_FIXED, open("/proc/self/exe", O_RDONLY),
             offset) != piece)
        abort();
    dprintf(STDOUT_FILENO, "%p %p\n", (void *)piece, (void *)(piece + PIECE_BYTES));
    park();
    return 0;
}
