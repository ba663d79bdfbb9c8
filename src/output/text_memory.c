#include "output/text_memory.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/units.h"

#define LABEL_COLUMNS 30
#define AMOUNT_COLUMNS 9
#define BAR_COLUMNS 10
#define SENTENCE_COLUMNS 100
#define MOST_NAMES 4
#define MOST_CHANGES 12
/* A name gets a row if it is at least one part in this many of the size or the RSS. */
#define NAME_SHARE 200

static const char *const measure_headings[MEASURE_COUNT] = {"size", "RSS",  "PSS",     "dirty",
                                                            "swap", "huge", "in core", "dumped"};

static bool shows_measure(const struct memory_report *report, enum memory_measure measure)
{
    const uint64_t *total = report->total.amounts.bytes;
    if (measure == MEASURE_HUGETLB)
        return total[measure] > 0;
    if (measure == MEASURE_CORE && !report->forecast)
        return report->is_known[measure] && total[measure] != total[MEASURE_DUMPED];
    return report->is_known[measure];
}

/* What the bar sets against the size. */
static enum memory_measure bar_measure(const struct memory_report *report)
{
    return report->is_known[MEASURE_RSS] ? MEASURE_RSS : MEASURE_DUMPED;
}

static void write_headings(struct sink *sink, const struct memory_report *report, int label_columns,
                           const char *label)
{
    text_print(sink, STYLE_FAINT, "  %-*s", label_columns, label);
    for (enum memory_measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (shows_measure(report, measure))
            text_print(sink, STYLE_FAINT, "%*s", AMOUNT_COLUMNS, measure_headings[measure]);
}

static void write_amounts(struct sink *sink, const struct memory_report *report,
                          const struct memory_amounts *amounts, enum text_style style)
{
    for (enum memory_measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (shows_measure(report, measure))
            text_print(sink, style, "%*s", AMOUNT_COLUMNS,
                       amounts->bytes[measure] ? units_bytes(amounts->bytes[measure]).text : "-");
}

static void write_bar(struct sink *sink, const struct memory_report *report,
                      const struct memory_amounts *amounts)
{
    const uint64_t *bytes = amounts->bytes;
    const double filled = (double)bytes[bar_measure(report)] + (double)bytes[MEASURE_HUGETLB];
    const double cells = filled * BAR_COLUMNS / (double)MAX(bytes[MEASURE_SIZE], 1);
    char bar[BAR_COLUMNS + 1] = {0};
    for (int i = 0; i < BAR_COLUMNS; i++)
        bar[i] = cells >= i + 0.5 ? '#' : '.';
    fprintf(sink->out, "  %s", bar);
}

/* A label that is too long gets a line of its own. */
static void write_label(struct sink *sink, enum text_style style, int indent, const char *safe_label)
{
    const size_t room = (size_t)(LABEL_COLUMNS - indent);
    text_print(sink, style, "  %*s%s", indent, "", safe_label);
    const size_t width = escape_width(safe_label);
    if (width > room)
        fprintf(sink->out, "\n  %*s", LABEL_COLUMNS, "");
    else
        fprintf(sink->out, "%*s", (int)(room - width), "");
}

static void write_sum(struct sink *sink, const struct memory_report *report, const struct memory_sum *sum,
                      const char *label, enum text_style style)
{
    write_label(sink, style, 0, label);
    text_print(sink, style, "%7s", units_count(sum->count).text);
    write_amounts(sink, report, &sum->amounts, style);
    write_bar(sink, report, &sum->amounts);
    fputc('\n', sink->out);
}

static bool is_notable(const struct memory_report *report, const struct memory_sum *sum)
{
    const uint64_t *total = report->total.amounts.bytes;
    return sum->kind == MEMORY_NAMED || sum->kind == MEMORY_DELETED_FILE ||
           sum->amounts.bytes[MEASURE_SIZE] > total[MEASURE_SIZE] / NAME_SHARE ||
           sum->amounts.bytes[bar_measure(report)] > total[bar_measure(report)] / NAME_SHARE;
}

static void write_names(struct sink *sink, const struct memory_report *report, const struct memory_sum *kind)
{
    const size_t most = kind->kind == MEMORY_NAMED ? 3 * MOST_NAMES : MOST_NAMES;
    size_t shown = 0;
    for (size_t i = 0; i < kind->name_count && shown < most; i++) {
        const struct memory_sum *sum = &kind->names[i];
        if (!is_notable(report, sum))
            continue;
        const bool is_module = kind->kind == MEMORY_CODE || kind->kind == MEMORY_DATA;
        const bool is_long_path = sum->name[0] == '/' && strlen(sum->name) > LABEL_COLUMNS - 2;
        write_label(sink, STYLE_FAINT, 2,
                    text_safe(sink, is_module || is_long_path ? file_base_name(sum->name) : sum->name));
        text_print(sink, STYLE_FAINT, "%7s", units_count(sum->count).text);
        write_amounts(sink, report, &sum->amounts, STYLE_FAINT);
        fputc('\n', sink->out);
        shown++;
    }
}

static void write_kinds(struct sink *sink, const struct memory_report *report)
{
    write_headings(sink, report, LABEL_COLUMNS + 7, "kind                         mappings");
    text_print(sink, STYLE_FAINT, "  %s\n", report->is_known[MEASURE_RSS] ? "resident" : "in file");
    for (const struct memory_sum *kind = report->kinds; kind < report->kinds + report->kind_count; kind++) {
        write_sum(sink, report, kind, memory_kind_names[kind->kind].many, STYLE_PLAIN);
        write_names(sink, report, kind);
    }
    write_sum(sink, report, &report->total, "total", STYLE_HEADING);
}

const char *text_part_description(struct sink *sink, const struct memory_part *part)
{
    struct arena *arena = &sink->scratch;
    const char *text = memory_kind_names[part->kind].one;
    if (*part->name)
        text = arena_printf(
            arena, "%s %s%s", text, part->name,
            part->mapping->flags & MAPPING_DELETED && part->kind != MEMORY_SHARED ? DELETED_ENDING : "");
    const struct thread *thread = part->thread;
    if (text && thread) {
        const bool is_own = part->kind == MEMORY_THREAD_STACK || part->kind == MEMORY_STACK_GUARD;
        const char *const quote = *thread->name ? "\"" : "";
        text = arena_printf(arena, "%s%s %d%s%s%s%s", text, is_own ? " of" : ", with the stack of",
                            thread->tid, *quote ? " " : "", quote, thread->name, quote);
    }
    if (text && part->thread_count > 1)
        text = arena_printf(arena, "%s and %u more", text, part->thread_count - 1);
    return text_safe(sink, text);
}

static void write_parts(struct sink *sink, const struct memory_report *report)
{
    fputc('\n', sink->out);
    write_headings(sink, report, 21, "address");
    text_print(sink, STYLE_FAINT, "  kind\n");
    for (const struct memory_part *part = report->parts; part < report->parts + report->part_count; part++) {
        fprintf(sink->out, "  %16jx %s", (uintmax_t)part->start, memory_permissions(part->mapping).text);
        write_amounts(sink, report, &part->amounts, STYLE_PLAIN);
        fprintf(sink->out, "  %s\n", text_part_description(sink, part));
    }
}

static void write_sentence(struct sink *sink, const char *text)
{
    while (strlen(text) > SENTENCE_COLUMNS) {
        const char *blank = memrchr(text, ' ', SENTENCE_COLUMNS);
        if (!blank)
            break;
        fprintf(sink->out, "  %.*s\n", (int)(blank - text), text);
        text = blank + 1;
    }
    fprintf(sink->out, "  %s\n", text);
}

static void write_filter_bits(struct sink *sink, const struct core_forecast *forecast)
{
    for (enum filter_bit bit = 0; bit < FILTER_BIT_COUNT; bit++) {
        if (!forecast->bit_bytes[bit])
            continue;
        const bool is_set = forecast->filter & 1U << bit;
        text_print(sink, is_set ? STYLE_PLAIN : STYLE_FAINT, "    bit %d  0x%03x  %-20s %-16s%*s\n", bit,
                   1U << bit, filter_bit_name(bit), is_set ? "set, costs" : "clear, would add",
                   AMOUNT_COLUMNS, units_bytes(forecast->bit_bytes[bit]).text);
    }
}

static void write_difference(struct sink *sink, enum text_style style, int64_t bytes)
{
    const uint64_t magnitude = bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes;
    char text[sizeof(struct units) + 1];
    snprintf(text, sizeof text, "%c%s", bytes < 0 ? '-' : '+', bytes ? units_bytes(magnitude).text : "");
    text_print(sink, style, "%*s", AMOUNT_COLUMNS + 2, bytes ? text : "-");
}

static void write_change(struct sink *sink, const struct memory_growth *growth,
                         const struct memory_change *change, enum text_style style, const char *label)
{
    write_difference(sink, style, change->size_bytes);
    if (growth->has_rss) {
        write_difference(sink, style, change->rss_bytes);
        write_difference(sink, style, change->swap_bytes);
    }
    text_print(sink, style, "  %s\n", text_safe(sink, label));
}

static void write_change_headings(struct sink *sink, const struct memory_growth *growth, const char *label)
{
    const int columns = AMOUNT_COLUMNS + 2;
    text_print(sink, STYLE_FAINT, "%*s", columns, "size");
    if (growth->has_rss)
        text_print(sink, STYLE_FAINT, "%*s%*s", columns, "RSS", columns, "swap");
    text_print(sink, STYLE_FAINT, "  %s\n", label);
}

static const char *describe_change(struct arena *arena, const struct memory_change *change)
{
    static const char *const events[] = {
        [CHANGE_RESIZED] = "", [CHANGE_NEW] = " (new)", [CHANGE_GONE] = " (gone)"};
    char range[40] = "", thread[24] = "";
    if (change->end)
        snprintf(range, sizeof range, "%jx-%jx ", (uintmax_t)change->start, (uintmax_t)change->end);
    if (change->tid)
        snprintf(thread, sizeof thread, " of %d", change->tid);
    return arena_printf(arena, "%s%s%s%s%s%s", range, memory_kind_names[change->kind].one,
                        *change->name ? " " : "", change->name, thread, events[change->event]);
}

static void write_growth(struct sink *sink, const struct memory_growth *growth)
{
    fputc('\n', sink->out);
    text_print(sink, STYLE_HEADING, "Growth since %s", text_safe(sink, growth->since_path));
    if (growth->elapsed_ns != UNKNOWN_AMOUNT)
        fprintf(sink->out, ", %s earlier", units_duration(growth->elapsed_ns).text);
    fprintf(sink->out, "\n  Threads: %zu then, %zu now (%+jd).\n", growth->threads_before,
            growth->threads_now, (intmax_t)growth->threads_now - (intmax_t)growth->threads_before);
    if (!growth->has_rss)
        write_sentence(sink,
                       "Only sizes are compared. For RSS, each side must be live or saved with --memory.");
    if (!growth->is_same_process)
        write_sentence(sink, "That was another process, so mappings are matched by name, not by address.");
    write_change_headings(sink, growth, "kind");
    for (size_t i = 0; i < growth->kind_count; i++)
        write_change(sink, growth, &growth->kinds[i], STYLE_PLAIN,
                     memory_kind_names[growth->kinds[i].kind].many);
    write_change(sink, growth, &growth->total, STYLE_HEADING, "total");
    if (!growth->mapping_count)
        return;
    fputc('\n', sink->out);
    write_change_headings(sink, growth, "mapping");
    const size_t shown =
        sink->options.no_group ? growth->mapping_count : MIN(growth->mapping_count, MOST_CHANGES);
    for (const struct memory_change *change = growth->mappings; change < growth->mappings + shown; change++)
        write_change(sink, growth, change, STYLE_PLAIN, describe_change(&sink->scratch, change));
    if (shown < growth->mapping_count)
        text_print(sink, STYLE_FAINT, "  and %s more; --no-group lists them all\n",
                   units_count(growth->mapping_count - shown).text);
}

void text_write_memory(const struct process_report *process, struct sink *sink)
{
    const struct memory_report *report = process->memory;
    if (!report)
        return;
    fputc('\n', sink->out);
    text_print(sink, STYLE_HEADING, "Memory of process %d\n", process->snapshot->pid);
    write_kinds(sink, report);
    if (sink->options.no_group)
        write_parts(sink, report);
    fputc('\n', sink->out);
    for (size_t i = 0; i < report->sentence_count; i++)
        write_sentence(sink, report->sentences[i]);
    if (report->forecast)
        write_filter_bits(sink, report->forecast);
    if (report->growth)
        write_growth(sink, report->growth);
}
