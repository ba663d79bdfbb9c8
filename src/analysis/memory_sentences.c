/* Says in words what the table shows, and how the process stands against its limits. */
#include "analysis/memory_steps.h"
#include "base/units.h"

#define MOST_CAUSES 4
/* A cause is named if it is at least one part in this many of the gap. */
#define CAUSE_SHARE 30

struct writer {
    struct arena *arena;
    struct memory_report *report;
    bool has_failed;
};

__attribute__((format(printf, 2, 3))) static const char *phrase(struct writer *writer, const char *format,
                                                                ...)
{
    const char *text = ARENA_PRINT_ARGUMENTS(writer->arena, format);
    writer->has_failed |= !text;
    return text ? text : "";
}

static void say(struct writer *writer, const char *sentence)
{
    struct memory_report *report = writer->report;
    if (report->sentence_count < ARRAY_COUNT(report->sentences))
        report->sentences[report->sentence_count++] = sentence;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 100;
}

/* Address space that holds nothing. */
static uint64_t gap_bytes(const struct memory_sum *sum)
{
    const uint64_t *bytes = sum->amounts.bytes;
    const uint64_t used = bytes[MEASURE_RSS] + bytes[MEASURE_SWAP] + bytes[MEASURE_HUGETLB];
    return bytes[MEASURE_SIZE] - MIN(bytes[MEASURE_SIZE], used);
}

static int compare_gaps(const void *left, const void *right)
{
    return compare_u64(gap_bytes(right), gap_bytes(left));
}

static void explain_gap(struct writer *writer)
{
    const struct memory_report *report = writer->report;
    const uint64_t *total = report->total.amounts.bytes, gap = gap_bytes(&report->total);
    struct memory_sum kinds[MEMORY_KIND_COUNT];
    memcpy(kinds, report->kinds, sizeof kinds);
    qsort(kinds, report->kind_count, sizeof *kinds, compare_gaps);
    size_t count = 0;
    while (count < MIN(report->kind_count, MOST_CAUSES) && gap_bytes(&kinds[count]) > gap / CAUSE_SHARE)
        count++;
    const char *causes = "";
    for (size_t i = 0; i < count; i++) {
        const struct memory_kind_names *names = &memory_kind_names[kinds[i].kind];
        causes = phrase(writer, "%s%s%s in %s%s", causes,
                        i == 0          ? ", chiefly "
                        : i + 1 < count ? ", "
                                        : " and ",
                        units_bytes(gap_bytes(&kinds[i])).text, names->many,
                        names->why_unused ? phrase(writer, " (%s)", names->why_unused) : "");
    }
    say(writer, phrase(writer, "Of %s mapped, %s is resident. %s is address space that takes no RAM%s.",
                       units_bytes(total[MEASURE_SIZE]).text, units_bytes(total[MEASURE_RSS]).text,
                       units_bytes(gap).text, causes));
    if (total[MEASURE_SWAP])
        say(writer,
            phrase(writer, "%s is in swap, which RSS leaves out.", units_bytes(total[MEASURE_SWAP]).text));
    if (total[MEASURE_HUGETLB])
        say(writer, phrase(writer, "%s is in huge pages, which take RAM although RSS leaves them out.",
                           units_bytes(total[MEASURE_HUGETLB]).text));
}

static void explain_cgroup(struct writer *writer, const struct process_usage *usage)
{
    if (usage->cgroup_used_bytes == UNKNOWN_AMOUNT) {
        say(writer, "No cgroup memory limit is visible from here.");
        return;
    }
    const char *standing =
        usage->cgroup_limit_bytes == UNKNOWN_AMOUNT
            ? "and has no memory limit"
            : phrase(writer, "of its %s limit (%.0f%%)", units_bytes(usage->cgroup_limit_bytes).text,
                     percent(usage->cgroup_used_bytes, usage->cgroup_limit_bytes));
    const char *throttle = usage->cgroup_high_bytes == UNKNOWN_AMOUNT
                               ? ""
                               : phrase(writer, " It is throttled above %s (memory.high).",
                                        units_bytes(usage->cgroup_high_bytes).text);
    say(writer,
        phrase(writer,
               "Its cgroup (v%ju) uses %s %s; %s of that is file cache that can be dropped.%s A cgroup "
               "counts the pages that its processes have touched, not what they have mapped, so its "
               "limit never refuses an allocation: at the limit the kernel reclaims, and then kills.",
               (uintmax_t)usage->cgroup_version, units_bytes(usage->cgroup_used_bytes).text, standing,
               units_bytes(usage->cgroup_cache_bytes).text, throttle));
}

static void explain_address_space_limit(struct writer *writer, const struct process_usage *usage)
{
    const uint64_t size = writer->report->total.amounts.bytes[MEASURE_SIZE];
    const uint64_t limit = usage->address_space_limit_bytes;
    const char *standing = limit == UNKNOWN_AMOUNT ? "is not set"
                                                   : phrase(writer, "is %s, of which %.0f%% is taken",
                                                            units_bytes(limit).text, percent(size, limit));
    say(writer,
        phrase(writer, "RLIMIT_AS (ulimit -v) %s. It counts all that is mapped, touched or not.", standing));
}

static void explain_core(struct writer *writer, const struct process_usage *usage)
{
    const struct core_forecast *forecast = writer->report->forecast;
    const char *holes = "", *cut = "";
    if (forecast->data_bytes < forecast->file_bytes / 10 * 9)
        holes = phrase(writer,
                       ": a mapping with one written page is dumped whole. About %s of that is data, and the "
                       "rest holes, which take no disk unless the core is piped or copied",
                       units_bytes(forecast->data_bytes).text);
    if (usage->core_limit_bytes == 0)
        cut = " RLIMIT_CORE (ulimit -c) is 0, so none is written unless core_pattern is a pipe.";
    else if (usage->core_limit_bytes < forecast->data_bytes)
        cut = phrase(writer, " RLIMIT_CORE (ulimit -c) would cut it at %s.",
                     units_bytes(usage->core_limit_bytes).text);
    say(writer, phrase(writer, "Under %s 0x%x a core would be %s%s.%s",
                       forecast->filter_is_own ? "its coredump_filter" : "the filter", forecast->filter,
                       units_bytes(forecast->file_bytes).text, holes, cut));
}

bool memory_add_sentences(struct snapshot *snapshot, struct memory_report *report)
{
    struct writer writer = {.arena = &snapshot->arena, .report = report};
    const uint64_t *total = report->total.amounts.bytes;
    if (report->is_known[MEASURE_DUMPED])
        say(&writer, phrase(&writer, "The %s holds %s of the %s that was mapped.",
                            snapshot->origin == SNAPSHOT_CORE ? "core" : "snapshot",
                            units_bytes(total[MEASURE_DUMPED]).text, units_bytes(total[MEASURE_SIZE]).text));
    if (!report->is_known[MEASURE_RSS]) {
        say(&writer,
            "The RSS of its mappings is unknown: a core does not record it, and a snapshot only if it "
            "is saved from a live process with --memory.");
        return !writer.has_failed;
    }
    explain_gap(&writer);
    explain_cgroup(&writer, &snapshot->usage);
    if (snapshot->usage.limits_are_known == 1)
        explain_address_space_limit(&writer, &snapshot->usage);
    explain_core(&writer, &snapshot->usage);
    return !writer.has_failed;
}
