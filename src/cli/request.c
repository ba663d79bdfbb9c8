/* From the command line to a request that makes sense. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options.h"

/* What getopt_long returns for an argument that is no option, and for our first long option. */
enum { OPERAND = 1, FIRST_LONG_OPTION = 256 };

#define EU_STACK_MAX_FRAMES 256

struct getopt_tables {
    char letters[2 * OPTION_LIMIT + 3];
    struct option names[OPTION_LIMIT];
};

static void fill_getopt_tables(struct getopt_tables *tables)
{
    /* "-" keeps operands in order, so that what is left at the end follows "--". ":" silences getopt. */
    *tables = (struct getopt_tables){.letters = "-:"};
    char *letter = tables->letters + strlen(tables->letters);
    struct option *name = tables->names;
    for (size_t i = 0; i < option_count; i++) {
        const struct option_spec *spec = &option_specs[i];
        if (spec->letter)
            *letter++ = spec->letter;
        if (spec->letter && spec->value)
            *letter++ = ':';
        if (spec->name)
            *name++ = (struct option){spec->name, spec->value ? required_argument : no_argument, NULL,
                                      FIRST_LONG_OPTION + (int)i};
    }
}

static const struct option_spec *find_spec(int code)
{
    for (size_t i = 0; i < option_count; i++)
        if (code == option_specs[i].letter || code == FIRST_LONG_OPTION + (int)i)
            return &option_specs[i];
    return NULL;
}

static void add_operand(struct request *request, const char *operand)
{
    if (option_add_pid(request, NULL, operand))
        return;
    if (request->profile)
        console_refuse_usage("\"%s\" is not a process id; put -- before a command", operand);
    console_refuse_usage("\"%s\" is not a process id; a core goes after --core, and pidof finds a program",
                         operand);
}

static void apply_option(struct request *request, int code, const char *last_word)
{
    const struct option_spec *spec = find_spec(code);
    /* As eu-stack has them. */
    if (!spec && code == '?' && (optopt == '?' || strcmp(last_word, "--usage") == 0))
        spec = find_spec('h');
    if (code == ':')
        console_refuse_usage("%s needs a value", last_word);
    if (!spec && optopt > 0 && optopt < FIRST_LONG_OPTION)
        console_refuse_usage("unknown option -%c", optopt);
    if (!spec)
        console_refuse_usage("unknown option %s", last_word);
    if (spec->apply(request, (char *)request + spec->offset, optarg))
        return;
    const char letter[] = {spec->letter, '\0'};
    console_refuse_usage("\"%s\" is no valid value for %s%s %s: %s", optarg, spec->name ? "--" : "-",
                         spec->name ? spec->name : letter, spec->value, spec->help);
}

static void read_arguments(int argc, char **argv, struct request *request)
{
    struct getopt_tables tables;
    fill_getopt_tables(&tables);
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        if (code == OPERAND)
            add_operand(request, optarg);
        else
            apply_option(request, code, argv[optind - 1]);
    }
    if (request->profile && optind < argc)
        request->command = argv + optind;
    while (!request->command && optind < argc)
        add_operand(request, argv[optind++]);
}

/* Installed under another tool's name, the command acts as that tool. */
static void take_on_name(struct request *request)
{
    const char *name = program_invocation_short_name;
    if (strcmp(name, "eu-stack") == 0) {
        request->write.format = "eu-stack";
        request->read.max_frames = EU_STACK_MAX_FRAMES;
    } else if (strcmp(name, "pstack") == 0 || strcmp(name, "gstack") == 0) {
        request->write.format = "gdb";
    }
}

static bool is_format(const struct request *request, const char *name)
{
    return request->write.format && strcmp(request->write.format, name) == 0;
}

static bool is_standard_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static void fill_in_implications(struct request *request)
{
    struct snapstack_write_options *write = &request->write;
    const char *path = request->output_path;
    if (path && !write->format && strchr(path, '.'))
        write->format = snapstack_find_format(path);
    if (path && !write->format)
        write->format = "text";
    request->read.for_saving = request->save_path != NULL;
    request->read.all_modules = write->list_modules;
    if (is_format(request, "eu-stack") && !request->save_path)
        request->read.no_source |= !write->show_source && !write->show_inlines && !write->show_debug_name;
}

static void refuse_if(bool is_wrong, const char *reason)
{
    if (is_wrong)
        console_refuse_usage("%s", reason);
}

static void check_inputs(const struct request *request)
{
    const struct snapstack_options *read = &request->read;
    size_t cores = 0, piped = is_standard_stream(read->since);
    for (size_t i = 0; i < request->input_count; i++) {
        cores += request->inputs[i].core != NULL;
        piped += is_standard_stream(request->inputs[i].core);
    }
    refuse_if(!request->input_count && !request->command, "give a process id, or --core FILE");
    refuse_if(request->input_count && request->command, "give process ids or a command, not both");
    refuse_if(cores && (request->profile || read->watch_ms || read->one_thread),
              "--profile, --watch and -1 need a live process, not --core");
    refuse_if(piped > 1, "standard input can be read only once");
    refuse_if(piped && isatty(STDIN_FILENO), "standard input is a terminal; pipe a core into it");
    refuse_if(request->save_path && request->input_count > 1, "--save takes one process or core");
    refuse_if(read->filter && !read->memory && !read->since && !request->save_path,
              "--filter needs --memory or --save");
}

static void check_profile(const struct request *request)
{
    const struct snapstack_options *read = &request->read;
    const struct snapstack_profile_options *sampling = &request->sampling;
    if (!request->profile) {
        refuse_if(sampling->rate_hz > 0 || sampling->duration_ms || sampling->count || sampling->cpu_only,
                  "--rate, --duration, --count and --mode need --profile");
        return;
    }
    refuse_if(request->save_path || read->watch_ms || read->memory || read->since || read->has_address ||
                  read->unwinder != SNAPSTACK_UNWINDER_BUILTIN || read->kernel_frames ||
                  request->write.registers,
              "--profile does not go with --save, --watch, --kernel, --registers, --verify or --memory");
    refuse_if(is_format(request, "eu-stack") || is_format(request, "gdb"),
              "a profile is written as text, json, folded, pprof or html");
}

static bool is_same_file(const char *left, const char *right)
{
    struct stat a, b;
    if (!left || !right || is_standard_stream(left) || is_standard_stream(right))
        return false;
    return strcmp(left, right) == 0 ||
           (stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

static void check_nothing_is_lost(const struct request *request)
{
    const char *const kept[] = {request->read.since, request->read.executable, request->save_path};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        if (is_same_file(request->output_path, kept[i]))
            console_refuse_usage("the report would overwrite %s; give -o another name", kept[i]);
    for (size_t i = 0; i < request->input_count; i++) {
        const char *core = request->inputs[i].core;
        if (is_same_file(request->output_path, core) || is_same_file(request->save_path, core))
            console_refuse_usage("%s is an input, and would be overwritten; write to another name", core);
    }
}

static void check_outputs(const struct request *request)
{
    const bool saves_to_stdout = is_standard_stream(request->save_path);
    const bool reports_to_stdout = !request->output_path || is_standard_stream(request->output_path);
    refuse_if(saves_to_stdout && request->write.format && reports_to_stdout,
              "--save - takes standard output; send the report elsewhere with -o");
    refuse_if((saves_to_stdout || (reports_to_stdout && is_format(request, "pprof"))) &&
                  isatty(STDOUT_FILENO),
              "binary output would garble the terminal; send it to a file or a pipe");
}

void request_parse(int argc, char **argv, struct request *request)
{
    /* Each argument names one input at most. */
    *request = (struct request){
        .read.size = sizeof request->read,
        .write.size = sizeof request->write,
        .sampling.size = sizeof request->sampling,
        .inputs = calloc((size_t)argc + 1, sizeof *request->inputs),
    };
    if (!request->inputs) {
        console_say("out of memory");
        exit(EXIT_NOTHING);
    }
    take_on_name(request);
    read_arguments(argc, argv, request);
    fill_in_implications(request);
    check_inputs(request);
    check_profile(request);
    check_outputs(request);
    check_nothing_is_lost(request);
}
