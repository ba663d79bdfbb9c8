#include "source/live/copy.h"

#include "base/clock.h"

#define WINDOW_GROWTH 4
/* A wish starts a little early: by the next copy that stack may have grown. */
#define WISH_LEAD_BYTES (2 * KIB)
#define MOST_PARTS 32

/* The part of [addr - lead_bytes, addr + size) that is in the mapping of addr. */
static struct wish clip(const struct capture *capture, uint64_t addr, uint64_t lead_bytes, uint64_t size)
{
    const struct mapping *mapping = snapshot_find_mapping(capture->snapshot, addr);
    /* A stack can be newer than our mappings. */
    const bool is_known = mapping && (mapping->flags & MAPPING_READ);
    const uint64_t low = is_known ? mapping->start : align_down(addr, capture->snapshot->page_bytes);
    const uint64_t high = is_known ? mapping->end : UINT64_MAX;
    lead_bytes = MIN(lead_bytes, addr - low);
    return (struct wish){addr - lead_bytes, lead_bytes + MIN(size, high - addr)};
}

static size_t read_carefully(const struct capture *capture, uint64_t addr, uint8_t *buffer, size_t size)
{
    size_t done = 0;
    for (size_t got = PROCESS_CAREFUL_BYTES; got == PROCESS_CAREFUL_BYTES; done += got)
        got = process_read_memory(&capture->process, addr + done, buffer + done,
                                  MIN(size - done, PROCESS_CAREFUL_BYTES));
    return done;
}

void copy_prepare(struct thread *thread, size_t size)
{
    capture_of(thread)->first_window_bytes = size;
    if (VECTOR_RESERVE(&thread->regions, 1))
        capture_of(thread)->first_window = malloc(RED_ZONE_BYTES + size);
}

static struct region *new_region(struct thread *thread, uint64_t start, size_t size)
{
    struct thread_capture *own = capture_of(thread);
    if (!own->first_window || size > RED_ZONE_BYTES + own->first_window_bytes || thread->regions.count)
        return thread_add_region(thread, start, size);
    thread->regions.items[thread->regions.count++] = (struct region){start, size, TAKE(own->first_window)};
    return thread->regions.items;
}

/* Adds a region for each part of the range that can be read: a userfaultfd leaves holes. */
static void add_regions(const struct capture *capture, struct thread *thread, struct wish range)
{
    const uint64_t end = range.start + range.size, page_bytes = capture->snapshot->page_bytes;
    uint8_t byte;
    for (uint64_t next = range.start, parts = 0; next < end && parts < MOST_PARTS; parts++) {
        struct region *region = new_region(thread, next, end - next);
        if (!region)
            return;
        region->size = read_carefully(capture, next, region->bytes, region->size);
        next += region->size;
        while (next < end && !process_read_memory(&capture->process, next, &byte, 1))
            next += MIN(page_bytes - next % page_bytes, end - next);
    }
}

static uint64_t window_bytes(const struct capture *capture, const struct thread *thread)
{
    const struct thread_capture *own = capture_of(thread);
    const uint64_t least_bytes = own->first_window ? own->first_window_bytes : FIRST_WINDOW_BYTES;
    return MIN(MAX(own->window_bytes, least_bytes), capture->options.stack_bytes);
}

static size_t wish_count(const struct thread_capture *own)
{
    return MIN(own->wish_count, MOST_WISHES);
}

void copy_stack(const struct capture *capture, struct thread *thread, uint64_t sp, bool is_held)
{
    const struct thread_capture *own = capture_of(thread);
    const struct mapping *mapping = is_held ? snapshot_find_mapping(capture->snapshot, sp) : NULL;
    const bool wants_all = mapping && snapshot_is_only_a_stack(capture->snapshot, mapping);
    thread_drop_regions(thread);
    add_regions(capture, thread,
                clip(capture, sp, RED_ZONE_BYTES,
                     wants_all ? capture->options.stack_bytes : window_bytes(capture, thread)));
    for (size_t i = 0; i < wish_count(own); i++)
        if (!thread_find_bytes(thread, own->wishes[i].start, own->wishes[i].size))
            add_regions(capture, thread, own->wishes[i]);
}

static bool is_on_first_stack(const struct capture *capture, const struct thread *thread, uint64_t addr)
{
    const uint64_t sp = thread->registers.values[capture->snapshot->arch->sp];
    const struct mapping *mapping = snapshot_find_mapping(capture->snapshot, sp);
    if (addr < sp)
        return false;
    if (mapping && snapshot_is_only_a_stack(capture->snapshot, mapping))
        return addr < mapping->end;
    /* In a heap, what lies far above is another stack, and the bytes between are not worth a pause. */
    return addr - sp < WINDOW_GROWTH * window_bytes(capture, thread) &&
           mapping == snapshot_find_mapping(capture->snapshot, addr);
}

/* The wish that holds addr, or that a walk has run off the end of to get there; or NULL. */
static struct wish *find_wish(const struct capture *capture, struct thread_capture *own, uint64_t addr)
{
    for (size_t i = 0; i < wish_count(own); i++) {
        struct wish *wish = &own->wishes[i];
        if (addr >= wish->start && addr - wish->start < 2 * wish->size &&
            snapshot_find_mapping(capture->snapshot, wish->start) ==
                snapshot_find_mapping(capture->snapshot, addr))
            return wish;
    }
    return NULL;
}

bool copy_wish(const struct capture *capture, struct thread *thread, uint64_t addr, size_t size,
               enum stack_end *why)
{
    struct thread_capture *own = capture_of(thread);
    const uint64_t limit = capture->options.stack_bytes;
    uint8_t byte;
    *why = STACK_END_UNREADABLE;
    if (addr > UINT64_MAX - size || !process_read_memory(&capture->process, addr + size - 1, &byte, 1))
        return false;
    *why = STACK_END_BYTE_LIMIT;
    own->wished_ns = clock_now_ns();
    if (is_on_first_stack(capture, thread, addr)) {
        const uint64_t needed = addr + size - thread->registers.values[capture->snapshot->arch->sp];
        own->window_bytes = MAX(own->window_bytes, WINDOW_GROWTH * needed);
        return needed <= limit;
    }
    struct wish *wish = find_wish(capture, own, addr);
    if (wish) {
        const uint64_t needed = addr + size - wish->start;
        *wish = clip(capture, wish->start, 0, MIN(MAX(wish->size, WINDOW_GROWTH * needed), limit));
        return needed <= limit;
    }
    own->wishes[own->wish_count++ % MOST_WISHES] =
        clip(capture, addr, WISH_LEAD_BYTES, MIN(MAX(size, FIRST_WINDOW_BYTES), limit));
    return size <= limit;
}

void copy_wished(const struct capture *capture, struct thread *thread, uint64_t addr)
{
    const uint64_t sp = thread->registers.values[capture->snapshot->arch->sp];
    const struct wish *wish = find_wish(capture, capture_of(thread), addr);
    if (is_on_first_stack(capture, thread, addr))
        add_regions(capture, thread, clip(capture, sp, RED_ZONE_BYTES, window_bytes(capture, thread)));
    else if (wish)
        add_regions(capture, thread, *wish);
}

void copy_undo(struct thread *thread, size_t region_count)
{
    while (thread->regions.count > region_count)
        free(thread->regions.items[--thread->regions.count].bytes);
}
