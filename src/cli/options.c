#include "cli/options.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The functions of the table share a signature, of which each needs only a part. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HELP_COLUMN 26

static bool set_flag(struct request *request, void *field, const char *argument)
{
    *(bool *)field = true;
    return true;
}

static bool set_text(struct request *request, void *field, const char *argument)
{
    *(const char **)field = argument;
    return *argument;
}

static bool set_number(struct request *request, void *field, const char *argument)
{
    return amount_parse_number(argument, 10, field);
}

static bool set_count(struct request *request, void *field, const char *argument)
{
    return set_number(request, field, argument) && *(uint64_t *)field > 0;
}

static bool set_bytes(struct request *request, void *field, const char *argument)
{
    return amount_parse_bytes(argument, field);
}

static bool set_ms(struct request *request, void *field, const char *argument)
{
    return amount_parse_ms(argument, field);
}

static bool set_hz(struct request *request, void *field, const char *argument)
{
    return amount_parse_hz(argument, field);
}

static bool set_address(struct request *request, void *field, const char *argument)
{
    request->read.has_address = true;
    return amount_parse_number(argument, 16, field);
}

static bool set_format(struct request *request, void *field, const char *argument)
{
    request->write.format = snapstack_find_format(argument);
    return request->write.format && strcmp(request->write.format, argument) == 0;
}

static bool set_stop(struct request *request, void *field, const char *argument)
{
    static const char *const names[] = {
        [SNAPSTACK_STOP_AUTO] = "auto", [SNAPSTACK_STOP_ALL] = "all", [SNAPSTACK_STOP_NEVER] = "never"};
    for (request->read.stop = 0; request->read.stop <= SNAPSTACK_STOP_NEVER; request->read.stop++)
        if (strcmp(names[request->read.stop], argument) == 0)
            return true;
    return false;
}

static bool set_mode(struct request *request, void *field, const char *argument)
{
    request->sampling.cpu_only = strcmp(argument, "cpu") == 0;
    return request->sampling.cpu_only || strcmp(argument, "wall") == 0;
}

static bool set_unwinder(struct request *request, void *field, const char *argument)
{
    const bool is_libunwind = strcmp(argument, "libunwind") == 0;
    request->read.unwinder = is_libunwind ? SNAPSTACK_UNWINDER_LIBUNWIND : SNAPSTACK_UNWINDER_BUILTIN;
    return is_libunwind || strcmp(argument, "builtin") == 0;
}

static bool set_verify(struct request *request, void *field, const char *argument)
{
    request->read.unwinder = SNAPSTACK_UNWINDER_VERIFY;
    return true;
}

static bool set_verbose(struct request *request, void *field, const char *argument)
{
    struct snapstack_write_options *write = &request->write;
    write->show_activation = write->show_debug_name = write->show_inlines = true;
    write->show_module = write->show_source = true;
    return true;
}

bool option_add_pid(struct request *request, void *field, const char *argument)
{
    uint64_t pid;
    if (!set_count(request, &pid, argument) || pid > INT_MAX)
        return false;
    request->inputs[request->input_count++].pid = (pid_t)pid;
    return true;
}

static bool add_core(struct request *request, void *field, const char *argument)
{
    return set_text(request, &request->inputs[request->input_count++].core, argument);
}

static void print_option(const struct option_spec *spec)
{
    if (spec->heading)
        printf("\n%s:\n", spec->heading);
    int width = spec->letter ? printf("  -%c%s", spec->letter, spec->name ? ", " : "") : printf("      ");
    if (spec->name)
        width += printf("--%s", spec->name);
    if (spec->value)
        width += printf(" %s", spec->value);
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

static bool show_help(struct request *request, void *field, const char *argument)
{
    puts("usage: snapstack [options] PID...\n"
         "       snapstack [options] --core FILE|-\n"
         "       snapstack --profile [options] PID... | -- COMMAND [ARG...]\n"
         "\n"
         "Prints every thread's stack, from a live process without harming it, or from a core.");
    for (size_t i = 0; i < option_count; i++)
        print_option(&option_specs[i]);
    puts("\nSizes and times take units: 64K, 16M, 500ms, 2s. Exit status: 0 all stacks complete,\n"
         "1 something is missing, 2 nothing could be read, 64 wrong usage. More in snapstack(1).");
    exit(fflush(stdout) == 0 ? EXIT_COMPLETE : EXIT_NOTHING);
}

static bool show_version(struct request *request, void *field, const char *argument)
{
    printf("snapstack %s\n", snapstack_version());
    exit(fflush(stdout) == 0 ? EXIT_COMPLETE : EXIT_NOTHING);
}

#define AT(member) offsetof(struct request, member)

/* clang-format off */
const struct option_spec option_specs[] = {
    {"Input", 'p', "pid", "PID", "a live process; a thread's id names its process", option_add_pid},
    {0, 0, "core", "FILE", "a core or snapshot, plain or compressed; - is standard input", add_core},
    {0, '1', 0, 0, "only the thread that PID names", set_flag, AT(read.one_thread)},
    {0, 0, "stop", "auto|all|never", "stop running threads one at a time, together, or not at all", set_stop},
    {0, 0, "stack-bytes", "SIZE", "most to copy of one thread's stack (16M)", set_bytes,
     AT(read.stack_bytes)},
    {0, 0, "timeout", "TIME", "most to spend on reading one process (5s)", set_ms, AT(read.timeout_ms)},
    {0, 'n', 0, "FRAMES", "most frames for one thread; 0 for all", set_number, AT(read.max_frames)},

    {"Report", 0, "format", "FORMAT", "text, json, eu-stack, gdb, folded, pprof or html", set_format},
    {0, 'o', "output", "FILE", "write there; its ending picks the format", set_text, AT(output_path)},
    {0, 0, "no-source", 0, "names only: no lines or inlined calls", set_flag, AT(read.no_source)},
    {0, 0, "no-group", 0, "list each thread, and each mapping, by itself", set_flag, AT(write.no_group)},
    {0, 'r', "raw", 0, "do not demangle names", set_flag, AT(write.raw_names)},
    {0, 0, "registers", 0, "add the registers that are known", set_flag, AT(write.registers)},
    {0, 0, "kernel", 0, "add kernel frames", set_flag, AT(read.kernel_frames)},
    {0, 0, "watch", "TIME", "look twice, and mark threads as unmoved or busy", set_ms, AT(read.watch_ms)},
    {0, 0, "save", "FILE", "write a snapshot; zstd if the name ends in .zst", set_text, AT(save_path)},

    {"Memory", 0, "memory", 0, "explain mapping sizes against RSS", set_flag, AT(read.memory)},
    {0, 0, "since", "SNAPSHOT", "show what grew since a snapshot or core", set_text, AT(read.since)},
    {0, 0, "address", "ADDRESS", "say what is at a hex address", set_address, AT(read.address)},
    {0, 0, "filter", "MASK", "coredump_filter bits, to predict or to save", set_text, AT(read.filter)},

    {"Profile", 0, "profile", 0, "sample until interrupted, or the target exits", set_flag, AT(profile)},
    {0, 0, "rate", "HZ", "samples a second (99)", set_hz, AT(sampling.rate_hz)},
    {0, 0, "duration", "TIME", "stop after this long", set_ms, AT(sampling.duration_ms)},
    {0, 0, "count", "SAMPLES", "stop after this many", set_count, AT(sampling.count)},
    {0, 0, "mode", "wall|cpu", "charge all threads, or those on a CPU (wall)", set_mode},

    {"Files", 'e', "executable", "FILE", "the program that a core came from", set_text, AT(read.executable)},
    {0, 0, "sysroot", "DIR", "where the target's files are", set_text, AT(read.sysroot)},
    {0, 0, "debuginfo-path", "DIRS", "folders with debug files, separated by colons", set_text,
     AT(read.debuginfo_path)},
    {0, 0, "debuginfod", 0, "fetch what is missing from DEBUGINFOD_URLS", set_flag, AT(read.debuginfod)},

    {"Second opinion", 0, "unwinder", "builtin|libunwind", "the engine that walks stacks", set_unwinder},
    {0, 0, "verify", 0, "run both, and report where they differ", set_verify},

    {"For the eu-stack format", 'a', "activation", 0, "mark return addresses", set_flag,
     AT(write.show_activation)},
    {0, 'b', "build-id", 0, "show build IDs and offsets", set_flag, AT(write.show_build_id)},
    {0, 'd', "debugname", 0, "take names from debug information", set_flag, AT(write.show_debug_name)},
    {0, 'i', "inlines", 0, "show inlined calls", set_flag, AT(write.show_inlines)},
    {0, 'l', "list-modules", 0, "list the modules first", set_flag, AT(write.list_modules)},
    {0, 'm', "module", 0, "show modules", set_flag, AT(write.show_module)},
    {0, 'q', "quiet", 0, "show no names", set_flag, AT(write.quiet)},
    {0, 's', "source", 0, "show files and lines", set_flag, AT(write.show_source)},
    {0, 'v', "verbose", 0, "the same as -a -d -i -m -s", set_verbose},

    {"Other", 'h', "help", 0, "show this", show_help},
    {0, 'V', "version", 0, "show the version", show_version},
};
/* clang-format on */

const size_t option_count = sizeof option_specs / sizeof *option_specs;
_Static_assert(sizeof option_specs / sizeof *option_specs < OPTION_LIMIT, "raise OPTION_LIMIT");
