/* pprof's format: a gzipped protocol buffer. Its repeated fields may come in any order, so each text,
 * function, mapping and location is written when it is first needed. */
#define ZLIB_CONST
#include <pb_encode.h>
#include <zlib.h>

#include "analysis/profile_tree.h"
#include "base/bytes.h"
#include "base/escape.h"
#include "base/file.h"
#include "output/output.h"
#include "output/pprof.pb.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define CHUNK_BYTES (16 * KIB)

typedef VECTOR(uint64_t) number_vector;

struct writer {
    struct sink *sink;
    bool has_failed; /* for want of memory; what follows does no harm */
    pb_ostream_t stream;
    byte_vector pending; /* encoded and not yet compressed */
    z_stream gzip;
    /* The ids given out so far. */
    struct table texts;
    struct table functions;
    struct table mappings;
    struct table locations;
    number_vector path;
};

static void writer_free(struct writer *writer)
{
    deflateEnd(&writer->gzip);
    vector_free(&writer->pending);
    vector_free(&writer->path);
    table_free(&writer->texts);
    table_free(&writer->functions);
    table_free(&writer->mappings);
    table_free(&writer->locations);
}

static void compress_pending(struct writer *writer, int flush)
{
    z_stream *gzip = &writer->gzip;
    gzip->next_in = writer->pending.items;
    gzip->avail_in = (uInt)TAKE_AND_SET(writer->pending.count, 0);
    do {
        uint8_t chunk[CHUNK_BYTES];
        gzip->next_out = chunk;
        gzip->avail_out = sizeof chunk;
        deflate(gzip, flush);
        fwrite(chunk, 1, sizeof chunk - gzip->avail_out, writer->sink->out);
    } while (gzip->avail_out == 0);
}

static bool take_bytes(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size)
{
    struct writer *writer = stream->state;
    if (!bytes_append(&writer->pending, bytes, size))
        return false;
    if (writer->pending.count >= CHUNK_BYTES)
        compress_pending(writer, Z_NO_FLUSH);
    return true;
}

static void write_message(struct writer *writer, uint32_t tag, const pb_msgdesc_t *type, const void *message)
{
    writer->has_failed |= !pb_encode_tag(&writer->stream, PB_WT_STRING, tag) ||
                          !pb_encode_submessage(&writer->stream, type, message);
}

/* The items of a repeated field. */
struct list {
    const void *items;
    size_t count;
    size_t item_bytes;
};

static bool encode_messages(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const struct list *list = *argument;
    for (size_t i = 0; i < list->count; i++)
        if (!pb_encode_tag_for_field(stream, field) ||
            !pb_encode_submessage(stream, field->submsg_desc,
                                  (const char *)list->items + i * list->item_bytes))
            return false;
    return true;
}

static bool encode_numbers(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    const struct list *list = *argument;
    for (size_t i = 0; i < list->count; i++)
        if (!pb_encode_tag_for_field(stream, field) ||
            !pb_encode_varint(stream, ((const uint64_t *)list->items)[i]))
            return false;
    return true;
}

#define REPEATED(encoder, items, count)                                                                      \
    ((pb_callback_t){.funcs.encode = (encoder), .arg = &(struct list){items, count, sizeof *(items)}})

/* Sets *id to the key's number, from 1, and returns whether the key is new. */
static bool give_id(struct writer *writer, struct table *table, const void *key, size_t key_bytes,
                    uint64_t *id)
{
    bool is_new;
    uint64_t *known = table_intern(table, key, key_bytes, sizeof *known, &is_new);
    writer->has_failed |= !known;
    if (known && is_new)
        *known = table_count(table);
    *id = known ? *known : 1;
    return known && is_new;
}

static int64_t text_place(struct writer *writer, const char *text)
{
    text = text ? text : "";
    uint64_t id;
    if (give_id(writer, &writer->texts, text, strlen(text) + 1, &id)) {
        text = escape_text(&writer->sink->scratch, text);
        writer->has_failed |= !pb_encode_tag(&writer->stream, PB_WT_STRING, pprof_Profile_texts_tag) ||
                              !pb_encode_string(&writer->stream, (const pb_byte_t *)text, strlen(text));
    }
    return (int64_t)id - 1;
}

static uint64_t function_id(struct writer *writer, const char *name, const char *raw_name, const char *file)
{
    writer->has_failed |= !name;
    const int64_t key[] = {text_place(writer, name), text_place(writer, raw_name), text_place(writer, file)};
    pprof_Function function = {.name = key[0], .raw_name = key[1], .file = key[2]};
    if (give_id(writer, &writer->functions, key, sizeof key, &function.id))
        write_message(writer, pprof_Profile_functions_tag, pprof_Function_fields, &function);
    return function.id;
}

/* A mapping of the whole address space tells pprof that addresses are those of the file. */
static uint64_t mapping_id(struct writer *writer, const struct location *location)
{
    const int64_t key[] = {text_place(writer, location->label),
                           text_place(writer, location->module ? location->module->build_id : NULL)};
    /* With these flags pprof leaves the names alone, and does not look in files that may be of another
     * build. Its -symbolize=force does. */
    pprof_Mapping mapping = {
        .end = UINT64_MAX,
        .path = key[0],
        .build_id = key[1],
        .has_functions = true,
        .has_files = true,
        .has_lines = true,
        .has_inlined_calls = true,
    };
    if (give_id(writer, &writer->mappings, key, sizeof key, &mapping.id))
        write_message(writer, pprof_Profile_mappings_tag, pprof_Mapping_fields, &mapping);
    return mapping.id;
}

static uint64_t location_id(struct writer *writer, const struct profile_frame *frame)
{
    const struct location *location = frame->location;
    const void *const key = location ? (const void *)location : frame;
    pprof_Location message = {0};
    if (!give_id(writer, &writer->locations, &key, sizeof key, &message.id))
        return message.id;

    struct arena *scratch = &writer->sink->scratch;
    const size_t count = location ? location->call_count : 1;
    pprof_Line *lines = ARENA_ARRAY(scratch, pprof_Line, count);
    if (!lines) {
        writer->has_failed = true;
        return message.id;
    }
    if (location) {
        message.mapping_id = mapping_id(writer, location);
        message.address = location->offset;
        for (size_t i = 0; i < count; i++) {
            const struct source_call *call = &location->calls[i];
            const char *name = profile_call_name(scratch, location, call, writer->sink->options.raw_names);
            lines[i] = (pprof_Line){function_id(writer, name, call->raw_name, call->file), call->line};
        }
    } else {
        lines[0].function_id = function_id(writer, profile_root_name(scratch, frame), NULL, NULL);
    }
    message.lines = REPEATED(encode_messages, lines, count);
    write_message(writer, pprof_Profile_locations_tag, pprof_Location_fields, &message);
    return message.id;
}

static pprof_Label text_label(struct writer *writer, const char *key, const char *text)
{
    return (pprof_Label){text_place(writer, key), text_place(writer, text)};
}

static pprof_Label id_label(struct writer *writer, const char *key, pid_t id)
{
    char text[16];
    snprintf(text, sizeof text, "%d", id);
    return text_label(writer, key, text);
}

static void write_sample(struct writer *writer, const struct profile *profile,
                         const struct profile_entry *entry, const uint64_t *location_ids)
{
    writer->path.count = 0;
    for (const struct profile_frame *frame = entry->innermost; frame; frame = frame->caller)
        if (location_ids[frame->index])
            writer->has_failed |= !VECTOR_PUSH(&writer->path, location_ids[frame->index]);
    const struct profile_thread *thread = entry->thread;
    const uint64_t values[] = {entry->samples, entry->samples * profile->period_ns};
    const pprof_Label labels[] = {
        text_label(writer, "process", thread->process->name),
        id_label(writer, "pid", thread->process->pid),
        text_label(writer, "thread", thread->name),
        id_label(writer, "tid", thread->tid),
        text_label(writer, "state", entry->is_running ? "running" : "waiting"),
    };
    const pprof_Sample sample = {
        .location_ids = REPEATED(encode_numbers, writer->path.items, writer->path.count),
        .values = REPEATED(encode_numbers, values, profile->mode == PROFILE_SNAPSHOT ? 1 : 2),
        .labels = REPEATED(encode_messages, labels, ARRAY_COUNT(labels)),
    };
    write_message(writer, pprof_Profile_samples_tag, pprof_Sample_fields, &sample);
}

static void write_heading(struct writer *writer, const struct profile *profile)
{
    text_place(writer, "");
    const bool is_timed = profile->mode != PROFILE_SNAPSHOT;
    const pprof_Measure measures[] = {
        {text_place(writer, is_timed ? "samples" : "threads"), text_place(writer, "count")},
        {text_place(writer, profile_mode_name(profile)), text_place(writer, "nanoseconds")},
    };
    CLEANUP(vector_free) number_vector comments = {0};
    VECTOR_FOR_EACH (note, &profile->notes)
        writer->has_failed |= !VECTOR_PUSH(&comments, (uint64_t)text_place(writer, *note));
    const pprof_Profile heading = {
        .measures = REPEATED(encode_messages, measures, is_timed ? 2 : 1),
        .time_ns = (int64_t)profile->time_ns,
        .duration_ns = (int64_t)profile->duration_ns,
        .has_period_measure = true,
        .period_measure = measures[is_timed],
        .period = is_timed ? (int64_t)profile->period_ns : 1,
        .comments = REPEATED(encode_numbers, comments.items, comments.count),
    };
    writer->has_failed |= !pb_encode(&writer->stream, pprof_Profile_fields, &heading);
}

/* pprof takes the first mapping for the program. */
static void write_main_mapping(struct writer *writer, const struct profile *profile)
{
    const struct profile_process *process = table_next(&profile->processes, NULL);
    TABLE_FOR_EACH (const struct profile_frame, frame, &profile->frames) {
        if (frame->location && strcmp(frame->location->label, process->executable) == 0) {
            mapping_id(writer, frame->location);
            return;
        }
    }
}

struct snapstack_error *output_pprof(const struct profile *profile, struct sink *sink)
{
    CLEANUP(writer_free) struct writer writer = {.sink = sink};
    writer.stream = (pb_ostream_t){.callback = take_bytes, .state = &writer, .max_size = SIZE_MAX};
    uint64_t *location_ids = ARENA_ARRAY(&sink->scratch, uint64_t, table_count(&profile->frames) + 1);
    if (!location_ids || !VECTOR_RESERVE(&writer.pending, CHUNK_BYTES) ||
        deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_no_memory();

    write_heading(&writer, profile);
    write_main_mapping(&writer, profile);
    TABLE_FOR_EACH (const struct profile_frame, frame, &profile->frames)
        if (frame->location || frame->why_incomplete)
            location_ids[frame->index] = location_id(&writer, frame);
    TABLE_FOR_EACH (const struct profile_entry, entry, &profile->entries)
        write_sample(&writer, profile, entry, location_ids);
    if (writer.has_failed)
        return error_no_memory();
    compress_pending(&writer, Z_FINISH);
    return NULL;
}
