/* The functions of by_hand.s. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "resting.h"

#define PAGE_BYTES 4096

typedef void calling_function(void (*callee)(void));
calling_function cfa_in_rbx, cfa_on_stack, cfa_by_branch;
calling_function bare_pushes, bare_aligned, bare_branches, bare_endless;
extern const char bare_pushes_end[], bare_aligned_end[];
void switch_stack(void (*function)(void), void *stack_end);

static inline void *map_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        abort();
    return pages;
}

/* Makes generated code of a function. */
static inline calling_function *copy_code(void *page, calling_function *function, const char *end)
{
    memcpy(page, (const void *)function, (uintptr_t)end - (uintptr_t)function);
    if (mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        abort();
    return (calling_function *)page;
}
