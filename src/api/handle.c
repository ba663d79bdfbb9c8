/* Making and freeing handles. */
#include "api/handle.h"

#include "analysis/profile.h"
#include "base/clock.h"
#include "module/module.h"
#include "snapshot/filter.h"
#include "symbol/symbol.h"
#include "unwind/unwind.h"

#define DEFAULT_STACK_BYTES (16 * MIB)
/* A century, so that deadlines in nanoseconds cannot overflow. */
#define LONGEST_TIME_MS (UINT64_C(100) * 365 * 24 * 3600 * 1000)

DEFINE_CLEANUP(struct snapstack *, snapstack_free)

const char *snapstack_version(void)
{
    return SNAPSTACK_VERSION;
}

struct snapstack_error *handle_copy_options(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return NULL;
    const size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof their_size)
        return error_new(SNAPSTACK_ERR_USAGE, "the options' size is not set; set it to their sizeof");
    for (size_t i = our_size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i])
            return error_new(SNAPSTACK_ERR_UNSUPPORTED, "an option is newer than libsnapstack %s; upgrade it",
                             SNAPSTACK_VERSION);
    memcpy(ours, theirs, MIN(our_size, their_size));
    return NULL;
}

struct live_options handle_live_options(struct snapstack *handle)
{
    const struct snapstack_options *options = &handle->options;
    return (struct live_options){
        .crew = &handle->crew,
        .stop = options->stop,
        .stack_bytes = options->stack_bytes,
        .timeout_ns = options->timeout_ms * NS_PER_MS,
        .one_thread = options->one_thread,
        .kernel_frames = options->kernel_frames,
        .with_usage = options->memory || options->has_address || options->filter,
    };
}

static struct snapstack_error *adopt_options(struct snapstack *handle, const struct snapstack_options *given)
{
    struct snapstack_options *options = &handle->options;
    TRY(handle_copy_options(options, sizeof *options, given));
    const char **const strings[] = {&options->filter, &options->since, &options->executable,
                                    &options->sysroot, &options->debuginfo_path};
    for (size_t i = 0; i < ARRAY_COUNT(strings); i++)
        if (*strings[i] && !(*strings[i] = arena_strdup(&handle->arena, *strings[i])))
            return error_no_memory();
    if (!options->stack_bytes)
        options->stack_bytes = DEFAULT_STACK_BYTES;
    if (!options->max_frames)
        options->max_frames = UNWIND_DEFAULT_MAX_FRAMES;
    options->timeout_ms =
        options->timeout_ms ? MIN(options->timeout_ms, LONGEST_TIME_MS) : SNAPSTACK_DEFAULT_TIMEOUT_MS;
    options->watch_ms = MIN(options->watch_ms, LONGEST_TIME_MS);
    options->memory |= options->since != NULL;
    handle->messenger = (struct messenger){options->on_message, options->context};
    return options->filter ? filter_parse(options->filter, &handle->filter) : NULL;
}

/* A path that the user gave and that is not there would otherwise only show as missing names. */
static struct snapstack_error *check_path(const char *what, const char *path)
{
    return path && access(path, F_OK) != 0 ? error_errno(errno, "cannot find the %s %s", what, path) : NULL;
}

struct snapstack_error *snapstack_new(const struct snapstack_options *options, struct snapstack **ret)
{
    CLEANUP(snapstack_freep) struct snapstack *handle = calloc(1, sizeof *handle);
    if (!handle)
        return error_no_memory();
    crew_init(&handle->crew);
    TRY(adopt_options(handle, options));
    TRY(check_path("executable", handle->options.executable));
    TRY(check_path("sysroot", handle->options.sysroot));
    handle->images = image_cache_new(&(struct module_options){
        .executable = handle->options.executable,
        .sysroot = handle->options.sysroot,
        .debuginfo_path = handle->options.debuginfo_path,
        .debuginfod = handle->options.debuginfod,
        .timeout_ms = handle->options.timeout_ms,
        .messenger = &handle->messenger,
    });
    handle->rules = rule_cache_new();
    handle->symbolizer = symbolizer_new(&handle->crew, !handle->options.no_source);
    if (!handle->images || !handle->rules || !handle->symbolizer)
        return error_no_memory();
    *ret = TAKE(handle);
    return NULL;
}

void snapstack_free(struct snapstack *handle)
{
    if (!handle)
        return;
    profile_freep(&handle->report.profile);
    VECTOR_FOR_EACH (target, &handle->targets)
        target_free(*target);
    target_free(handle->earlier);
    vector_free(&handle->targets);
    vector_free(&handle->report.processes);
    vector_free(&handle->listed_threads);
    if (handle->symbolizer)
        symbolizer_free(handle->symbolizer);
    if (handle->rules)
        rule_cache_free(handle->rules);
    if (handle->images)
        image_cache_free(handle->images);
    arena_free(&handle->arena);
    free(handle);
}
