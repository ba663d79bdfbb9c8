#include "output/json_memory.h"

static json_object *json_part_or_null(const struct memory_part *part)
{
    return part ? json_memory_part(part) : NULL;
}

/* null for -1. */
static json_object *json_fact(int fact)
{
    return fact < 0 ? NULL : json_object_new_boolean(fact);
}

static void put_call(json_object *object, const struct source_call *call)
{
    json_put(object, "function", json_text(call ? call->function : NULL));
    json_put(object, "file", json_text(call ? call->file : NULL));
    json_put(object, "line", call && call->line ? json_amount(call->line) : NULL);
}

static json_object *json_stack_place(const struct address_report *report)
{
    static const char *const places[] = {
        [STACK_PLACE_UNUSED] = "unused", [STACK_PLACE_FRAME] = "frame", [STACK_PLACE_ABOVE] = "above-frames"};
    json_object *object = json_object_new_object();
    json_put(object, "tid", json_object_new_int(report->thread->tid));
    json_put(object, "place", json_text(places[report->place]));
    json_put(object, "frame", report->frame ? json_amount(report->frame_number) : NULL);
    put_call(object,
             report->frame && report->frame->location ? location_function(report->frame->location) : NULL);
    return object;
}

void json_put_address(json_object *object, const struct process_report *process)
{
    const struct address_report *report = process->address;
    if (!report)
        return;
    json_object *address = json_put(object, "address", json_object_new_object());
    json_put(address, "address", json_hex(report->addr));
    json_put(address, "mapping", json_part_or_null(report->part));
    json_put(address, "below", json_part_or_null(report->below));
    json_put(address, "above", json_part_or_null(report->above));
    json_put(address, "resident", json_fact(report->is_resident));
    json_put(address, "dumped", json_fact(report->is_dumped));
    json_put(address, "symbol", json_text(report->symbol));
    json_put(address, "symbol_offset", report->symbol ? json_amount(report->symbol_offset) : NULL);
    put_call(address, report->location ? &report->location->calls[0] : NULL);
    json_put(address, "stack", report->thread ? json_stack_place(report) : NULL);
}
