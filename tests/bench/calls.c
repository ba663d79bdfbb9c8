/* usage: calls snapstack|libdwfl names|lines PID|CORE
 * Prints the median time, in milliseconds, that a running program takes to get all stacks as text through
 * either library. Each round starts from nothing, and frees all that it made. */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "snapstack.h"

#define LEAST_ROUNDS 3
#define MOST_ROUNDS 51
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct job {
    pid_t pid; /* 0 for a core */
    const char *core;
    bool with_lines;
    FILE *out;
};

static void check(const struct snapstack_error *error)
{
    if (error)
        errx(EXIT_FAILURE, "%s", snapstack_error_message(error));
}

static void run_snapstack(struct job *job)
{
    const struct snapstack_options options = {.size = sizeof options, .no_source = !job->with_lines};
    const struct snapstack_write_options layout = {.size = sizeof layout, .no_group = true};
    struct snapstack *handle;
    check(snapstack_new(&options, &handle));
    check(job->pid ? snapstack_add_process(handle, job->pid) : snapstack_add_core(handle, job->core));
    check(snapstack_write(handle, &layout, job->out));
    snapstack_free(handle);
}

/* Less work than ours: it neither demangles nor looks for inlined calls. */
static int print_frame(Dwfl_Frame *frame, void *context)
{
    const struct job *job = context;
    Dwarf_Addr pc;
    bool is_innermost;
    if (!dwfl_frame_pc(frame, &pc, &is_innermost))
        return DWARF_CB_ABORT;
    pc -= !is_innermost;
    Dwfl_Module *module = dwfl_addrmodule(dwfl_thread_dwfl(dwfl_frame_thread(frame)), pc);
    const char *name = dwfl_module_addrname(module, pc);
    Dwfl_Line *row = job->with_lines ? dwfl_module_getsrc(module, pc) : NULL;
    int line = 0;
    const char *file = dwfl_lineinfo(row, NULL, &line, NULL, NULL, NULL);
    fprintf(job->out, "%s %s:%d\n", name ? name : "?", file ? file : "", line);
    return DWARF_CB_OK;
}

static int print_thread(Dwfl_Thread *thread, void *job)
{
    dwfl_thread_getframes(thread, print_frame, job);
    return DWARF_CB_OK;
}

static void run_libdwfl(struct job *job)
{
    const Dwfl_Callbacks callbacks = {job->pid ? dwfl_linux_proc_find_elf : dwfl_build_id_find_elf,
                                      dwfl_standard_find_debuginfo};
    Dwfl *dwfl = dwfl_begin(&callbacks);
    CLEANUP(closep) const int fd = job->pid ? -1 : open(job->core, O_RDONLY | O_CLOEXEC);
    Elf *core = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if ((core ? dwfl_core_file_report(dwfl, core, NULL) : dwfl_linux_proc_report(dwfl, job->pid)) < 0 ||
        dwfl_report_end(dwfl, NULL, NULL) != 0 ||
        (core ? dwfl_core_file_attach(dwfl, core) : dwfl_linux_proc_attach(dwfl, job->pid, false)) < 0 ||
        dwfl_getthreads(dwfl, print_thread, job) != 0)
        errx(EXIT_FAILURE, "%s", dwfl_errmsg(-1));
    dwfl_end(dwfl);
    elf_end(core);
}

static int compare_times(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: calls snapstack|libdwfl names|lines PID|CORE");
    void (*const run)(struct job * job) = strcmp(argv[1], "snapstack") == 0 ? run_snapstack : run_libdwfl;
    struct job job = {(pid_t)strtol(argv[3], NULL, 10), argv[3], strcmp(argv[2], "lines") == 0,
                      fopen("/dev/null", "we")};
    if (!job.out)
        err(EXIT_FAILURE, "/dev/null");
    elf_version(EV_CURRENT);
    uint64_t times_ns[MOST_ROUNDS];
    size_t count = 0;
    for (uint64_t spent_ns = 0; count < LEAST_ROUNDS || (count < MOST_ROUNDS && spent_ns < PATIENCE_NS);) {
        const uint64_t began_ns = clock_now_ns();
        run(&job);
        spent_ns += times_ns[count++] = clock_now_ns() - began_ns;
    }
    qsort(times_ns, count, sizeof *times_ns, compare_times);
    const uint64_t median_ns = times_ns[count / 2];
    printf("%.3f\n", (double)median_ns / NS_PER_MS);
    return fclose(job.out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
