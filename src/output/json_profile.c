/* A profile as JSON. docs/profiling.md lists the keys. */
#include "analysis/profile_tree.h"
#include "output/json.h"

/* Arrays are written an item at a time, so that no tree of the whole is ever held. */
static void write_item(struct sink *sink, size_t index, json_object *item)
{
    fputs(index ? ",\n" : "\n", sink->out);
    json_write(sink, item);
}

static void write_processes(const struct profile *profile, struct sink *sink)
{
    fputs(",\n\"processes\":[", sink->out);
    TABLE_FOR_EACH (const struct profile_process, process, &profile->processes) {
        json_object *item = json_object_new_object();
        json_put(item, "pid", process->pid ? json_object_new_int(process->pid) : NULL);
        json_put(item, "name", json_text(process->name));
        json_put(item, "command", json_text(process->command));
        write_item(sink, process->index, item);
    }
    fputs("],\n\"threads\":[", sink->out);
    TABLE_FOR_EACH (const struct profile_thread, thread, &profile->threads) {
        json_object *item = json_object_new_object();
        json_put(item, "process", json_amount(thread->process->index));
        json_put(item, "tid", thread->tid ? json_object_new_int(thread->tid) : NULL);
        json_put(item, "name", json_text(thread->name));
        write_item(sink, thread->index, item);
    }
    putc(']', sink->out);
}

static struct snapstack_error *write_functions(const struct profile *profile, struct sink *sink)
{
    CLEANUP(profile_tree_free) struct profile_tree tree = {0};
    TRY(profile_tree_build(&tree, profile, sink->options.raw_names));
    size_t count;
    const struct profile_function **functions = profile_tree_rank(&tree, &sink->scratch, &count);
    if (!functions)
        return error_no_memory();
    fputs(",\n\"functions\":[", sink->out);
    for (size_t i = 0; i < count; i++) {
        json_object *item = json_object_new_object();
        json_put(item, "name", json_text(functions[i]->name));
        json_put(item, "module", json_text(functions[i]->module));
        json_put(item, "self", json_amount(functions[i]->self_samples));
        json_put(item, "total", json_amount(functions[i]->total_samples));
        write_item(sink, i, item);
    }
    putc(']', sink->out);
    return NULL;
}

static json_object *frame_object(const struct sink *sink, const struct location *location,
                                 const struct source_call *call)
{
    json_object *item = json_object_new_object();
    json_put(item, "function", json_text(sink->options.raw_names ? call->raw_name : call->function));
    json_put(item, "module", json_text(location->label));
    json_put(item, "build_id", json_text(location->module ? location->module->build_id : NULL));
    json_put(item, "offset", json_hex(location->offset));
    json_put(item, "file", json_text(call->file));
    json_put(item, "line", call->line ? json_amount(call->line) : NULL);
    json_put(item, "inlined", json_object_new_boolean(call != location_function(location)));
    return item;
}

/* Writes each location's calls once. Sets first[i] to the place of the first call of the profile's frame i.
 */
static struct snapstack_error *write_frames(const struct profile *profile, struct sink *sink, size_t *first)
{
    CLEANUP(table_free) struct table places = {0};
    size_t written = 0;
    fputs(",\n\"frames\":[", sink->out);
    TABLE_FOR_EACH (const struct profile_frame, frame, &profile->frames) {
        const struct location *location = frame->location;
        if (!location)
            continue;
        bool is_new;
        size_t *place = table_intern(&places, &location, sizeof location, sizeof *place, &is_new);
        if (!place)
            return error_no_memory();
        if (is_new) {
            *place = written;
            for (size_t i = 0; i < location->call_count; i++)
                write_item(sink, written++, frame_object(sink, location, &location->calls[i]));
        }
        first[frame->index] = *place;
    }
    putc(']', sink->out);
    return NULL;
}

static void write_stacks(const struct profile *profile, struct sink *sink, const size_t *first)
{
    size_t written = 0;
    fputs(",\n\"stacks\":[", sink->out);
    TABLE_FOR_EACH (const struct profile_entry, entry, &profile->entries) {
        const char *why = entry->innermost->why_incomplete;
        json_object *item = json_object_new_object();
        json_put(item, "thread", json_amount(entry->thread->index));
        json_put(item, "running", json_object_new_boolean(entry->is_running));
        json_put(item, "samples", json_amount(entry->samples));
        json_put(item, "end", json_text(why ? why : stack_end_text(STACK_END_COMPLETE)));
        json_object *frames = json_put(item, "frames", json_object_new_array());
        for (const struct profile_frame *frame = entry->innermost; frame->caller; frame = frame->caller)
            for (size_t i = 0; i < frame->location->call_count; i++)
                json_append(frames, json_amount(first[frame->index] + i));
        write_item(sink, written++, item);
    }
    putc(']', sink->out);
}

static void write_member(struct sink *sink, const char *key, json_object *value)
{
    fprintf(sink->out, ",\"%s\":", key);
    json_write(sink, value);
}

struct snapstack_error *output_json_profile(const struct profile *profile, struct sink *sink)
{
    size_t *first = ARENA_ARRAY(&sink->scratch, size_t, table_count(&profile->frames) + 1);
    if (!first)
        return error_no_memory();
    fprintf(sink->out, "{\"schema\":1,\"profile\":{\"mode\":\"%s\"", profile_mode_name(profile));
    write_member(sink, "start_ns", json_amount(profile->time_ns));
    write_member(sink, "duration_ns", json_amount(profile->duration_ns));
    write_member(sink, "period_ns", json_amount(profile->period_ns));
    write_member(sink, "rate_hz", json_object_new_double(profile->rate_hz));
    write_member(sink, "reached_hz", json_object_new_double(profile_reached_hz(profile)));
    write_member(sink, "rounds", json_amount(profile->rounds));
    write_member(sink, "samples", json_amount(profile->samples));
    write_member(sink, "incomplete_samples", json_amount(profile->incomplete_samples));
    json_object *notes = json_object_new_array();
    VECTOR_FOR_EACH (note, &profile->notes)
        json_append(notes, json_text(*note));
    write_member(sink, "notes", notes);

    write_processes(profile, sink);
    TRY(write_functions(profile, sink));
    TRY(write_frames(profile, sink, first));
    write_stacks(profile, sink, first);
    fputs("}}\n", sink->out);
    return NULL;
}
