/* Adds the parts of the address space up, by kind and by name. */
#include "analysis/memory_steps.h"

const struct memory_kind_names memory_kind_names[MEMORY_KIND_COUNT] = {
    [MEMORY_THREAD_STACK] = {"thread-stack", "thread stack", "thread stacks", "each is reserved whole"},
    [MEMORY_OTHER_STACK] = {"other-stack", "stack with no thread seen", "stacks with no thread seen",
                            "glibc keeps those of ended threads"},
    [MEMORY_STACK_GUARD] = {"stack-guard", "stack guard", "stack guards"},
    [MEMORY_HEAP] = {"heap", "main heap", "main heap"},
    [MEMORY_ARENA] = {"malloc-arena", "malloc arena", "malloc arenas",
                      "MALLOC_ARENA_MAX limits their number"},
    [MEMORY_UNTOUCHED] = {"untouched", "untouched reservation", "untouched reservations"},
    [MEMORY_UNDUMPED] = {"undumped", "anonymous memory, not dumped", "anonymous, not dumped"},
    [MEMORY_ANONYMOUS] = {"anonymous", "anonymous memory", "other anonymous memory"},
    [MEMORY_NAMED] = {"named-anonymous", "named anonymous memory", "named anonymous memory"},
    [MEMORY_GENERATED_CODE] = {"generated-code", "generated code", "generated code"},
    [MEMORY_CODE] = {"code", "module code", "module code", "it is read in as it runs"},
    [MEMORY_DATA] = {"data", "module data", "module data"},
    [MEMORY_FILE] = {"mapped-file", "mapped file", "mapped files", "they are read in as they are used"},
    [MEMORY_DELETED_FILE] = {"deleted-file", "deleted file", "deleted files"},
    [MEMORY_SHARED] = {"shared-memory", "shared memory", "shared memory",
                       "RSS counts only the pages that this process has touched"},
    [MEMORY_HUGE_PAGES] = {"huge-pages", "huge pages", "huge pages"},
    [MEMORY_DEVICE] = {"device", "device memory", "device memory"},
    [MEMORY_KERNEL] = {"kernel", "kernel pages", "kernel pages"},
};

struct permissions memory_permissions(const struct mapping *mapping)
{
    const uint32_t flags = mapping->flags;
    return (struct permissions){{flags & MAPPING_READ ? 'r' : '-', flags & MAPPING_WRITE ? 'w' : '-',
                                 flags & MAPPING_EXEC ? 'x' : '-', flags & MAPPING_SHARED ? 's' : 'p'}};
}

size_t memory_thread_count(const struct snapshot *snapshot)
{
    const uint64_t count = snapshot->usage.thread_count;
    return count <= SNAPSHOT_MAX_THREADS ? count : snapshot->threads.count;
}

static void add_part(struct memory_sum *sum, const struct memory_part *part)
{
    sum->kind = part->kind;
    sum->count++;
    for (int i = 0; i < MEASURE_COUNT; i++)
        sum->amounts.bytes[i] += part->amounts.bytes[i];
}

static int compare_sums(const void *left, const void *right)
{
    const struct memory_sum *a = left, *b = right;
    const int by_size = compare_u64(b->amounts.bytes[MEASURE_SIZE], a->amounts.bytes[MEASURE_SIZE]);
    return by_size ? by_size : a->name ? strcmp(a->name, b->name) : compare_u64(a->kind, b->kind);
}

static bool add_names(const struct memory_report *report, struct memory_sum *kind, struct arena *arena)
{
    /* These have names that say no more than their kind. */
    if (kind->kind == MEMORY_THREAD_STACK || kind->kind == MEMORY_HEAP || kind->kind == MEMORY_KERNEL)
        return true;
    CLEANUP(table_free) struct table by_name = {0};
    for (const struct memory_part *part = report->parts; part < report->parts + report->part_count; part++) {
        if (part->kind != kind->kind || !*part->name)
            continue;
        struct memory_sum *sum = table_intern(&by_name, part->name, strlen(part->name), sizeof *sum, NULL);
        if (!sum)
            return false;
        sum->name = part->name;
        add_part(sum, part);
    }
    struct memory_sum *names = ARENA_ARRAY(arena, struct memory_sum, table_count(&by_name) + 1);
    if (!names)
        return false;
    TABLE_FOR_EACH (const struct memory_sum, sum, &by_name)
        names[kind->name_count++] = *sum;
    qsort(names, kind->name_count, sizeof *names, compare_sums);
    kind->names = names;
    return true;
}

static bool add_up(struct memory_report *report, struct arena *arena)
{
    struct memory_sum by_kind[MEMORY_KIND_COUNT] = {0};
    for (const struct memory_part *part = report->parts; part < report->parts + report->part_count; part++) {
        add_part(&by_kind[part->kind], part);
        add_part(&report->total, part);
    }
    for (struct memory_sum *kind = by_kind; kind < by_kind + MEMORY_KIND_COUNT; kind++) {
        if (!kind->count)
            continue;
        if (!add_names(report, kind, arena))
            return false;
        report->kinds[report->kind_count++] = *kind;
    }
    qsort(report->kinds, report->kind_count, sizeof *report->kinds, compare_sums);
    return true;
}

static struct memory_report *make_table(struct snapshot *snapshot, const uint32_t *filter)
{
    struct memory_report *report = ARENA_NEW(&snapshot->arena, struct memory_report);
    if (!report)
        return NULL;
    bool has_usage = snapshot->mappings.count > 0;
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        has_usage &= mapping->usage != NULL;
    for (int i = MEASURE_RSS; i <= MEASURE_HUGETLB; i++)
        report->is_known[i] = has_usage;
    report->is_known[MEASURE_SIZE] = true;
    report->is_known[MEASURE_CORE] = has_usage || snapshot->origin == SNAPSHOT_CORE;
    report->is_known[MEASURE_DUMPED] = snapshot->origin != SNAPSHOT_LIVE;

    if (has_usage) {
        if (!(report->forecast = memory_forecast_core(snapshot, filter)))
            return NULL;
        filter = &report->forecast->filter;
    }
    report->parts = memory_find_parts(snapshot, filter, &report->part_count);
    return report->parts && add_up(report, &snapshot->arena) ? report : NULL;
}

struct snapstack_error *memory_explain(struct snapshot *snapshot, const uint32_t *filter,
                                       struct snapshot *earlier, struct memory_report **ret)
{
    struct memory_report *report = make_table(snapshot, filter);
    if (!report || !memory_add_sentences(snapshot, report))
        return error_no_memory();
    if (earlier) {
        const struct memory_report *before = make_table(earlier, NULL);
        if (!before || !(report->growth = memory_compare(snapshot, report, earlier, before)))
            return error_no_memory();
    }
    *ret = report;
    return NULL;
}
