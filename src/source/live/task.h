/* What /proc/PID/task/TID says of one thread. Nothing here stops it. A false result means that the thread is
 * gone, or what errno says. */
#pragma once

#include "snapshot/thread.h"

enum task_file { TASK_SCHEDSTAT, TASK_SYSCALL, TASK_STAT, TASK_STATUS, TASK_FILE_COUNT };

/* Files are opened when first read and stay open. An open file never comes to name another thread. */
struct task {
    int folder_fd; /* /proc/PID/task; borrowed */
    char name[16]; /* "TID/" */
    int fds[TASK_FILE_COUNT];
};

struct task task_named(int folder_fd, pid_t tid);
/* Closes the files but those with a descriptor below keep_below. */
void task_close(struct task *task, int keep_below);
void task_close_all_but(struct task *task, enum task_file kept);

struct task_progress {
    uint64_t runs; /* rises whenever the thread gets, or without schedstat leaves, a CPU */
    uint64_t cpu_time_ns;
    uint64_t cpu_wait_ns;
};
bool task_read_progress(struct task *task, bool has_schedstat, struct task_progress *ret);

struct task_position {
    bool is_running; /* or waiting for a CPU; the rest is then unknown */
    uint64_t sp, pc; /* both 0 in a thread that has exited, or that never leaves the kernel */
    struct system_call call;
};
bool task_read_position(struct task *task, struct task_position *ret);
bool task_parse_position(struct cursor text, struct task_position *ret);

struct task_stat {
    char name[THREAD_NAME_BYTES];
    char state;
    bool is_kernel_thread;
    bool is_exiting;
    bool is_io_worker; /* of io_uring: it belongs to the process, but runs none of its code */
    pid_t parent_pid;
    uint64_t page_faults;
    uint64_t user_ticks, system_ticks, start_ticks;
    uint64_t reaped_ticks; /* of children, in user code and in the kernel */
};
bool task_read_stat(struct task *task, struct task_stat *ret);
bool task_parse_stat(struct cursor text, struct task_stat *ret);
uint64_t task_ticks_to_ns(uint64_t ticks);

/* The last number on a line of status, such as "NSpid:". */
bool task_read_status_number(struct task *task, const char *key, uint64_t *ret);
bool task_parse_status_number(const struct cursor *status, const char *key, uint64_t *ret);

/* Over its life; 0 if unknown. send and recv are not counted. */
struct task_transfers {
    uint64_t mean_read_bytes;
    uint64_t mean_write_bytes; /* leaving out what went to a disk */
    uint64_t writes;
};
struct task_transfers task_read_transfers(const struct task *task);

/* Function names, innermost first, one a line; or NULL with errno set. */
const char *task_read_kernel_frames(const struct task *task, struct arena *arena);
