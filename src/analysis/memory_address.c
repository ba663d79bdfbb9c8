/* What is at one address. */
#include "analysis/memory_steps.h"
#include "symbol/symbol.h"

static int find_residence(struct snapshot *snapshot, const struct mapping *mapping, uint64_t addr)
{
    struct reader *reader = snapshot->reader;
    if (reader->ops->is_resident)
        return reader->ops->is_resident(reader, addr);
    if (!mapping->usage)
        return -1;
    const uint64_t bytes = mapping->usage->rss_bytes + mapping->usage->hugetlb_bytes;
    return bytes == 0 ? 0 : bytes == mapping_size(mapping) ? 1 : -1;
}

static int find_whether_dumped(struct snapshot *snapshot, uint64_t addr)
{
    uint8_t byte;
    return snapshot->origin == SNAPSHOT_LIVE ? -1 : snapshot_read_fresh(snapshot, addr, &byte, 1) == 1;
}

static bool part_holds(const struct memory_part *part, uint64_t addr)
{
    return addr >= part->start && addr < part->end;
}

/* A frame reaches from its stack pointer to its caller's, unless the caller is on another stack. */
static bool find_frame(const struct arch *arch, const struct thread *thread, struct address_report *report)
{
    const struct frame *const frames = thread->stack.frames.items;
    size_t number = 0;
    for (size_t i = 0; i + 1 < thread->stack.frames.count; i++) {
        number += frames[i].location ? frames[i].location->call_count : 1;
        const uint64_t low = frames[i].sp - (i == 0 && arch == &arch_x86_64 ? RED_ZONE_BYTES : 0);
        if (report->addr >= low && report->addr < frames[i + 1].sp &&
            part_holds(report->part, frames[i].sp) && part_holds(report->part, frames[i + 1].sp - 1)) {
            report->thread = thread;
            report->place = STACK_PLACE_FRAME;
            report->frame = &frames[i];
            report->frame_number = number - 1;
            return true;
        }
    }
    return false;
}

static void find_stack_place(const struct snapshot *snapshot, struct address_report *report)
{
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        if (!(*thread)->has_exited && find_frame(snapshot->arch, *thread, report))
            return;
    const struct memory_part *part = report->part;
    if (part->thread_count != 1 || (part->kind != MEMORY_THREAD_STACK && part->kind != MEMORY_STACK_GUARD))
        return;
    report->thread = part->thread;
    VECTOR_FOR_EACH (frame, &part->thread->stack.frames) {
        if (part_holds(part, frame->sp)) {
            report->place = report->addr < frame->sp ? STACK_PLACE_UNUSED : STACK_PLACE_ABOVE;
            return;
        }
    }
}

static bool find_symbol(struct symbol_scope *symbols, struct address_report *report)
{
    report->symbol = symbol_name_at(symbols, report->addr, &report->symbol_offset);
    if (!(report->part->mapping->flags & MAPPING_EXEC) && report->part->kind != MEMORY_CODE)
        return true;
    report->location = symbol_locate(symbols, report->addr);
    return report->location;
}

struct snapstack_error *memory_explain_address(struct snapshot *snapshot, struct symbol_scope *symbols,
                                               uint64_t addr, struct address_report **ret)
{
    size_t count;
    const struct memory_part *parts = memory_find_parts(snapshot, NULL, &count);
    struct address_report *report = ARENA_NEW(&snapshot->arena, struct address_report);
    if (!parts || !report)
        return error_no_memory();
    *report = (struct address_report){.addr = addr, .is_resident = -1, .is_dumped = -1};
    size_t index = 0;
    while (index < count && parts[index].end <= addr)
        index++;
    if (index < count && part_holds(&parts[index], addr)) {
        report->part = &parts[index];
        /* First, since looking for a symbol may bring the page in. */
        report->is_resident = find_residence(snapshot, report->part->mapping, addr);
        report->is_dumped = find_whether_dumped(snapshot, addr);
        find_stack_place(snapshot, report);
        if (!find_symbol(symbols, report))
            return error_no_memory();
    } else {
        report->below = index > 0 ? &parts[index - 1] : NULL;
        report->above = index < count ? &parts[index] : NULL;
    }
    *ret = report;
    return NULL;
}
