/* What has changed between two memory reports. */
#include <elf.h>

#include "analysis/memory_steps.h"

typedef VECTOR(struct memory_change) change_vector;

enum side { EARLIER = -1, LATER = 1 };

struct comparison {
    struct arena *arena;
    bool has_rss;
    change_vector changes;
};

/* Only smaps tells untouched memory from the rest, so the kinds are one unless both sides have it. */
static enum memory_kind comparable_kind(const struct comparison *comparison, enum memory_kind kind)
{
    return !comparison->has_rss && (kind == MEMORY_UNTOUCHED || kind == MEMORY_UNDUMPED) ? MEMORY_ANONYMOUS
                                                                                         : kind;
}

/* Wraps, where a damaged file has amounts that overflow. */
static void add_signed(int64_t *sum, enum side side, uint64_t bytes)
{
    *sum = (int64_t)(side == LATER ? (uint64_t)*sum + bytes : (uint64_t)*sum - bytes);
}

static void count_amounts(const struct comparison *comparison, struct memory_change *change, enum side side,
                          const struct memory_amounts *amounts)
{
    add_signed(&change->size_bytes, side, amounts->bytes[MEASURE_SIZE]);
    if (comparison->has_rss) {
        add_signed(&change->rss_bytes, side, amounts->bytes[MEASURE_RSS]);
        add_signed(&change->swap_bytes, side, amounts->bytes[MEASURE_SWAP]);
    }
}

static bool keep_change(struct comparison *comparison, struct memory_change change)
{
    if (!change.size_bytes && !change.rss_bytes && !change.swap_bytes)
        return true;
    /* The earlier snapshot may own the name. */
    change.name = change.name && *change.name ? arena_strdup(comparison->arena, change.name) : "";
    return change.name && VECTOR_PUSH(&comparison->changes, change);
}

/* A leak that has been swapped out is still a leak. */
static int compare_changes(const void *left, const void *right)
{
    const struct memory_change *a = left, *b = right;
    const double held_a = (double)a->rss_bytes + (double)a->swap_bytes;
    const double held_b = (double)b->rss_bytes + (double)b->swap_bytes;
    if (held_a != held_b)
        return held_a > held_b ? -1 : 1;
    if (a->size_bytes != b->size_bytes)
        return a->size_bytes > b->size_bytes ? -1 : 1;
    return compare_u64(a->start, b->start);
}

/* Moves the changes that were kept to the arena, in order. */
static const struct memory_change *take_changes(struct comparison *comparison, size_t *count)
{
    change_vector *changes = &comparison->changes;
    VECTOR_SORT(changes, compare_changes);
    *count = TAKE_AND_SET(changes->count, 0);
    struct memory_change *copy = ARENA_ARRAY(comparison->arena, struct memory_change, *count + 1);
    if (copy && *count)
        memcpy(copy, changes->items, *count * sizeof *copy);
    return copy;
}

static bool compare_kinds(struct comparison *comparison, const struct memory_report *earlier,
                          const struct memory_report *later)
{
    for (enum memory_kind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        struct memory_change change = {.kind = kind};
        for (enum side side = EARLIER; side <= LATER; side += 2) {
            const struct memory_report *report = side == LATER ? later : earlier;
            for (size_t i = 0; i < report->kind_count; i++)
                if (comparable_kind(comparison, report->kinds[i].kind) == kind)
                    count_amounts(comparison, &change, side, &report->kinds[i].amounts);
        }
        if (!keep_change(comparison, change))
            return false;
    }
    return true;
}

/* For two processes, whose addresses have nothing in common. */
static bool compare_names(struct comparison *comparison, const struct memory_report *earlier,
                          const struct memory_report *later)
{
    CLEANUP(table_free) struct table by_name = {0};
    for (enum side side = EARLIER; side <= LATER; side += 2) {
        const struct memory_report *report = side == LATER ? later : earlier;
        for (const struct memory_sum *kind = report->kinds; kind < report->kinds + report->kind_count;
             kind++) {
            for (size_t i = 0; i < kind->name_count; i++) {
                const struct memory_sum *sum = &kind->names[i];
                const char *key = arena_printf(&by_name.arena, "%d %s", sum->kind, sum->name);
                bool is_new;
                struct memory_change *change =
                    key ? table_intern(&by_name, key, strlen(key), sizeof *change, &is_new) : NULL;
                if (!change)
                    return false;
                change->kind = sum->kind;
                change->name = sum->name;
                change->event = side == EARLIER ? CHANGE_GONE : is_new ? CHANGE_NEW : CHANGE_RESIZED;
                count_amounts(comparison, change, side, &sum->amounts);
            }
        }
    }
    TABLE_FOR_EACH (const struct memory_change, change, &by_name)
        if (!keep_change(comparison, *change))
            return false;
    return true;
}

struct part_queue {
    const struct memory_part *next;
    const struct memory_part *end;
};

/* Mappings grow, split and merge, so the unit of comparison is a run of parts that overlap one another, or an
 * arena and its reserve. It goes by the name and kind of its fullest part. */
static struct memory_change take_run(const struct comparison *comparison, struct part_queue *earlier,
                                     struct part_queue *later)
{
    struct memory_change change = {.event = CHANGE_GONE};
    const struct memory_part *fullest = NULL;
    bool has_earlier = false, has_later = false;
    while (earlier->next < earlier->end || later->next < later->end) {
        const bool is_later = earlier->next == earlier->end ||
                              (later->next < later->end && later->next->start <= earlier->next->start);
        struct part_queue *queue = is_later ? later : earlier;
        const struct memory_part *part = queue->next;
        const bool is_arena_reserve = part->kind == MEMORY_ARENA && !(part->mapping->flags & MAPPING_WRITE);
        if (fullest && part->start >= change.end && !(is_arena_reserve && part->start == change.end))
            break;
        queue->next++;
        if (!fullest)
            change.start = part->start;
        change.end = MAX(change.end, part->end);
        count_amounts(comparison, &change, is_later ? LATER : EARLIER, &part->amounts);
        const enum memory_measure weight = comparison->has_rss ? MEASURE_RSS : MEASURE_SIZE;
        if (!fullest || (is_later && !has_later) ||
            (is_later == has_later && part->amounts.bytes[weight] > fullest->amounts.bytes[weight]))
            fullest = part;
        *(is_later ? &has_later : &has_earlier) = true;
    }
    if (has_later)
        change.event = has_earlier ? CHANGE_RESIZED : CHANGE_NEW;
    if (fullest) {
        change.kind = comparable_kind(comparison, fullest->kind);
        change.name = fullest->name;
        change.tid = fullest->thread && fullest->kind == MEMORY_THREAD_STACK ? fullest->thread->tid : 0;
    }
    return change;
}

static bool compare_mappings(struct comparison *comparison, const struct memory_report *earlier,
                             const struct memory_report *later)
{
    struct part_queue before = {earlier->parts, earlier->parts + earlier->part_count};
    struct part_queue after = {later->parts, later->parts + later->part_count};
    while (before.next < before.end || after.next < after.end)
        if (!keep_change(comparison, take_run(comparison, &before, &after)))
            return false;
    return true;
}

/* The kernel's random bytes are at another address for each start of a program. */
static bool is_same_process(const struct snapshot *earlier, const struct snapshot *later)
{
    const pid_t earlier_pid = earlier->inner_pid ? earlier->inner_pid : earlier->pid;
    const pid_t later_pid = later->inner_pid ? later->inner_pid : later->pid;
    const uint64_t earlier_mark = snapshot_auxv(earlier, AT_RANDOM),
                   later_mark = snapshot_auxv(later, AT_RANDOM);
    return earlier_pid == later_pid && (!earlier_mark || !later_mark || earlier_mark == later_mark);
}

const struct memory_growth *memory_compare(struct snapshot *snapshot, const struct memory_report *report,
                                           const struct snapshot *earlier,
                                           const struct memory_report *earlier_report)
{
    struct comparison comparison = {
        .arena = &snapshot->arena,
        .has_rss = report->is_known[MEASURE_RSS] && earlier_report->is_known[MEASURE_RSS],
    };
    const bool has_times = earlier->time_ns && snapshot->time_ns;
    const bool is_reversed = has_times && earlier->time_ns > snapshot->time_ns;
    struct memory_growth growth = {
        .since_path = arena_strdup(&snapshot->arena, earlier->input_path),
        .elapsed_ns = has_times && !is_reversed ? snapshot->time_ns - earlier->time_ns : UNKNOWN_AMOUNT,
        .has_rss = comparison.has_rss,
        .is_same_process = is_same_process(earlier, snapshot),
        .threads_before = memory_thread_count(earlier),
        .threads_now = memory_thread_count(snapshot),
    };
    if (is_reversed && growth.since_path)
        snapshot_note(snapshot, "%s is the later of the two, so growth shows as shrinking.",
                      growth.since_path);
    count_amounts(&comparison, &growth.total, EARLIER, &earlier_report->total.amounts);
    count_amounts(&comparison, &growth.total, LATER, &report->total.amounts);
    if (compare_kinds(&comparison, earlier_report, report))
        growth.kinds = take_changes(&comparison, &growth.kind_count);
    if ((growth.is_same_process ? compare_mappings : compare_names)(&comparison, earlier_report, report))
        growth.mappings = take_changes(&comparison, &growth.mapping_count);
    vector_free(&comparison.changes);
    return growth.kinds && growth.mappings ? arena_copy(&snapshot->arena, &growth, sizeof growth) : NULL;
}
