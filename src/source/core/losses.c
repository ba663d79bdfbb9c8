#include "source/core/losses.h"

#include <inttypes.h>

#include "base/units.h"
#include "source/core/file.h"

void losses_add(struct losses *losses, struct range range)
{
    const size_t count = losses->range_count;
    losses->lost_bytes += range.end - range.start;
    if (count == LOSSES_RANGE_COUNT || (count && losses->ranges[count - 1].end == range.start))
        losses->ranges[count - 1].end = range.end;
    else
        losses->ranges[losses->range_count++] = range;
}

void losses_pack(const struct losses *losses, struct packer *out)
{
    packer_word(out, losses->has_process_changed, 8);
    packer_word(out, losses->lost_bytes, 8);
    for (size_t i = 0; i < LOSSES_RANGE_COUNT; i++) {
        packer_word(out, losses->ranges[i].start, 8);
        packer_word(out, losses->ranges[i].end, 8);
    }
}

static struct losses unpack(struct cursor bytes)
{
    struct losses losses = {.has_process_changed = cursor_u64(&bytes) & 1};
    losses.lost_bytes = cursor_u64(&bytes);
    for (uint64_t end = 0; losses.range_count < LOSSES_RANGE_COUNT;) {
        struct range range = {.start = cursor_u64(&bytes)};
        range.end = cursor_u64(&bytes);
        if (range.start < end || range.end <= range.start)
            break;
        losses.ranges[losses.range_count++] = range;
        end = range.end;
    }
    return losses;
}

static bool keep_part(segment_vector *kept, struct program_header load, uint64_t start, uint64_t end)
{
    if (start >= end)
        return true;
    const uint64_t skip = MIN(start - load.start, load.file_bytes);
    load.offset += skip;
    load.file_bytes = MIN(load.file_bytes - skip, end - start);
    load.start = start;
    load.memory_bytes = end - start;
    return VECTOR_PUSH(kept, load);
}

static bool cut_out(segment_vector *loads, const struct losses *losses)
{
    CLEANUP(vector_free) segment_vector whole = TAKE_AND_SET(*loads, (segment_vector){0});
    VECTOR_FOR_EACH (load, &whole) {
        const uint64_t end = load->start + load->memory_bytes;
        uint64_t start = load->start;
        for (const struct range *lost = losses->ranges; lost < losses->ranges + losses->range_count; lost++) {
            if (!keep_part(loads, *load, start, MIN(lost->start, end)))
                return false;
            start = MAX(start, lost->end);
        }
        if (!keep_part(loads, *load, start, end))
            return false;
    }
    return true;
}

bool losses_apply(struct core *core)
{
    struct snapshot *snapshot = core->snapshot;
    uint8_t bytes[LOSSES_BYTES];
    const size_t size =
        core->losses_offset ? input_read(&core->input, core->losses_offset, bytes, sizeof bytes) : 0;
    const struct losses losses = unpack(cursor_over(bytes, size));
    if (losses.has_process_changed)
        snapshot_note(snapshot, "The process exited or ran another program while it was saved: of the "
                                "snapshot's memory, trust only the stacks.");
    if (losses.range_count)
        snapshot_note(snapshot,
                      "%s of memory between %#" PRIx64 " and %#" PRIx64
                      " went away before it could be saved; a debugger shows zeros in its place.",
                      units_bytes(losses.lost_bytes).text, losses.ranges[0].start,
                      losses.ranges[losses.range_count - 1].end);
    snapshot->is_partial |= losses.has_process_changed || losses.range_count;
    return !losses.range_count || cut_out(&core->loads, &losses);
}
