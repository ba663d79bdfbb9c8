/* Saving the report's process as a file. */
#include "api/handle.h"
#include "base/units.h"
#include "source/core/core.h"
#include "source/live/pagemap.h"

static void tell_summary(const struct snapstack *handle, const struct snapshot *snapshot, const char *path,
                         const struct core_save_summary *summary)
{
    size_t thread_count = 0;
    VECTOR_FOR_EACH (thread, &snapshot->threads)
        thread_count += !(*thread)->has_exited;
    message_send(&handle->messenger, SNAPSTACK_MESSAGE_NOTE, "saved %s thread%s of process %d (%s) to %s: %s",
                 units_count(thread_count).text, units_plural(thread_count), snapshot->pid, snapshot->name,
                 strcmp(path, "-") == 0 ? "standard output" : path, units_bytes(summary->stored_bytes).text);
    if (summary->absent_bytes && handle->options.filter)
        message_send(&handle->messenger, SNAPSTACK_MESSAGE_NOTE,
                     "%s of shared memory and deleted files were left out, since the process has not touched "
                     "them and reading them would make it grow; as root they are read from their files",
                     units_bytes(summary->absent_bytes).text);
    if (summary->lost_bytes)
        message_send(&handle->messenger, SNAPSTACK_MESSAGE_NOTE,
                     "%s of memory could no longer be read when its turn came; a debugger shows zeros there",
                     units_bytes(summary->lost_bytes).text);
    if (summary->has_process_changed)
        message_send(&handle->messenger, SNAPSTACK_MESSAGE_NOTE,
                     "process %d exited or ran another program meanwhile: trust only the stacks in the file",
                     snapshot->pid);
}

static bool has_process_changed(struct snapshot *snapshot)
{
    return snapshot->origin == SNAPSHOT_LIVE && live_check(snapshot) != LIVE_SAME_PROGRAM;
}

struct snapstack_error *snapstack_save(struct snapstack *handle, const char *path)
{
    if (!handle->options.for_saving)
        return error_new(SNAPSTACK_ERR_USAGE,
                         "this handle has let go of the stacks; set for_saving in its options");
    if (handle->targets.count != 1 || handle->report.profile)
        return error_new(SNAPSTACK_ERR_USAGE, "a snapshot holds one process; add exactly one before saving");
    struct snapshot *snapshot = handle->targets.items[0]->snapshot;
    const struct core_save_options options = {
        .find_touched = pagemap_find_touched,
        .has_process_changed = handle->options.filter ? has_process_changed : NULL,
        .filter = handle->options.filter ? &handle->filter : NULL,
        .messenger = &handle->messenger,
    };
    struct core_save_summary summary;
    TRY(core_save(snapshot, path, &options, &summary));
    tell_summary(handle, snapshot, path, &summary);
    snapshot->is_partial |= summary.has_process_changed || summary.lost_bytes;
    return NULL;
}
