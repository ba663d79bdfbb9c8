#include "source/live/process.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/file.h"
#include "source/live/refusal.h"
#include "source/live/stall.h"
#include "source/live/task.h"

/* A program has no auxiliary vector until execve has loaded it. */
#define EXEC_PATIENCE_NS (500 * NS_PER_MS)
#define EXEC_POLL_NS (100 * NS_PER_US)

static int open_folder(pid_t id)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", id);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct snapstack_error *process_list_threads(const struct process *process, tid_vector *ret)
{
    _Alignas(struct dirent64) char entries[4 * KIB];
    ret->count = 0;
    /* Two of our threads may list at once, and each needs a position of its own. */
    CLEANUP(closep) const int fd = openat(process->tasks_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT && errno != ESRCH)
        return error_errno(errno, "cannot list the threads of process %d", process->snapshot->pid);
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(entries + offset);
            offset += entry->d_reclen;
            if (entry->d_name[0] != '.' && !VECTOR_PUSH(ret, (pid_t)strtol(entry->d_name, NULL, 10)))
                return error_no_memory();
        }
        if (ret->count > SNAPSHOT_MAX_THREADS)
            return error_new(SNAPSTACK_ERR_LIMIT, "process %d has more than the limit of %d threads",
                             process->snapshot->pid, SNAPSHOT_MAX_THREADS);
    }
    return NULL;
}

size_t process_count_threads(const struct process *process)
{
    struct stat status;
    return fstat(process->tasks_fd, &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

/* statm is open to all, and its first number is 0 in a thread that has let go of its memory. */
static bool has_memory(int proc_fd)
{
    CLEANUP(closep) const int fd = openat(proc_fd, "statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT && errno != ESRCH;
    char digit;
    return read(fd, &digit, 1) == 1 && digit != '0';
}

bool process_find_living_thread(struct process *process)
{
    if (has_memory(process->proc_fd))
        return true;
    /* A list can miss a thread while another exits, or while one takes the main thread's place in execve. */
    for (int attempt = 0; attempt < 3; attempt++) {
        CLEANUP(vector_free) tid_vector tids = {0};
        snapstack_error_free(process_list_threads(process, &tids));
        VECTOR_FOR_EACH (tid, &tids) {
            CLEANUP(closep) int fd = open_folder(*tid);
            /* The descriptor keeps its number, which others have borrowed. */
            if (fd < 0 || !has_memory(fd) || dup3(fd, process->proc_fd, O_CLOEXEC) < 0)
                continue;
            process->proc_tid = *tid;
            return true;
        }
    }
    return false;
}

bool process_runs_same_program(const struct process *process)
{
    /* The file reads as empty once the old address space is gone; a bad address gives an error instead. */
    uint8_t byte;
    if (!process->is_memory_locked && pread(process->memory_fd, &byte, 1, 0) == 0)
        return false;
    /* A child of vfork leaves its old address space alive, with its parent. */
    CLEANUP(closep) const int fd = openat(process->proc_fd, "auxv", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == EMFILE || errno == ENFILE;
    const struct cursor *before = &process->snapshot->auxv;
    uint8_t now[KIB];
    const ssize_t size = read(fd, now, sizeof now);
    return (size_t)size == before->size && memcmp(now, before->bytes, before->size) == 0;
}

/* The type of the first entry is a small number, so its upper half is zero only if it has one. */
static const struct arch *find_arch(struct cursor auxv)
{
    if (cursor_u64(&auxv) >> 32 == 0)
        return arch_host();
    return host_compat_arch();
}

static struct snapstack_error *open_program(struct process *process)
{
    struct snapshot *snapshot = process->snapshot;
    CLEANUP(vector_free) byte_vector buffer = {0};
    for (const uint64_t deadline_ns = clock_now_ns() + EXEC_PATIENCE_NS;;) {
        if (!process_find_living_thread(process))
            return refusal_for_no_memory(process->tasks_fd, snapshot->pid);
        closep(&process->memory_fd);
        process->memory_fd = openat(process->proc_fd, "mem", O_RDONLY | O_CLOEXEC);
        const struct cursor auxv =
            process->memory_fd < 0 ? cursor_over(NULL, 0) : file_read_all(process->proc_fd, "auxv", &buffer);
        const int errnum = errno;
        if ((process->memory_fd < 0 || !cursor_ok(&auxv)) && errnum != ESRCH && errnum != ENOENT &&
            has_memory(process->proc_fd))
            return refusal_for_access(process->proc_fd, snapshot->pid, errnum);
        snapshot->auxv = cursor_over(arena_copy(&snapshot->arena, auxv.bytes, auxv.size), auxv.size);
        snapshot->arch = find_arch(auxv);
        if (!snapshot->arch)
            return error_new(SNAPSTACK_ERR_UNSUPPORTED,
                             "process %d is a 32-bit Arm program, which snapstack cannot read",
                             snapshot->pid);
        if (snapshot_auxv(snapshot, AT_ENTRY))
            return NULL;
        if (clock_now_ns() > deadline_ns)
            return error_new(SNAPSTACK_ERR_TIMEOUT,
                             "process %d is still loading its program in execve; try again", snapshot->pid);
        clock_sleep_until(clock_now_ns() + EXEC_POLL_NS);
    }
}

static uint64_t status_bytes(const struct cursor *status, const char *key)
{
    uint64_t kib;
    return task_parse_status_number(status, key, &kib) ? kib * KIB : UNKNOWN_AMOUNT;
}

static void parse_status(struct process *process, struct cursor status)
{
    struct snapshot *snapshot = process->snapshot;
    struct cursor uids = cursor_field(&status, "Uid:"), pids = cursor_field(&status, "NStgid:");
    cursor_decimal(&uids);
    snapshot->uid = (uid_t)cursor_decimal(&uids);
    cursor_decimal(&pids);
    process->is_in_pid_namespace = cursor_left(&pids) > 0;
    uint64_t inner_pid = (uint64_t)snapshot->pid;
    task_parse_status_number(&status, "NStgid:", &inner_pid);
    snapshot->inner_pid = (pid_t)inner_pid;
    uint64_t seccomp_mode;
    process->has_seccomp = task_parse_status_number(&status, "Seccomp:", &seccomp_mode) && seccomp_mode;
    task_parse_status_number(&status, "Threads:", &snapshot->usage.thread_count);
    snapshot->usage.size_bytes = status_bytes(&status, "VmSize:");
    snapshot->usage.rss_bytes = status_bytes(&status, "VmRSS:");
}

struct snapstack_error *process_read_command(const struct process *process)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    size_t size = process->is_memory_locked ? 0 : file_read_all(process->proc_fd, "cmdline", &buffer).size;
    /* A program that sets its title pads it. */
    while (size && (buffer.items[size - 1] == '\0' || buffer.items[size - 1] == ' '))
        size--;
    for (size_t i = 0; i < size; i++)
        if (buffer.items[i] == '\0')
            buffer.items[i] = ' ';
    if (size)
        process->snapshot->command =
            arena_strndup(&process->snapshot->arena, (const char *)buffer.items, size);
    return process->snapshot->command ? NULL : error_no_memory();
}

static const char *read_executable(const struct process *process)
{
    char path[PATH_MAX];
    const ssize_t length = readlinkat(process->proc_fd, "exe", path, sizeof path);
    struct cursor name = cursor_over(path, (size_t)MAX(length, 0));
    mapping_drop_deleted_ending(&name);
    return length > 0 ? cursor_copy(&name, &process->snapshot->arena) : NULL;
}

/* Some kernels lack schedstat, and some fill it with zeros. */
static bool shows_runs(struct task *task)
{
    struct task_progress progress;
    return task_read_progress(task, true, &progress) && progress.runs > 0;
}

/* Any kernel gives zeros for a process that has yet to get its first CPU. */
static bool shows_our_own_runs(void)
{
    CLEANUP(closep) const int tasks_fd = open("/proc/self/task", O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct task own = task_named(tasks_fd, gettid());
    const bool result = shows_runs(&own);
    task_close(&own, 0);
    return result;
}

static struct snapstack_error *read_facts(struct process *process)
{
    struct snapshot *snapshot = process->snapshot;
    struct task main_thread = task_named(process->tasks_fd, snapshot->pid);
    struct task_stat stat = {0};
    task_read_stat(&main_thread, &stat);
    process->has_schedstat = shows_runs(&main_thread) || shows_our_own_runs();
    task_close(&main_thread, 0);

    snapshot->name = arena_strdup(&snapshot->arena, stat.name);
    snapshot->executable = read_executable(process);
    struct utsname system;
    snapshot->host = uname(&system) == 0 ? arena_strdup(&snapshot->arena, system.nodename) : NULL;
    snapshot->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    snapshot->time_ns = clock_read_ns(CLOCK_REALTIME);
    snapshot->start_time_ns =
        snapshot->time_ns - clock_read_ns(CLOCK_BOOTTIME) + task_ticks_to_ns(stat.start_ticks);
    return snapshot->name ? NULL : error_no_memory();
}

struct snapstack_error *process_open(struct process *process, pid_t id, struct snapshot *snapshot)
{
    *process = (struct process){snapshot, .proc_fd = open_folder(id), id, .tasks_fd = -1, .memory_fd = -1};
    if (process->proc_fd < 0)
        return refusal_for_no_folder(id, errno);
    CLEANUP(vector_free) byte_vector buffer = {0};
    struct cursor status = file_read_all(process->proc_fd, "status", &buffer);
    uint64_t pid;
    if (!task_parse_status_number(&status, "Tgid:", &pid))
        return refusal_for_no_folder(id, errno);
    snapshot->pid = (pid_t)pid;
    /* The thread that named the process may exit before it does. */
    if (snapshot->pid != id) {
        close(process->proc_fd);
        process->proc_fd = open_folder(snapshot->pid);
        process->proc_tid = snapshot->pid;
    }
    if (process->proc_fd < 0 ||
        (process->tasks_fd = openat(process->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return refusal_for_no_folder(id, errno);
    TRY(open_program(process));
    /* A thread that has exited says nothing of the memory. */
    if (process->proc_tid != id)
        status = file_read_all(process->proc_fd, "status", &buffer);
    parse_status(process, status);
    return read_facts(process);
}

void process_close(struct process *process)
{
    closep(&process->proc_fd);
    closep(&process->tasks_fd);
    closep(&process->memory_fd);
}

void process_try_lock(struct process *process, uint64_t patience_ns)
{
    process->is_memory_locked = stall_is_memory_locked(process->memory_fd, patience_ns);
    if (process->is_memory_locked)
        snapshot_note(
            process->snapshot,
            "no stack can be read: the kernel has the memory of process %d locked, as when a page fault "
            "waits for a dead server; --kernel shows where its threads wait",
            process->snapshot->pid);
}
