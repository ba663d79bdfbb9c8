/* park < on_moved_pages < main, after the program has put its code on anonymous pages, as servers do for the
 * sake of huge ones. With an argument, it does so to every segment. */
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>

#include "program.h"

static int move_segments(struct dl_phdr_info *program, __attribute__((unused)) size_t size, void *moves_all)
{
    const uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(moves_all || (segment->p_flags & PF_X)))
            continue;
        const uintptr_t addr = program->dlpi_addr + segment->p_vaddr;
        void *start = (void *)(addr & ~page_mask);
        const size_t bytes = ((addr & page_mask) + segment->p_memsz + page_mask) & ~page_mask;
        void *copy = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(copy, start, bytes);
        if (!(segment->p_flags & PF_W))
            mprotect(copy, bytes, PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0));
        if (mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
            abort();
    }
    return 1;
}

FRAME void on_moved_pages(void)
{
    park();
    NO_TAIL_CALL();
}

int main(__attribute__((unused)) int argc, char **argv)
{
    dl_iterate_phdr(move_segments, argv[1]);
    on_moved_pages();
    NO_TAIL_CALL();
    return 0;
}
