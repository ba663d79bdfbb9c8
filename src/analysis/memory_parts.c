/* Cuts the mappings into parts of one kind each, and measures them. */
#include "analysis/memory_labels.h"
#include "analysis/memory_steps.h"

static enum memory_kind anonymous_kind(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct mapping_usage *usage = mapping->usage;
    if (strncmp(mapping->name, "[anon:", 6) == 0)
        return MEMORY_NAMED;
    if (usage)
        return usage->rss_bytes || usage->swap_bytes ? MEMORY_ANONYMOUS : MEMORY_UNTOUCHED;
    return snapshot->origin == SNAPSHOT_CORE && !mapping->dumped_bytes ? MEMORY_UNDUMPED : MEMORY_ANONYMOUS;
}

/* The kind of what nothing has claimed. */
static enum memory_kind plain_kind(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const uint64_t flags = mapping->usage ? mapping->usage->flags : 0;
    const bool is_code = mapping->flags & MAPPING_EXEC;
    if (filter_is_kernel_mapping(mapping))
        return MEMORY_KERNEL;
    if ((flags & USAGE_HUGETLB) || strcmp(mapping->name, "/anon_hugepage") == 0)
        return MEMORY_HUGE_PAGES;
    if (flags & USAGE_DEVICE)
        return MEMORY_DEVICE;
    if (strcmp(mapping->name, "[heap]") == 0)
        return MEMORY_HEAP;
    if (strcmp(mapping->name, "[stack]") == 0)
        return MEMORY_THREAD_STACK;
    if (filter_is_shared_memory(mapping))
        return is_code ? MEMORY_GENERATED_CODE : MEMORY_SHARED;
    if (mapping_is_private_anonymous(mapping) || strcmp(mapping->name, "/dev/zero") == 0)
        return is_code ? MEMORY_GENERATED_CODE : anonymous_kind(snapshot, mapping);
    if (!mapping_has_file(mapping))
        return MEMORY_SHARED;
    return mapping->flags & MAPPING_DELETED ? MEMORY_DELETED_FILE : MEMORY_FILE;
}

static struct memory_amounts measure(struct snapshot *snapshot, const struct mapping *mapping,
                                     const uint32_t *filter)
{
    static const struct mapping_usage none;
    const struct mapping_usage *usage = mapping->usage ? mapping->usage : &none;
    return (struct memory_amounts){{
        [MEASURE_SIZE] = mapping_size(mapping),
        [MEASURE_RSS] = usage->rss_bytes,
        [MEASURE_PSS] = usage->pss_bytes,
        [MEASURE_DIRTY] = usage->dirty_bytes,
        [MEASURE_SWAP] = usage->swap_bytes,
        [MEASURE_HUGETLB] = usage->hugetlb_bytes,
        [MEASURE_CORE] = filter ? filter_dump_bytes(snapshot, mapping, *filter) : mapping->dumped_bytes,
        [MEASURE_DUMPED] = mapping->dumped_bytes,
    }};
}

/* smaps counts a mapping as one, so the claim's share is an estimate. The sum stays exact. */
static void divide_amounts(struct memory_part *claimed, struct memory_part *rest, uint64_t used_bytes)
{
    const uint64_t claimed_bytes = claimed->end - claimed->start, rest_bytes = rest->end - rest->start;
    for (int i = 0; i < MEASURE_COUNT; i++) {
        const uint64_t whole = rest->amounts.bytes[i];
        const bool is_use = i >= MEASURE_RSS && i <= MEASURE_HUGETLB;
        const uint64_t share =
            MAX(MIN(whole, is_use ? used_bytes : claimed_bytes), whole - MIN(whole, rest_bytes));
        claimed->amounts.bytes[i] = share;
        rest->amounts.bytes[i] = whole - share;
    }
}

static bool is_divided(const struct mapping *mapping, const struct label *label)
{
    return label->claim_end && label->claim_end - label->claim_start < mapping_size(mapping);
}

/* Writes one part or two, and returns the place after them. */
static struct memory_part *make_parts(struct snapshot *snapshot, const struct mapping *mapping,
                                      const struct label *label, const uint32_t *filter,
                                      struct memory_part *out)
{
    struct memory_part rest = {
        .start = mapping->start,
        .end = mapping->end,
        .mapping = mapping,
        .name = mapping->name,
        .thread = label->thread,
        .thread_count = label->thread_count,
        .kind = plain_kind(snapshot, mapping),
        .amounts = measure(snapshot, mapping, filter),
    };
    struct memory_part claimed = rest;
    if (label->claim_end && rest.kind != MEMORY_HUGE_PAGES) {
        claimed.kind = label->kind;
        claimed.name = label->name ? label->name : mapping->name;
    }
    if (!is_divided(mapping, label)) {
        *out++ = claimed;
        return out;
    }
    const bool is_claim_first = label->claim_start == mapping->start;
    claimed.start = label->claim_start;
    claimed.end = label->claim_end;
    *(is_claim_first ? &rest.start : &rest.end) = is_claim_first ? claimed.end : claimed.start;
    struct memory_part *without_thread = label->kind == MEMORY_THREAD_STACK ? &rest : &claimed;
    without_thread->thread = NULL;
    without_thread->thread_count = 0;
    divide_amounts(&claimed, &rest, label->claim_used_bytes);
    *out++ = is_claim_first ? claimed : rest;
    *out++ = is_claim_first ? rest : claimed;
    return out;
}

const struct memory_part *memory_find_parts(struct snapshot *snapshot, const uint32_t *filter, size_t *count)
{
    CLEANUP(freep) struct label *labels = memory_label_mappings(snapshot);
    if (!labels)
        return NULL;
    const mapping_vector *mappings = &snapshot->mappings;
    *count = mappings->count;
    for (size_t i = 0; i < mappings->count; i++)
        *count += is_divided(&mappings->items[i], &labels[i]);
    struct memory_part *const parts = ARENA_ARRAY(&snapshot->arena, struct memory_part, *count + 1);
    struct memory_part *out = parts;
    for (size_t i = 0; out && i < mappings->count; i++)
        out = make_parts(snapshot, &mappings->items[i], &labels[i], filter, out);
    return parts;
}
