/* Reading the target's memory, a page at a time and each page once. */
#include "snapshot/snapshot.h"

/* A part of any architecture's page, so never partly mapped. Most reads are small and far apart. */
#define CACHE_PAGE_BYTES 1024
#define MOST_CACHED_PAGES 16384

struct cached_page {
    size_t size; /* of what could be read from the page's start */
    uint8_t bytes[CACHE_PAGE_BYTES];
};

size_t snapshot_read_fresh(struct snapshot *snapshot, uint64_t addr, void *buffer, size_t size)
{
    return snapshot->reader->ops->read_memory(snapshot->reader, addr, buffer, MIN(size, UINT64_MAX - addr));
}

static const struct cached_page *load_page(struct snapshot *snapshot, uint64_t start)
{
    if (table_count(&snapshot->pages) >= MOST_CACHED_PAGES)
        snapshot_forget_memory(snapshot);
    bool is_new;
    struct cached_page *page = table_intern(&snapshot->pages, &start, sizeof start, sizeof *page, &is_new);
    if (page && is_new)
        page->size = snapshot_read_fresh(snapshot, start, page->bytes, sizeof page->bytes);
    return page;
}

size_t snapshot_read(struct snapshot *snapshot, uint64_t addr, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size && addr + done >= addr) {
        const size_t skip = (addr + done) % CACHE_PAGE_BYTES;
        const struct cached_page *page = load_page(snapshot, addr + done - skip);
        const size_t part = MIN(size - done, CACHE_PAGE_BYTES - skip);
        /* A saved file holds parts of pages, anywhere in them. */
        if (!page || page->size < skip + part)
            return done + snapshot_read_fresh(snapshot, addr + done, (uint8_t *)buffer + done, size - done);
        memcpy((uint8_t *)buffer + done, page->bytes + skip, part);
        done += part;
    }
    return done;
}

bool snapshot_read_number(struct snapshot *snapshot, uint64_t addr, size_t size, uint64_t *ret)
{
    uint8_t bytes[sizeof *ret];
    struct cursor number = cursor_over(bytes, snapshot_read(snapshot, addr, bytes, size));
    const uint64_t value = cursor_word(&number, size);
    if (cursor_ok(&number))
        *ret = value;
    return cursor_ok(&number);
}

const char *snapshot_read_string(struct snapshot *snapshot, uint64_t addr, size_t limit)
{
    CLEANUP(freep) char *text = malloc(limit);
    for (size_t done = 0; text && done < limit;) {
        /* Stop at each page's end, so as to touch none beyond the string. */
        const size_t wanted = MIN(limit - done, CACHE_PAGE_BYTES - (addr + done) % CACHE_PAGE_BYTES);
        const size_t got = snapshot_read(snapshot, addr + done, text + done, wanted);
        if (memchr(text + done, '\0', got))
            return arena_strdup(&snapshot->arena, text);
        if (got < wanted)
            break;
        done += got;
    }
    return NULL;
}

void snapshot_forget_memory(struct snapshot *snapshot)
{
    table_free(&snapshot->pages);
}
