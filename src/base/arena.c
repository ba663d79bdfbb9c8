#include "base/arena.h"

#include <stdio.h>
#include <string.h>

#include "base/number.h"

#define FIRST_BLOCK_BYTES (2 * KIB)
#define LARGEST_BLOCK_BYTES (256 * KIB)

struct arena_block {
    struct arena_block *older;
    uint64_t bytes[];
};

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    block->older = arena->blocks;
    arena->blocks = block;
    return (char *)block->bytes;
}

/* Not zeroed. */
static void *reserve(struct arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX)
        return NULL;
    size = align_up(MAX(size, 1), sizeof(uint64_t));
    if (size > arena->free_bytes) {
        const size_t block_bytes = MIN(MAX(2 * arena->block_bytes, FIRST_BLOCK_BYTES), LARGEST_BLOCK_BYTES);
        arena->block_bytes = block_bytes;
        /* A large item gets its own block, so that the rest of the current one is not wasted. */
        if (size > block_bytes / 4)
            return add_block(arena, size);
        char *bytes = add_block(arena, block_bytes);
        if (!bytes)
            return NULL;
        arena->next = bytes;
        arena->free_bytes = block_bytes;
    }
    void *item = arena->next;
    arena->next += size;
    arena->free_bytes -= size;
    return item;
}

void *arena_alloc(struct arena *arena, size_t count, size_t item_bytes)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_bytes, &size))
        return NULL;
    void *item = reserve(arena, size);
    return item ? memset(item, 0, size) : NULL;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = reserve(arena, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1, 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        return NULL;
    char *copy = arena_strdup(arena, text);
    free(text);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    return ARENA_PRINT_ARGUMENTS(arena, format);
}

void arena_free(struct arena *arena)
{
    while (arena->blocks)
        free(TAKE_AND_SET(arena->blocks, arena->blocks->older));
    *arena = (struct arena){0};
}
