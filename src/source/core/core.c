#include "source/core/core.h"

#include <stdio.h>

#include "base/units.h"
#include "source/core/file.h"
#include "source/core/losses.h"
#include "source/core/saved.h"
#include "source/core/startup.h"

/* The note has room for 79 characters, of which the last few may have been spaces. */
#define CUT_COMMAND_LENGTH 72

static void free_core(struct reader *reader)
{
    struct core *core = (struct core *)reader;
    input_close(&core->input);
    vector_free(&core->loads);
    vector_free(&core->note_segments);
    vector_free(&core->files);
    vector_free(&core->result);
    free(core);
}

static const struct reader_ops core_ops = {
    .read_memory = core_read_memory,
    .read_stack = core_read_stack,
    .free = free_core,
};

static void note_truncation(struct core *core)
{
    if (core->input.size >= core->expected_bytes)
        return;
    core->snapshot->is_partial = true;
    const char *advice = core->is_saved
                             ? "Get a whole copy of the snapshot."
                             : "Check the core size limit (ulimit -c, or coredump.conf) and free disk space.";
    snapshot_note(core->snapshot, "The core is truncated: the last %s of its %s are missing. %s",
                  units_bytes(core->expected_bytes - core->input.size).text,
                  units_bytes(core->expected_bytes).text, advice);
}

static struct snapstack_error *refuse_threadless(const struct core *core)
{
    if (core->input.size < core->expected_bytes)
        return error_new(
            SNAPSTACK_ERR_FORMAT,
            "%s is truncated, from %s to %s, and the registers of its threads are in the part that "
            "is missing: get a whole copy",
            core->input.name, units_bytes(core->expected_bytes).text, units_bytes(core->input.size).text);
    return error_new(SNAPSTACK_ERR_FORMAT,
                     "%s holds no thread: it is damaged, or not the core of a Linux process",
                     core->input.name);
}

static void order_threads(struct snapshot *snapshot)
{
    if (!snapshot->pid)
        snapshot->pid = snapshot->inner_pid = snapshot->threads.items[0]->tid;
    snapshot_sort_threads(snapshot);
    struct thread *leader = snapshot_find_thread(snapshot, snapshot->pid);
    if (leader) {
        snprintf(leader->name, sizeof leader->name, "%s", snapshot->name);
        /* The kernel gives the main thread the time of the whole process. */
        if (snapshot->threads.count > 1)
            leader->cpu_time_ns = UNKNOWN_AMOUNT;
    }
}

static struct snapstack_error *describe_process(struct core *core)
{
    struct snapshot *snapshot = core->snapshot;
    if (!snapshot->threads.count)
        return refuse_threadless(core);
    const uint64_t page_bytes = snapshot_auxv(snapshot, AT_PAGESZ);
    if (page_bytes == 16 * KIB || page_bytes == 64 * KIB)
        snapshot->page_bytes = page_bytes;
    const char *command = strlen(snapshot->command) >= CUT_COMMAND_LENGTH ? startup_command(snapshot) : NULL;
    if (command)
        snapshot->command = command;
    TRY(core_make_mappings(core));
    snapshot->usage.size_bytes = 0;
    VECTOR_FOR_EACH (mapping, &snapshot->mappings)
        if (strcmp(mapping->name, "[vsyscall]") != 0)
            snapshot->usage.size_bytes += mapping_size(mapping);
    order_threads(snapshot);
    return NULL;
}

/* The notes that are there for debuggers say less than our own. */
static struct snapstack_error *adopt_result(struct core *core)
{
    struct snapshot *snapshot = core->snapshot;
    while (snapshot->threads.count)
        thread_free(snapshot->threads.items[--snapshot->threads.count]);
    snapshot->host = NULL;
    const bool is_damaged = snapshot->is_partial;
    TRY(saved_read(snapshot, cursor_over(core->result.items, core->result.count), core->input.name));
    snapshot->is_partial |= is_damaged;
    return NULL;
}

static struct snapstack_error *read_through(struct core *core)
{
    CLEANUP(vector_free) range_vector wanted = {0};
    if (!core_foresee(core, &wanted))
        return error_no_memory();
    core->input.size = stream_read_through(core->input.stream, &wanted, core->expected_bytes);
    return NULL;
}

static struct snapstack_error *read_core(struct core *core)
{
    TRY(core_read_headers(core));
    TRY(core_read_notes(core));
    if (core->input.stream)
        TRY(read_through(core));
    TRY(core->result.count ? adopt_result(core) : describe_process(core));
    if (!losses_apply(core))
        return error_no_memory();
    core_count_dumped(core);
    note_truncation(core);
    vector_free(&core->files);
    vector_free(&core->result);
    return NULL;
}

struct snapstack_error *core_open(const char *path, const struct core_options *options, struct snapshot **ret)
{
    CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_CORE);
    if (!snapshot || !(snapshot->input_path = arena_strdup(&snapshot->arena, path)))
        return error_no_memory();
    struct core *core = malloc(sizeof *core);
    if (!core)
        return error_no_memory();
    *core = (struct core){.reader = {&core_ops}, .snapshot = snapshot, .stack_bytes = options->stack_bytes};
    snapshot->reader = &core->reader;
    TRY(input_open(&core->input, snapshot, options->messenger));
    struct snapstack_error *error = read_core(core);
    /* A fault in the compression explains whatever else is wrong. */
    struct snapstack_error *fault = core->input.stream ? stream_fault(core->input.stream) : NULL;
    if (error) {
        snapstack_error_free(fault ? error : NULL);
        return fault ? fault : error;
    }
    if (fault) {
        snapshot_note(snapshot, "%s.", fault->message);
        snapshot->is_partial = true;
        snapstack_error_free(fault);
    }
    *ret = TAKE(snapshot);
    return NULL;
}
