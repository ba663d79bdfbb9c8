#include "source/live/task.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"

/* From the kernel's include/linux/sched.h. */
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

struct task task_named(int folder_fd, pid_t tid)
{
    struct task task = {.folder_fd = folder_fd, .fds = {-1, -1, -1, -1}};
    snprintf(task.name, sizeof task.name, "%d/", tid);
    return task;
}

struct path {
    char text[32];
};

static struct path path_of(const struct task *task, const char *name)
{
    struct path path;
    stpcpy(stpcpy(path.text, task->name), name);
    return path;
}

void task_close(struct task *task, int keep_below)
{
    for (size_t i = 0; i < TASK_FILE_COUNT; i++)
        if (task->fds[i] >= keep_below)
            close(TAKE_FD(task->fds[i]));
}

void task_close_all_but(struct task *task, enum task_file kept)
{
    const int fd = TAKE_FD(task->fds[kept]);
    task_close(task, 0);
    task->fds[kept] = fd;
}

/* The kernel makes each of these files afresh for a read at offset 0, so one call gets all of it. */
static struct cursor read_file(struct task *task, enum task_file file, char *buffer, size_t size)
{
    static const char *const names[TASK_FILE_COUNT] = {"schedstat", "syscall", "stat", "status"};
    if (task->fds[file] < 0)
        task->fds[file] = openat(task->folder_fd, path_of(task, names[file]).text, O_RDONLY | O_CLOEXEC);
    const ssize_t got = task->fds[file] < 0 ? -1 : pread(task->fds[file], buffer, size, 0);
    return got < 0 ? cursor_failed() : cursor_over(buffer, (size_t)got);
}

bool task_parse_status_number(const struct cursor *status, const char *key, uint64_t *ret)
{
    struct cursor numbers = cursor_field(status, key);
    uint64_t last = cursor_decimal(&numbers);
    while (cursor_accept(&numbers, "\t"))
        last = cursor_decimal(&numbers);
    if (cursor_ok(&numbers))
        *ret = last;
    return cursor_ok(&numbers);
}

/* Room for a user who is in a thousand groups. */
#define STATUS_BYTES (16 * KIB)

bool task_read_status_number(struct task *task, const char *key, uint64_t *ret)
{
    char buffer[STATUS_BYTES];
    const struct cursor status = read_file(task, TASK_STATUS, buffer, sizeof buffer);
    return task_parse_status_number(&status, key, ret);
}

static bool read_switches(struct task *task, struct task_progress *ret)
{
    char buffer[STATUS_BYTES];
    const struct cursor status = read_file(task, TASK_STATUS, buffer, sizeof buffer);
    uint64_t voluntary, forced;
    if (!task_parse_status_number(&status, "voluntary_ctxt_switches:", &voluntary) ||
        !task_parse_status_number(&status, "nonvoluntary_ctxt_switches:", &forced))
        return false;
    *ret = (struct task_progress){.runs = voluntary + forced, .cpu_time_ns = UNKNOWN_AMOUNT};
    return true;
}

bool task_read_progress(struct task *task, bool has_schedstat, struct task_progress *ret)
{
    if (!has_schedstat)
        return read_switches(task, ret);
    char buffer[80];
    struct cursor text = read_file(task, TASK_SCHEDSTAT, buffer, sizeof buffer);
    ret->cpu_time_ns = cursor_decimal(&text);
    ret->cpu_wait_ns = cursor_decimal(&text);
    ret->runs = cursor_decimal(&text);
    return cursor_ok(&text);
}

bool task_parse_position(struct cursor text, struct task_position *ret)
{
    *ret = (struct task_position){.is_running = cursor_accept(&text, "running")};
    if (ret->is_running)
        return true;
    const bool is_outside_a_call = cursor_accept(&text, "-");
    const uint64_t number = cursor_decimal(&text);
    if (!is_outside_a_call) {
        ret->call = (struct system_call){true, (uint32_t)number, (1U << SYSCALL_ARG_COUNT) - 1, {0}};
        for (size_t i = 0; i < SYSCALL_ARG_COUNT; i++)
            ret->call.args[i] = cursor_hex(&text);
    }
    ret->sp = cursor_hex(&text);
    ret->pc = cursor_hex(&text);
    return cursor_ok(&text);
}

bool task_read_position(struct task *task, struct task_position *ret)
{
    char buffer[256];
    return task_parse_position(read_file(task, TASK_SYSCALL, buffer, sizeof buffer), ret);
}

static void skip_fields(struct cursor *text, int count)
{
    cursor_skip_blanks(text);
    while (count-- > 0)
        cursor_until(text, ' ');
}

bool task_parse_stat(struct cursor text, struct task_stat *ret)
{
    /* The name may hold any byte, and the fields after it no parenthesis. */
    cursor_until(&text, '(');
    const uint8_t *name = cursor_here(&text), *name_end = memrchr(name, ')', cursor_left(&text));
    if (!name_end)
        return false;
    const size_t name_bytes = (size_t)(name_end - name);
    *ret = (struct task_stat){0};
    memcpy(ret->name, cursor_take(&text, name_bytes), MIN(name_bytes, sizeof ret->name - 1));
    cursor_expect(&text, ") ");
    ret->state = (char)cursor_u8(&text);
    ret->parent_pid = (pid_t)cursor_decimal(&text);
    skip_fields(&text, 4);
    const uint64_t flags = cursor_decimal(&text);
    ret->is_kernel_thread = flags & PF_KTHREAD;
    ret->is_exiting = flags & PF_EXITING;
    ret->is_io_worker = flags & PF_IO_WORKER;
    for (int minor_then_major = 0; minor_then_major < 2; minor_then_major++) {
        ret->page_faults += cursor_decimal(&text);
        skip_fields(&text, 1);
    }
    ret->user_ticks = cursor_decimal(&text);
    ret->system_ticks = cursor_decimal(&text);
    ret->reaped_ticks = cursor_decimal(&text);
    ret->reaped_ticks += cursor_decimal(&text);
    skip_fields(&text, 4);
    ret->start_ticks = cursor_decimal(&text);
    return cursor_ok(&text);
}

uint64_t task_ticks_to_ns(uint64_t ticks)
{
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool task_read_stat(struct task *task, struct task_stat *ret)
{
    char buffer[1024];
    return task_parse_stat(read_file(task, TASK_STAT, buffer, sizeof buffer), ret);
}

static struct cursor read_once(const struct task *task, const char *name, byte_vector *buffer)
{
    return file_read_all(task->folder_fd, path_of(task, name).text, buffer);
}

static uint64_t number_or_zero(const struct cursor *text, const char *key)
{
    uint64_t number = 0;
    task_parse_status_number(text, key, &number);
    return number;
}

struct task_transfers task_read_transfers(const struct task *task)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    const struct cursor io = read_once(task, "io", &buffer);
    const uint64_t written_bytes = number_or_zero(&io, "wchar:"), writes = number_or_zero(&io, "syscw:");
    const uint64_t reads = number_or_zero(&io, "syscr:");
    const uint64_t disk_bytes = MIN(number_or_zero(&io, "write_bytes:"), written_bytes);
    return (struct task_transfers){
        .mean_read_bytes = number_or_zero(&io, "rchar:") / MAX(reads, 1),
        .mean_write_bytes = (written_bytes - disk_bytes) / MAX(writes, 1),
        .writes = writes,
    };
}

const char *task_read_kernel_frames(const struct task *task, struct arena *arena)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    struct cursor text = read_once(task, "stack", &buffer);
    char *names = cursor_ok(&text) ? arena_alloc(arena, cursor_left(&text) + 2, 1) : NULL;
    /* Lines read "[<0>] do_wait+0x5d/0x130". */
    for (char *next = names; names && cursor_left(&text);) {
        struct cursor line = cursor_until(&text, '\n');
        cursor_until(&line, ' ');
        const struct cursor name = cursor_until(&line, '+');
        next = mempcpy(next, cursor_here(&name), cursor_left(&name));
        *next++ = '\n';
    }
    return names;
}
