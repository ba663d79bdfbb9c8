#include "base/units.h"
#include "source/core/saved.h"

struct writing {
    struct packer *records;
    /* The number of each that has been written: modules and locations by address, sites by site_key. */
    struct table modules, locations, sites;
};

struct site_key {
    uint64_t pc;
    const struct location *location;
    uint64_t traits;
};

static uint64_t number_of(struct writing *writing, struct table *table, const void *key, size_t key_bytes,
                          bool *is_new)
{
    uint64_t *number = table_intern(table, key, key_bytes, sizeof *number, is_new);
    writing->records->has_failed |= !number;
    if (!number)
        *is_new = false;
    else if (*is_new)
        *number = table_count(table);
    return number ? *number : 0;
}

/* Completes a record with the object's members, and appends it. */
static void put(struct packer *outer, uint32_t tag, struct packer *record, const struct field *fields,
                const void *object)
{
    record_put_fields(record, fields, object);
    record_put_inner(outer, tag, record);
}

static uint64_t put_module(struct writing *writing, const struct module_info *module)
{
    bool is_new = false;
    const uint64_t number =
        module ? number_of(writing, &writing->modules, &module, sizeof module, &is_new) : 0;
    CLEANUP(packer_free) struct packer record = {0};
    if (is_new)
        put(writing->records, SAVED_MODULE, &record, saved_module_fields, module);
    return number;
}

static uint64_t put_location(struct writing *writing, const struct location *location)
{
    bool is_new;
    const uint64_t number = number_of(writing, &writing->locations, &location, sizeof location, &is_new);
    if (!is_new)
        return number;
    CLEANUP(packer_free) struct packer record = {0};
    CLEANUP(packer_free) struct packer call = {0};
    record_put_number(&record, SAVED_TAG_REFERENCE, put_module(writing, location->module));
    for (size_t i = location->call_count - MIN(location->call_count, SAVED_MAX_CALLS);
         i < location->call_count; i++)
        put(&record, SAVED_TAG_INNER, &call, saved_call_fields, &location->calls[i]);
    put(writing->records, SAVED_LOCATION, &record, saved_location_fields, location);
    return number;
}

static uint64_t put_site(struct writing *writing, const struct frame *frame)
{
    const struct site_key key = {
        .pc = frame->pc,
        .location = frame->location,
        .traits = (uint64_t)frame->method << 2 | frame->pc_is_return_addr << 1 | frame->is_signal_trampoline,
    };
    bool is_new;
    const uint64_t number = number_of(writing, &writing->sites, &key, sizeof key, &is_new);
    if (!is_new)
        return number;
    CLEANUP(packer_free) struct packer record = {0};
    record_put_number(&record, SAVED_TAG_REFERENCE, put_location(writing, frame->location));
    put(writing->records, SAVED_SITE, &record, saved_site_fields, frame);
    return number;
}

static void put_thread(struct writing *writing, const struct snapshot *snapshot, const struct thread *thread)
{
    CLEANUP(packer_free) struct packer record = {0};
    CLEANUP(packer_free) struct packer frames = {0};
    /* Differences are the same for threads with the same stack, and so compress to nothing. */
    uint64_t sp = thread->registers.values[snapshot->arch->sp];
    VECTOR_FOR_EACH (frame, &thread->stack.frames) {
        packer_varint(&frames, put_site(writing, frame));
        packer_varint(&frames, frame->sp - sp);
        sp = frame->sp;
    }
    record_put_inner(&record, SAVED_TAG_INNER, &frames);
    put(writing->records, SAVED_THREAD, &record, saved_thread_fields, thread);
}

struct snapstack_error *saved_write(const struct snapshot *snapshot, struct packer *records)
{
    struct writing writing = {.records = records};
    CLEANUP(packer_free) struct packer record = {0};
    put(records, SAVED_PROCESS, &record, saved_process_fields, snapshot);
    VECTOR_FOR_EACH (note, &snapshot->notes)
        record_put_bytes(records, SAVED_NOTE, *note, strlen(*note));
    VECTOR_FOR_EACH (mapping, &snapshot->mappings) {
        if (mapping->usage)
            record_put_fields(&record, saved_usage_fields, mapping->usage);
        put(records, SAVED_MAPPING, &record, saved_mapping_fields, mapping);
    }
    VECTOR_FOR_EACH (span, &snapshot->modules) {
        record_put_number(&record, SAVED_TAG_REFERENCE, put_module(&writing, span->info));
        put(records, SAVED_SPAN, &record, saved_span_fields, span);
    }
    uint64_t frame_count = 0;
    VECTOR_FOR_EACH (thread, &snapshot->threads) {
        frame_count += (*thread)->stack.frames.count;
        if (!(*thread)->has_exited)
            put_thread(&writing, snapshot, *thread);
    }
    table_free(&writing.modules);
    table_free(&writing.locations);
    table_free(&writing.sites);
    if (frame_count > SAVED_MAX_FRAMES)
        return error_new(SNAPSTACK_ERR_LIMIT,
                         "a snapshot holds at most %s frames: keep fewer of each thread with -n",
                         units_count(SAVED_MAX_FRAMES).text);
    return records->has_failed ? error_no_memory() : NULL;
}
