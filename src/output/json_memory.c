#include "output/json_memory.h"

#include "base/clock.h"

static const char *const measure_keys[MEASURE_COUNT] = {"size", "rss",     "pss",       "dirty",
                                                        "swap", "hugetlb", "core_size", "dumped"};

static void put_amounts(json_object *object, const struct memory_report *report,
                        const struct memory_amounts *amounts)
{
    for (int i = 0; i < MEASURE_COUNT; i++)
        json_put(object, measure_keys[i],
                 json_amount(report->is_known[i] ? amounts->bytes[i] : UNKNOWN_AMOUNT));
}

static json_object *json_name(const char *name)
{
    return json_text(*name ? name : NULL);
}

json_object *json_memory_part(const struct memory_part *part)
{
    json_object *object = json_object_new_object();
    json_put(object, "start", json_hex(part->start));
    json_put(object, "end", json_hex(part->end));
    json_put(object, "permissions", json_text(memory_permissions(part->mapping).text));
    json_put(object, "kind", json_text(memory_kind_names[part->kind].key));
    json_put(object, "name", json_name(part->name));
    if (mapping_has_file(part->mapping)) {
        json_put(object, "offset", json_hex(part->mapping->offset));
        json_put(object, "deleted", json_object_new_boolean((part->mapping->flags & MAPPING_DELETED) != 0));
    }
    json_put(object, "tid", part->thread ? json_object_new_int(part->thread->tid) : NULL);
    return object;
}

/* A tree of all mappings would take 2 KB for each, so they are made and written one at a time. */
static int serialize_parts(json_object *array, struct printbuf *out, int level, int flags)
{
    (void)level;
    const struct memory_report *report = json_object_get_userdata(array);
    int result = printbuf_strappend(out, "[");
    for (size_t i = 0; i < report->part_count && result >= 0; i++) {
        json_object *object = json_memory_part(&report->parts[i]);
        put_amounts(object, report, &report->parts[i].amounts);
        size_t length;
        const char *text = json_object_to_json_string_length(object, flags, &length);
        result = text && (i == 0 || printbuf_strappend(out, ",") >= 0)
                     ? printbuf_memappend(out, text, (int)length)
                     : -1;
        json_object_put(object);
    }
    return result < 0 ? result : printbuf_strappend(out, "]");
}

static void put_kinds(json_object *memory, const struct memory_report *report)
{
    json_object *kinds = json_put(memory, "kinds", json_object_new_object());
    for (const struct memory_sum *kind = report->kinds; kind < report->kinds + report->kind_count; kind++) {
        json_object *object = json_put(kinds, memory_kind_names[kind->kind].key, json_object_new_object());
        json_put(object, "count", json_amount(kind->count));
        put_amounts(object, report, &kind->amounts);
        json_object *names = json_put(object, "names", json_object_new_array());
        for (size_t i = 0; i < kind->name_count; i++) {
            json_object *named = json_append(names, json_object_new_object());
            json_put(named, "name", json_text(kind->names[i].name));
            json_put(named, "count", json_amount(kind->names[i].count));
            put_amounts(named, report, &kind->names[i].amounts);
        }
    }
}

static json_object *json_forecast(const struct core_forecast *forecast)
{
    json_object *object = json_object_new_object();
    json_put(object, "filter", json_hex(forecast->filter));
    json_put(object, "data_size", json_amount(forecast->data_bytes));
    json_object *bits = json_put(object, "bits", json_object_new_object());
    for (enum filter_bit bit = 0; bit < FILTER_BIT_COUNT; bit++) {
        json_object *entry = json_put(bits, filter_bit_name(bit), json_object_new_object());
        json_put(entry, "bit", json_amount(bit));
        json_put(entry, "set", json_object_new_boolean((forecast->filter & 1U << bit) != 0));
        json_put(entry, "size", json_amount(forecast->bit_bytes[bit]));
    }
    return object;
}

static json_object *json_limits(const struct process_usage *usage)
{
    json_object *object = json_object_new_object();
    json_put(object, "address_space", json_amount(usage->address_space_limit_bytes));
    json_put(object, "core", json_amount(usage->core_limit_bytes));
    const bool has_cgroup = usage->cgroup_used_bytes != UNKNOWN_AMOUNT;
    json_object *cgroup = json_put(object, "cgroup", has_cgroup ? json_object_new_object() : NULL);
    json_put(cgroup, "version", json_amount(usage->cgroup_version));
    json_put(cgroup, "limit", json_amount(usage->cgroup_limit_bytes));
    json_put(cgroup, "high", json_amount(usage->cgroup_high_bytes));
    json_put(cgroup, "used", json_amount(usage->cgroup_used_bytes));
    json_put(cgroup, "cache", json_amount(usage->cgroup_cache_bytes));
    return object;
}

static void put_change(json_object *object, const struct memory_growth *growth,
                       const struct memory_change *change)
{
    json_put(object, "size", json_object_new_int64(change->size_bytes));
    json_put(object, "rss", growth->has_rss ? json_object_new_int64(change->rss_bytes) : NULL);
    json_put(object, "swap", growth->has_rss ? json_object_new_int64(change->swap_bytes) : NULL);
}

static json_object *json_growth(const struct memory_growth *growth)
{
    static const char *const events[] = {
        [CHANGE_RESIZED] = "changed", [CHANGE_NEW] = "new", [CHANGE_GONE] = "gone"};
    json_object *object = json_object_new_object();
    put_change(object, growth, &growth->total);
    json_put(object, "since", json_text(growth->since_path));
    json_put(object, "elapsed_ms",
             growth->elapsed_ns == UNKNOWN_AMOUNT ? NULL : json_amount(growth->elapsed_ns / NS_PER_MS));
    json_put(object, "same_process", json_object_new_boolean(growth->is_same_process));
    json_put(object, "threads",
             json_object_new_int64((int64_t)growth->threads_now - (int64_t)growth->threads_before));
    json_object *kinds = json_put(object, "kinds", json_object_new_object());
    for (const struct memory_change *kind = growth->kinds; kind < growth->kinds + growth->kind_count; kind++)
        put_change(json_put(kinds, memory_kind_names[kind->kind].key, json_object_new_object()), growth,
                   kind);
    json_object *mappings = json_put(object, "mappings", json_object_new_array());
    for (size_t i = 0; i < growth->mapping_count; i++) {
        const struct memory_change *change = &growth->mappings[i];
        json_object *entry = json_append(mappings, json_object_new_object());
        json_put(entry, "start", change->end ? json_hex(change->start) : NULL);
        json_put(entry, "end", change->end ? json_hex(change->end) : NULL);
        json_put(entry, "kind", json_text(memory_kind_names[change->kind].key));
        json_put(entry, "name", json_name(change->name));
        json_put(entry, "tid", change->tid ? json_object_new_int(change->tid) : NULL);
        json_put(entry, "event", json_text(events[change->event]));
        put_change(entry, growth, change);
    }
    return object;
}

void json_put_memory(json_object *object, const struct process_report *process)
{
    const struct memory_report *report = process->memory;
    if (!report)
        return;
    json_object *memory = json_put(object, "memory", json_object_new_object());
    struct memory_amounts total = report->total.amounts;
    if (report->forecast)
        total.bytes[MEASURE_CORE] = report->forecast->file_bytes;
    put_amounts(memory, report, &total);
    json_put(memory, "core", report->forecast ? json_forecast(report->forecast) : NULL);
    const struct process_usage *usage = &process->snapshot->usage;
    json_put(memory, "limits", usage->limits_are_known == 1 ? json_limits(usage) : NULL);
    json_object *sentences = json_put(memory, "explanation", json_object_new_array());
    for (size_t i = 0; i < report->sentence_count; i++)
        json_append(sentences, json_text(report->sentences[i]));
    if (report->growth)
        json_put(memory, "growth", json_growth(report->growth));
    put_kinds(memory, report);
    json_object *mappings = json_put(memory, "mappings", json_object_new_array());
    if (mappings)
        json_object_set_serializer(mappings, serialize_parts, (void *)report, NULL);
}
