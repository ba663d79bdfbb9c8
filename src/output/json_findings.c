/* The crash and the deadlocks in the JSON report. */
#include "analysis/crash.h"
#include "analysis/library_frames.h"
#include "output/json.h"

static json_object *list_tids(struct thread *const *threads, size_t count)
{
    json_object *tids = json_object_new_array();
    for (size_t i = 0; i < count; i++)
        json_append(tids, json_object_new_int(threads[i]->tid));
    return tids;
}

static void put_place(json_object *object, const struct frame *frame)
{
    const struct source_call call = frame ? *library_own_call(frame->location) : (struct source_call){0};
    json_put(object, "function", json_text(call.function));
    json_put(object, "file", json_text(call.file));
    json_put(object, "line", call.line ? json_object_new_int64(call.line) : NULL);
}

static json_object *describe_deadlock(const struct deadlock *deadlock)
{
    json_object *object = json_object_new_object();
    json_object *cycle = json_put(object, "cycle", json_object_new_array());
    const size_t count = deadlock->cycle_count;
    for (size_t i = 0; i < count; i++) {
        const struct thread *thread = deadlock->cycle[i];
        const struct stack *stack = &thread->stack;
        json_object *member = json_append(cycle, json_object_new_object());
        json_put(member, "tid", json_object_new_int(thread->tid));
        json_put(member, "holds", json_text(deadlock->cycle[(i + count - 1) % count]->wait.lock));
        json_put(member, "wants", json_text(thread->wait.lock));
        put_place(member, stack->frames.count ? &stack->frames.items[library_skip_frames(stack, 0)] : NULL);
    }
    json_put(object, "behind", list_tids(deadlock->behind, deadlock->behind_count));
    return object;
}

static json_object *describe_crash(const struct snapshot *snapshot)
{
    const struct crash *crash = &snapshot->crash;
    const struct fatal_signal *signal = &crash->signal;
    json_object *object = json_object_new_object();
    json_put(object, "signal", json_text(crash_signal_name(signal->number).text));
    json_put(object, "code", signal->has_info ? json_text(crash_code_name(signal).text) : NULL);
    json_put(object, "address", crash->has_address ? json_hex(signal->address) : NULL);
    json_put(object, "sender_pid", crash_was_sent(signal) ? json_object_new_int(signal->sender_pid) : NULL);
    json_put(object, "final_signal",
             crash->final_signal ? json_text(crash_signal_name(crash->final_signal).text) : NULL);
    json_put(object, "tid", json_object_new_int(signal->tid));
    CLEANUP(arena_free) struct arena scratch = {0};
    json_put(object, "cause",
             json_text(crash->cause && crash->message
                           ? arena_printf(&scratch, "%s: %s", crash->cause, crash->message)
                           : crash->cause));
    json_put(object, "message", json_text(crash->message));
    json_put(object, "instruction", json_text(crash->instruction));
    put_place(object, crash_frame(snapshot));
    json_put(object, "signature", json_text(crash->signature));
    return object;
}

void json_put_findings(json_object *object, const struct process_report *process)
{
    json_object *cycles = json_put(object, "deadlocks", json_object_new_array());
    json_object *details = json_put(object, "deadlock_details", json_object_new_array());
    for (size_t i = 0; i < process->diagnosis.deadlock_count; i++) {
        const struct deadlock *deadlock = &process->diagnosis.deadlocks[i];
        json_append(cycles, list_tids(deadlock->cycle, deadlock->cycle_count));
        json_append(details, describe_deadlock(deadlock));
    }
    if (process->snapshot->crash.signal.number)
        json_put(object, "crash", describe_crash(process->snapshot));
}
