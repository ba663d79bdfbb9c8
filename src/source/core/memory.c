/* The target's memory, as the segments of a core hold it. */
#include "source/core/file.h"

/* Most stacks fit, and one read costs about as much as copying this. */
#define FIRST_WINDOW_BYTES (16 * KIB)
/* A window counts as this much at least, which bounds their number. */
#define LEAST_CHARGE_BYTES (4 * KIB)

size_t core_load_index(const struct core *core, uint64_t addr)
{
    size_t low = 0;
    for (size_t high = core->loads.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const struct program_header *load = &core->loads.items[middle];
        if (load->start + load->memory_bytes <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct program_header *core_find_load(const struct core *core, uint64_t addr)
{
    const size_t index = core_load_index(core, addr);
    return index < core->loads.count && core->loads.items[index].start <= addr ? &core->loads.items[index]
                                                                               : NULL;
}

uint64_t core_held_bytes(const struct core *core, const struct program_header *load)
{
    return load->offset < core->input.size ? MIN(load->file_bytes, core->input.size - load->offset) : 0;
}

size_t core_read_memory(struct reader *reader, uint64_t addr, void *buffer, size_t size)
{
    struct core *core = (struct core *)reader;
    size_t done = 0;
    while (done < size) {
        const struct program_header *load = core_find_load(core, addr + done);
        const uint64_t skip = load ? addr + done - load->start : 0;
        if (load && core->is_saved && skip >= load->file_bytes) {
            const size_t part = MIN(size - done, load->memory_bytes - skip);
            memset((uint8_t *)buffer + done, 0, part);
            done += part;
            continue;
        }
        if (!load || skip >= core_held_bytes(core, load))
            break;
        const size_t part = MIN(size - done, core_held_bytes(core, load) - skip);
        const size_t got = input_read(&core->input, load->offset + skip, (uint8_t *)buffer + done, part);
        done += got;
        if (got < part)
            break;
    }
    return done;
}

static enum stack_end why_absent(const struct core *core, uint64_t addr)
{
    const struct program_header *load = core_find_load(core, addr);
    if (!load || !(load->flags & PF_W))
        return STACK_END_UNREADABLE;
    if (addr - load->start >= load->file_bytes)
        return STACK_END_NOT_DUMPED;
    return addr - load->start >= core_held_bytes(core, load) ? STACK_END_TRUNCATED : STACK_END_UNREADABLE;
}

/* Real threads do not share stacks. If they could, a small file would make us copy and walk without end. */
static bool has_copied_too_much(struct core *core)
{
    const uint64_t slack_bytes = core->snapshot->threads.count * 4 * FIRST_WINDOW_BYTES + MIB;
    if (core->all_stack_bytes / 2 <= core->input.size + slack_bytes)
        return false;
    snapshot_note(core->snapshot, "The core is damaged: its threads claim more stack than the file holds.");
    return true;
}

enum stack_read core_read_stack(struct reader *reader, struct thread *thread, uint64_t addr, size_t size,
                                enum stack_end *why)
{
    struct core *core = (struct core *)reader;
    /* One window is cheap to read again, and those of thousands of threads would be most of our memory. */
    if (core->last_thread && core->last_thread != thread && core->last_thread->regions.count == 1)
        thread_drop_regions(core->last_thread);
    core->last_thread = thread;
    uint64_t copied_bytes = 0;
    VECTOR_FOR_EACH (region, &thread->regions)
        copied_bytes += MAX(region->size, LEAST_CHARGE_BYTES);
    const struct program_header *load = has_copied_too_much(core) ? NULL : core_find_load(core, addr);
    *why = load ? STACK_END_BYTE_LIMIT : STACK_END_UNREADABLE;
    if (!load || copied_bytes + size > core->stack_bytes)
        return STACK_READ_FAILED;

    /* Windows grow with the stack, so that a deep one has few; a walk may step back a little. */
    const uint64_t allowed_bytes = core->stack_bytes - copied_bytes;
    const uint64_t below_bytes = MIN(MIN(addr - load->start, RED_ZONE_BYTES), allowed_bytes - size);
    const uint64_t wanted_bytes = MIN(MAX(FIRST_WINDOW_BYTES, copied_bytes / 4), allowed_bytes - below_bytes);
    const uint64_t above_bytes = MAX(MIN(wanted_bytes, load->start + load->memory_bytes - addr), size);
    struct region *region = thread_add_region(thread, addr - below_bytes, below_bytes + above_bytes);
    *why = STACK_END_UNREADABLE;
    if (!region)
        return STACK_READ_FAILED;
    region->size = core_read_memory(reader, region->start, region->bytes, region->size);
    core->all_stack_bytes += region->size;
    if (region->size >= below_bytes + size)
        return STACK_READ_OK;
    *why = why_absent(core, MAX(addr, region->start + region->size));
    free(region->bytes);
    thread->regions.count--;
    return STACK_READ_FAILED;
}
