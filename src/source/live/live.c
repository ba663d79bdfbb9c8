#include "source/live/live.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/live/blocked.h"
#include "source/live/descriptor.h"
#include "source/live/first.h"
#include "source/live/layout.h"
#include "source/live/pagemap.h"
#include "source/live/refusal.h"
#include "source/live/retake.h"
#include "source/live/threads.h"
#include "source/live/tracer.h"

/* What we leave of the descriptor limit, for the target's modules and the caller. */
#define SPARE_FDS 48
/* What does not answer in one part in this many of the timeout is given up. */
#define STALL_SHARE 4

/* How many of these bytes can be read with no page fault. */
static size_t resident_bytes(const struct process *process, uint64_t addr, size_t size)
{
    const uint64_t page_bytes = process->snapshot->page_bytes;
    uint64_t end = addr;
    while (end - addr < size && pagemap_is_resident(process, end) == 1)
        end = align_down(end, page_bytes) + page_bytes;
    return MIN(size, end - addr);
}

static size_t read_memory(struct reader *reader, uint64_t addr, void *buffer, size_t size)
{
    struct capture *capture = capture_from(reader);
    const struct process *process = &capture->process;
    const struct mapping *mapping = snapshot_find_mapping(capture->snapshot, addr);
    if (mapping && stall_affects_mapping(&capture->stalls, process->proc_fd, mapping))
        size = resident_bytes(process, addr, size);
    return process_read_memory(process, addr, buffer, size);
}

static enum stack_read read_stack(struct reader *reader, struct thread *thread, uint64_t addr, size_t size,
                                  enum stack_end *why)
{
    const uint64_t began_ns = clock_now_ns();
    const enum stack_read result = retake_read_stack(capture_from(reader), thread, addr, size, why);
    capture_from(reader)->retaking_ns += clock_now_ns() - began_ns;
    return result;
}

static bool take_registers(struct reader *reader, struct thread *thread)
{
    const uint64_t began_ns = clock_now_ns();
    const bool result = retake_registers(capture_from(reader), thread);
    capture_from(reader)->retaking_ns += clock_now_ns() - began_ns;
    return result;
}

static bool is_unmoved(struct reader *reader, const struct thread *thread)
{
    struct thread scratch = *thread;
    const bool result = blocked_is_unmoved(capture_from(reader), &scratch);
    capture_put_away(capture_from(reader), thread);
    return result;
}

static pid_t find_thread(struct reader *reader, pid_t inner_tid)
{
    return threads_find(capture_from(reader), inner_tid);
}

/* Whether a call has failed because the thread through whose folder we look has exited, and another serves.
 */
static bool has_changed_folder(struct process *process)
{
    const int errnum = errno;
    const pid_t before = process->proc_tid;
    process_find_living_thread(process);
    errno = errnum;
    return process->proc_tid != before;
}

static int open_mapping(struct reader *reader, const struct mapping *mapping)
{
    struct process *process = &capture_from(reader)->process;
    if (stall_affects_mapping(&capture_from(reader)->stalls, process->proc_fd, mapping)) {
        errno = ETIMEDOUT;
        return -1;
    }
    const int fd = process_open_mapping(process, mapping);
    return fd < 0 && has_changed_folder(process) ? process_open_mapping(process, mapping) : fd;
}

static int open_path(struct reader *reader, const char *path)
{
    struct process *process = &capture_from(reader)->process;
    if (stall_affects_path(&capture_from(reader)->stalls, process->proc_fd, path)) {
        errno = ETIMEDOUT;
        return -1;
    }
    const int fd = process_open_path(process, path);
    return fd < 0 && has_changed_folder(process) ? process_open_path(process, path) : fd;
}

static const char *describe_fd(struct reader *reader, const struct thread *thread, int fd)
{
    (void)thread;
    struct capture *capture = capture_from(reader);
    return descriptor_describe(&capture->sockets, capture->process.proc_fd, &capture->snapshot->arena, fd);
}

static int is_resident(struct reader *reader, uint64_t addr)
{
    struct process *process = &capture_from(reader)->process;
    const int result = pagemap_is_resident(process, addr);
    return result < 0 && has_changed_folder(process) ? pagemap_is_resident(process, addr) : result;
}

static void free_capture(struct reader *reader)
{
    struct capture *capture = capture_from(reader);
    crowd_abandon(capture);
    VECTOR_FOR_EACH (thread, &capture->snapshot->threads)
        threads_release(capture, *thread);
    tracer_dismiss_idle(capture);
    socket_finder_free(&capture->sockets);
    table_free(&capture->stalls.devices);
    process_close(&capture->process);
    free(capture);
}

static const struct reader_ops live_ops = {
    .read_memory = read_memory,
    .read_stack = read_stack,
    .take_registers = take_registers,
    .is_unmoved = is_unmoved,
    .find_thread = find_thread,
    .open_mapping = open_mapping,
    .open_path = open_path,
    .describe_fd = describe_fd,
    .is_resident = is_resident,
    .free = free_capture,
};

static int fd_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur > SPARE_FDS ? (int)MIN(limit.rlim_cur - SPARE_FDS, INT_MAX) : 0;
}

static void start_clock(struct capture *capture)
{
    const uint64_t now_ns = clock_now_ns();
    capture->deadline_ns = now_ns + MIN(capture->options.timeout_ns, INT64_MAX);
}

/* NULL when memory runs out. It is freed with its snapshot. */
static struct capture *capture_new(struct snapshot *snapshot, const struct live_options *options)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return NULL;
    capture->reader.ops = &live_ops;
    capture->snapshot = snapshot;
    capture->options = *options;
    capture->fd_limit = fd_limit();
    capture->sockets = (struct socket_finder){.diag_fd = -1};
    snapshot->reader = &capture->reader;
    start_clock(capture);
    capture->stalls = (struct stall_record){snapshot, options->timeout_ns / STALL_SHARE};
    return capture;
}

struct snapstack_error *live_open(pid_t pid, const struct live_options *options, struct snapshot **ret)
{
    for (const uint64_t began_ns = clock_now_ns(); clock_now_ns() - began_ns < options->timeout_ns;) {
        CLEANUP(snapshot_freep) struct snapshot *snapshot = snapshot_new(SNAPSHOT_LIVE);
        struct capture *capture = snapshot ? capture_new(snapshot, options) : NULL;
        if (!capture)
            return error_no_memory();
        TRY(first_take(capture, pid));
        const struct process *process = &capture->process;
        const enum live_status status = live_check(snapshot);
        if (status == LIVE_EXITED)
            return refusal_for_no_memory(process->tasks_fd, snapshot->pid);
        if (status == LIVE_SAME_PROGRAM && snapshot->threads.count &&
            (snapshot->mappings.count || process->is_memory_locked)) {
            *ret = TAKE(snapshot);
            return NULL;
        }
        if (status == LIVE_SAME_PROGRAM && options->one_thread && !snapshot->threads.count)
            return error_new(SNAPSTACK_ERR_NOT_FOUND,
                             "thread %d has exited; leave out -1 to read the rest of its process", pid);
        /* The thread that was named is gone after another's execve. */
        pid = options->one_thread ? pid : snapshot->pid;
    }
    return error_new(SNAPSTACK_ERR_TIMEOUT,
                     "process %d kept replacing its program or threads while it was read; raise --timeout",
                     pid);
}

enum live_status live_check(struct snapshot *snapshot)
{
    struct process *process = &capture_from(snapshot->reader)->process;
    if (process_runs_same_program(process))
        return LIVE_SAME_PROGRAM;
    if (!process_find_living_thread(process))
        return LIVE_EXITED;
    return process_runs_same_program(process) ? LIVE_SAME_PROGRAM : LIVE_EXECUTED;
}

struct snapstack_error *live_refresh(struct snapshot *snapshot, enum live_status *status)
{
    struct capture *capture = capture_from(snapshot->reader);
    start_clock(capture);
    TRY(threads_take_again(capture));
    *status = live_check(snapshot);
    return *status == LIVE_SAME_PROGRAM && layout_lacks_stack(snapshot) ? layout_read(capture) : NULL;
}

void live_sample_by_cpu_time(struct snapshot *snapshot, uint64_t period_ns)
{
    ticker_set_period(&capture_from(snapshot->reader)->tickers, period_ns);
}

struct snapstack_error *live_refresh_mappings(struct snapshot *snapshot)
{
    return layout_read(capture_from(snapshot->reader));
}

struct live_totals live_read_totals(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    CLEANUP(vector_free) byte_vector buffer = {0};
    struct task_stat stat;
    if (!task_parse_stat(file_read_all(AT_FDCWD, path, &buffer), &stat))
        return (struct live_totals){0};
    return (struct live_totals){task_ticks_to_ns(stat.user_ticks + stat.system_ticks),
                                task_ticks_to_ns(stat.reaped_ticks), stat.page_faults};
}
