/* The JSON report. It is written a thread at a time, and each distinct frame is serialised once: one tree
 * for a large process would take more time and memory than all the rest of a run. */
#include "output/json.h"

#include "base/clock.h"
#include "base/units.h"

struct json_writer {
    struct sink *sink;
    struct table frame_texts;
};

static void json_writer_free(struct json_writer *writer)
{
    table_free(&writer->frame_texts);
}

static json_object *call_object(const struct frame *frame, const struct source_call *call, bool raw_names)
{
    const struct location *location = frame->location;
    json_object *object = json_object_new_object();
    json_put(object, "pc", json_hex(frame->pc));
    json_put(object, "function", json_text(raw_names ? call->raw_name : call->function));
    json_put(object, "module", json_text(location->label));
    json_put(object, "offset", json_hex(location->offset));
    json_put(object, "file", json_text(call->file));
    json_put(object, "line", call->line ? json_object_new_int64(call->line) : NULL);
    json_put(object, "inlined", json_object_new_boolean(call != location_function(location)));
    json_put(object, "method", json_text(frame_method_name(frame->method)));
    return object;
}

/* The elements of an array or the members of an object, without the brackets; NULL on failure. Releases the
 * value. */
static const char *inner_text(json_object *value, struct arena *arena)
{
    size_t length = 0;
    const char *text =
        value ? json_object_to_json_string_length(value, JSON_C_TO_STRING_NOSLASHESCAPE, &length) : NULL;
    const char *inner = text ? arena_strndup(arena, text + 1, length - 2) : NULL;
    json_object_put(value);
    return inner;
}

/* One object for each of the frame's calls. */
static const char *frame_text(struct json_writer *writer, const struct frame *frame)
{
    const uint64_t key[] = {(uintptr_t)frame->location, frame->pc, frame->method};
    const char **text = table_intern(&writer->frame_texts, key, sizeof key, sizeof *text, NULL);
    if (!text || *text)
        return text ? *text : NULL;
    json_object *calls = json_object_new_array();
    for (size_t i = 0; i < frame->location->call_count; i++)
        json_append(calls, call_object(frame, &frame->location->calls[i], writer->sink->options.raw_names));
    return *text = inner_text(calls, &writer->frame_texts.arena);
}

/* Writes the object's members and opens a last one, an array, for the caller to fill and close. */
static struct snapstack_error *open_with_array(struct sink *sink, json_object *object, const char *key)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *members = inner_text(object, &scratch);
    if (!members)
        return error_no_memory();
    fprintf(sink->out, "{%s,\"%s\":[", members, key);
    return NULL;
}

static json_object *registers_object(const struct arch *arch, const struct registers *registers)
{
    json_object *object = json_object_new_object();
    for (int i = 0; i < arch->register_count; i++)
        if (registers_has(registers, i))
            json_put(object, arch->registers[i].name, json_hex(registers->values[i]));
    return object;
}

static json_object *lines_array(const char *text)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    json_object *array = json_object_new_array();
    for (struct cursor lines = cursor_over(text, strlen(text)); cursor_left(&lines);) {
        const struct cursor line = cursor_until(&lines, '\n');
        json_append(array, json_text(cursor_copy(&line, &scratch)));
    }
    return array;
}

static json_object *syscall_name(const struct arch *arch, const struct system_call *call)
{
    if (!call->present)
        return NULL;
    char number[24];
    snprintf(number, sizeof number, "syscall_%u", call->number);
    const char *name = arch_syscall_name(arch, call->number);
    return json_text(name ? name : number);
}

static json_object *thread_object(const struct snapshot *snapshot, const struct thread *thread,
                                  bool with_registers)
{
    json_object *object = json_object_new_object();
    json_put(object, "tid", json_object_new_int(thread->tid));
    json_put(object, "inner_tid", json_object_new_int(thread->inner_tid));
    json_put(object, "name", json_text(thread->name));
    json_put(object, "state", json_text(thread_state_name(thread)));
    /* Rounded up, so that 0 means no pause. */
    json_put(object, "pause_us", json_amount(howmany(thread->pause_ns, NS_PER_US)));
    json_put(object, "cpu_time_us",
             thread->cpu_time_ns == UNKNOWN_AMOUNT ? NULL : json_amount(thread->cpu_time_ns / NS_PER_US));
    json_put(object, "syscall", syscall_name(snapshot->arch, &thread->call));
    json_put(object, "waits_for", json_text(thread->wait.phrase));
    json_put(object, "end", json_text(thread_end_text(thread)));
    if (thread->motion != THREAD_NOT_WATCHED) {
        json_put(object, "motion", json_text(thread->motion == THREAD_BUSY ? "busy" : "unmoved"));
        json_put(object, "cpu_share", json_object_new_double(thread->cpu_share));
    }
    if (with_registers)
        json_put(object, "registers", registers_object(snapshot->arch, &thread->registers));
    if (thread->kernel_frames)
        json_put(object, "kernel_frames", lines_array(thread->kernel_frames));
    return object;
}

static struct snapstack_error *write_thread(struct json_writer *writer, const struct snapshot *snapshot,
                                            const struct thread *thread)
{
    struct sink *sink = writer->sink;
    TRY(open_with_array(sink, thread_object(snapshot, thread, sink->options.registers), "frames"));
    VECTOR_FOR_EACH (frame, &thread->stack.frames) {
        const char *text = frame_text(writer, frame);
        if (!text)
            return error_no_memory();
        if (frame != thread->stack.frames.items)
            fputc(',', sink->out);
        fputs(text, sink->out);
    }
    fputs("]}", sink->out);
    return NULL;
}

static json_object *modules_array(const struct snapshot *snapshot)
{
    static const char *const states[] = {[MODULE_VERIFIED] = "verified",
                                         [MODULE_UNVERIFIED] = "unverified",
                                         [MODULE_IN_MEMORY] = "in-memory",
                                         [MODULE_MISSING] = "missing"};
    json_object *array = json_object_new_array();
    VECTOR_FOR_EACH (span, &snapshot->modules) {
        json_object *object = json_append(array, json_object_new_object());
        json_put(object, "path", json_text(span->info->path));
        json_put(object, "build_id", json_text(span->info->build_id));
        json_put(object, "start", json_hex(span->start));
        json_put(object, "end", json_hex(span->end));
        json_put(object, "state", json_text(states[span->info->state]));
    }
    return array;
}

static json_object *process_object(const struct process_report *process)
{
    const struct snapshot *snapshot = process->snapshot;
    json_object *object = json_object_new_object();
    json_put(object, "pid", json_object_new_int(snapshot->pid));
    json_put(object, "name", json_text(snapshot->name));
    json_put(object, "command", json_text(snapshot->command));
    json_put(object, "host", json_text(snapshot->host));
    json_put(object, "time", snapshot->time_ns ? json_text(units_time(snapshot->time_ns).text) : NULL);
    json_put(object, "arch", json_text(snapshot->arch->name));
    json_put(object, "input", json_text(snapshot->input_path));
    json_put(object, "size", json_amount(snapshot->usage.size_bytes));
    json_put(object, "rss", json_amount(snapshot->usage.rss_bytes));
    json_put_findings(object, process);
    if (process->memory)
        json_put_memory(object, process);
    if (process->address)
        json_put_address(object, process);
    json_put(object, "modules", modules_array(snapshot));
    json_object *notes = json_put(object, "notes", json_object_new_array());
    VECTOR_FOR_EACH (note, &snapshot->notes)
        json_append(notes, json_text(*note));
    return object;
}

static struct snapstack_error *write_process(struct json_writer *writer, const struct process_report *process)
{
    TRY(open_with_array(writer->sink, process_object(process), "threads"));
    const char *separator = "\n";
    VECTOR_FOR_EACH (thread, &process->snapshot->threads) {
        if ((*thread)->has_exited)
            continue;
        fputs(TAKE_AND_SET(separator, ",\n"), writer->sink->out);
        TRY(write_thread(writer, process->snapshot, *thread));
    }
    fputs("]}", writer->sink->out);
    return NULL;
}

struct snapstack_error *output_json(const struct report *report, struct sink *sink)
{
    CLEANUP(json_writer_free) struct json_writer writer = {.sink = sink};
    fputs("{\"schema\":1,\"processes\":[", sink->out);
    VECTOR_FOR_EACH (process, &report->processes) {
        fputs(process == report->processes.items ? "\n" : ",\n", sink->out);
        TRY(write_process(&writer, *process));
    }
    fputs("]}\n", sink->out);
    return NULL;
}
