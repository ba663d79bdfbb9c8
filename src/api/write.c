/* Writing a report in one of the formats. */
#include "analysis/profile.h"
#include "api/handle.h"
#include "output/output.h"

const char *snapstack_find_format(const char *name_or_ending)
{
    const struct output_format *format = output_find_format(name_or_ending);
    return format ? format->name : NULL;
}

/* Says what the format cannot: the notes, and why stacks are incomplete. */
static void send_notes(const struct snapstack *handle)
{
    const struct messenger *messenger = &handle->messenger;
    if (handle->report.profile)
        VECTOR_FOR_EACH (note, &handle->report.profile->notes)
            message_send(messenger, SNAPSTACK_MESSAGE_NOTE, "%s", *note);
    VECTOR_FOR_EACH (process, &handle->report.processes) {
        VECTOR_FOR_EACH (note, &(*process)->snapshot->notes)
            message_send(messenger, SNAPSTACK_MESSAGE_NOTE, "%s", *note);
        VECTOR_FOR_EACH (thread, &(*process)->snapshot->threads)
            if (!(*thread)->has_exited && (*thread)->stack.end != STACK_END_COMPLETE)
                message_send(messenger, SNAPSTACK_MESSAGE_NOTE, "thread %d is incomplete: %s", (*thread)->tid,
                             thread_end_text(*thread));
    }
}

static struct snapstack_error *write_format(const struct report *report, const struct output_format *format,
                                            struct sink *sink)
{
    if (report->profile && !format->write_profile)
        return error_new(SNAPSTACK_ERR_USAGE,
                         "a profile cannot be written as %s; use text, json, folded, pprof or html",
                         format->name);
    if (report->profile)
        return format->write_profile(report->profile, sink);
    if (format->write_processes)
        return format->write_processes(report, sink);
    CLEANUP(profile_freep) struct profile *profile = NULL;
    TRY(profile_from_report(report, &profile));
    return format->write_profile(profile, sink);
}

struct snapstack_error *snapstack_write(struct snapstack *handle,
                                        const struct snapstack_write_options *options, FILE *out)
{
    struct sink sink = {
        .out = out, .max_frames = handle->options.max_frames, .one_thread = handle->options.one_thread};
    TRY(handle_copy_options(&sink.options, sizeof sink.options, options));
    const struct output_format *format =
        output_find_format(sink.options.format ? sink.options.format : "text");
    if (!format)
        return error_new(SNAPSTACK_ERR_USAGE, "there is no format \"%s\"; see snapstack(1)",
                         sink.options.format);
    if (!format->shows_notes)
        send_notes(handle);
    /* Locked once here, the stream is cheaper to lock in each of many small writes. */
    flockfile(out);
    struct snapstack_error *error = write_format(&handle->report, format, &sink);
    if ((fflush(out) != 0 || ferror(out)) && !error)
        error = error_errno(errno, "cannot write the report");
    funlockfile(out);
    if (sink.has_cut_stacks && snapstack_is_complete(handle))
        message_send(&handle->messenger, SNAPSTACK_MESSAGE_NOTE,
                     "with its inlined calls a stack is past the frame limit; -n 0 shows all");
    handle->has_written_cut_stacks |= sink.has_cut_stacks;
    arena_free(&sink.scratch);
    return error;
}
