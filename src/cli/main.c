#include <stdlib.h>

#include "cli/cli.h"

static struct snapstack_error *add_input(const struct request *request, const struct input *input,
                                         struct snapstack *handle)
{
    if (input->core)
        return snapstack_add_core(handle, input->core);
    watchdog_guard(input->pid, request->read.timeout_ms);
    struct snapstack_error *error = snapstack_add_process(handle, input->pid);
    watchdog_guard(0, 0);
    return error;
}

/* One input that cannot be read does not spoil the rest. */
static enum exit_status add_inputs(const struct request *request, struct snapstack *handle)
{
    size_t added = 0;
    for (const struct input *input = request->inputs; input < request->inputs + request->input_count;
         input++) {
        const enum exit_status status = console_report(add_input(request, input, handle));
        if (status == EXIT_USAGE)
            return status;
        added += status == EXIT_COMPLETE;
    }
    return added == request->input_count ? EXIT_COMPLETE : added ? EXIT_PARTIAL : EXIT_NOTHING;
}

static enum exit_status run_once(const struct request *request, struct snapstack *handle,
                                 struct destination *destination)
{
    const enum exit_status inputs = add_inputs(request, handle);
    if (inputs > EXIT_PARTIAL)
        return inputs;
    enum exit_status status =
        request->read.watch_ms ? console_report(snapstack_watch(handle)) : EXIT_COMPLETE;
    if (status == EXIT_COMPLETE && request->save_path)
        status = console_report(snapstack_save(handle, request->save_path));
    const bool wants_report = !request->save_path || request->write.format;
    if (status == EXIT_COMPLETE && wants_report)
        status = destination_write(destination, handle, &request->write);
    if (status != EXIT_COMPLETE)
        return status;
    return snapstack_is_complete(handle) ? inputs : EXIT_PARTIAL;
}

static int run(const struct request *request, struct snapstack *handle)
{
    struct destination destination;
    if (!destination_open(request->output_path, &destination))
        return EXIT_NOTHING;
    const int status = request->profile ? profile_run(request, handle, &destination)
                                        : (int)run_once(request, handle, &destination);
    destination_abandon(&destination);
    return status;
}

int main(int argc, char **argv)
{
    pages_prepare();
    struct request request;
    request_parse(argc, argv, &request);
    request.read.on_message = console_on_message;
    struct snapstack *handle = NULL;
    int status = console_report(snapstack_new(&request.read, &handle));
    if (handle)
        status = run(&request, handle);
    /* The kernel takes everything back sooner than we could free it. */
    exit(status);
}
