#include "source/core/saved.h"

struct reading {
    struct snapshot *snapshot;
    struct arena *arena;
    VECTOR(const struct module_info *) modules;
    VECTOR(const struct location *) locations;
    VECTOR(struct frame) sites;
    uint64_t frame_count;
};

static bool read_process(struct reading *reading, struct cursor record)
{
    struct snapshot *snapshot = reading->snapshot;
    return record_get_fields(record, saved_process_fields, snapshot, reading->arena) &&
           (snapshot->page_bytes == 4 * KIB || snapshot->page_bytes == 16 * KIB ||
            snapshot->page_bytes == 64 * KIB);
}

static bool read_note(struct reading *reading, struct cursor text)
{
    snapshot_note(reading->snapshot, "%.*s", (int)MIN(text.size, MIB), text.bytes);
    return true;
}

static bool read_mapping(struct reading *reading, struct cursor record)
{
    struct snapshot *snapshot = reading->snapshot;
    struct mapping mapping = {.name = ""};
    if (!record_find(record, SAVED_TAG_INNER).is_number) {
        struct mapping_usage *usage = ARENA_NEW(reading->arena, struct mapping_usage);
        if (!usage || !record_get_fields(record, saved_usage_fields, usage, reading->arena))
            return false;
        mapping.usage = usage;
    }
    const size_t count = snapshot->mappings.count;
    return record_get_fields(record, saved_mapping_fields, &mapping, reading->arena) &&
           mapping.start < mapping.end && count < SNAPSHOT_MAX_MAPPINGS &&
           (!count || snapshot->mappings.items[count - 1].end <= mapping.start) &&
           VECTOR_PUSH(&snapshot->mappings, mapping);
}

static bool read_module(struct reading *reading, struct cursor record)
{
    struct module_info *module = ARENA_NEW(reading->arena, struct module_info);
    return module && record_get_fields(record, saved_module_fields, module, reading->arena) && module->path &&
           reading->modules.count < SNAPSHOT_MAX_MAPPINGS && VECTOR_PUSH(&reading->modules, module);
}

static bool read_span(struct reading *reading, struct cursor record)
{
    const uint64_t index = record_find(record, SAVED_TAG_REFERENCE).number - 1;
    if (index >= reading->modules.count || reading->snapshot->modules.count == SNAPSHOT_MAX_MAPPINGS)
        return false;
    struct module_span span = {.info = reading->modules.items[index]};
    return record_get_fields(record, saved_span_fields, &span, reading->arena) &&
           VECTOR_PUSH(&reading->snapshot->modules, span);
}

static bool read_calls(struct reading *reading, struct cursor record, struct location *location)
{
    struct record_value value;
    for (struct cursor rest = record; record_next(&rest, &value);)
        location->call_count += value.tag == SAVED_TAG_INNER;
    /* Calls count as frames, which is how they are shown. */
    reading->frame_count += location->call_count;
    if (!location->call_count || location->call_count > SAVED_MAX_CALLS ||
        reading->frame_count > 2 * SAVED_MAX_FRAMES)
        return false;
    struct source_call *call = ARENA_ARRAY(reading->arena, struct source_call, location->call_count);
    location->calls = call;
    while (call && record_next(&record, &value)) {
        if (value.tag != SAVED_TAG_INNER)
            continue;
        if (!record_get_fields(value.bytes, saved_call_fields, call, reading->arena) ||
            (call->function && !call->raw_name))
            return false;
        call++;
    }
    return call;
}

static bool read_location(struct reading *reading, struct cursor record)
{
    const uint64_t module = record_find(record, SAVED_TAG_REFERENCE).number;
    struct location *location = ARENA_NEW(reading->arena, struct location);
    if (!location || module > reading->modules.count)
        return false;
    location->module = module ? reading->modules.items[module - 1] : NULL;
    return record_get_fields(record, saved_location_fields, location, reading->arena) && location->label &&
           read_calls(reading, record, location) && VECTOR_PUSH(&reading->locations, location);
}

static bool read_site(struct reading *reading, struct cursor record)
{
    const uint64_t index = record_find(record, SAVED_TAG_REFERENCE).number - 1;
    if (index >= reading->locations.count || reading->sites.count == SAVED_MAX_FRAMES)
        return false;
    struct frame site = {.location = reading->locations.items[index]};
    return record_get_fields(record, saved_site_fields, &site, reading->arena) &&
           VECTOR_PUSH(&reading->sites, site);
}

static bool read_frames(struct reading *reading, struct cursor frames, struct thread *thread)
{
    uint64_t sp = thread->registers.values[reading->snapshot->arch->sp];
    while (cursor_left(&frames)) {
        const uint64_t index = cursor_uleb(&frames) - 1;
        sp += cursor_uleb(&frames);
        if (index >= reading->sites.count || ++reading->frame_count > 2 * SAVED_MAX_FRAMES)
            return false;
        struct frame frame = reading->sites.items[index];
        frame.sp = sp;
        if (!VECTOR_PUSH(&thread->stack.frames, frame))
            return false;
    }
    return cursor_ok(&frames);
}

static bool read_thread(struct reading *reading, struct cursor record)
{
    struct snapshot *snapshot = reading->snapshot;
    struct thread *thread =
        snapshot->threads.count < SNAPSHOT_MAX_THREADS ? snapshot_add_thread(snapshot, 0) : NULL;
    return thread && record_get_fields(record, saved_thread_fields, thread, reading->arena) &&
           (thread->registers.known | thread->stack.derived.known) <
               REGISTER_BIT(snapshot->arch->register_count) &&
           read_frames(reading, record_find(record, SAVED_TAG_INNER).bytes, thread);
}

struct snapstack_error *saved_read(struct snapshot *snapshot, struct cursor records, const char *name)
{
    static bool (*const readers[SAVED_RECORD_LIMIT])(struct reading * reading, struct cursor record) = {
        [SAVED_PROCESS] = read_process, [SAVED_NOTE] = read_note,     [SAVED_MAPPING] = read_mapping,
        [SAVED_MODULE] = read_module,   [SAVED_SPAN] = read_span,     [SAVED_LOCATION] = read_location,
        [SAVED_SITE] = read_site,       [SAVED_THREAD] = read_thread,
    };
    struct reading reading = {.snapshot = snapshot, .arena = &snapshot->arena};
    errno = 0;
    for (struct record_value value; record_next(&records, &value);)
        if (value.tag && value.tag < SAVED_RECORD_LIMIT && !readers[value.tag](&reading, value.bytes))
            cursor_fail(&records);
    const bool lacks_memory = errno == ENOMEM;
    vector_free(&reading.modules);
    vector_free(&reading.locations);
    vector_free(&reading.sites);
    if (!cursor_ok(&records) && lacks_memory)
        return error_no_memory();
    if (!cursor_ok(&records) || !snapshot->threads.count)
        return error_new(SNAPSTACK_ERR_FORMAT,
                         "%s is a snapshot with a record that snapstack %s cannot accept: read it with the "
                         "release that wrote it",
                         name, SNAPSTACK_VERSION);
    snapshot->origin = SNAPSHOT_SAVED;
    snapshot_sort_threads(snapshot);
    return NULL;
}
