/* A process as a whole: its handles in /proc, the facts about it, and its memory and files. */
#pragma once

#include "snapshot/snapshot.h"

struct process {
    struct snapshot *snapshot; /* borrowed */
    /* The folder of a thread that is alive: with the main thread gone, /proc/PID shows no memory or files. */
    int proc_fd;
    _Atomic pid_t proc_tid;
    int tasks_fd;          /* /proc/PID/task */
    int memory_fd;         /* stays with the program that was opened, whatever the process executes later */
    bool is_memory_locked; /* so that nothing may be read of its memory or mappings */
    bool has_schedstat;
    bool has_seccomp;
    bool is_in_pid_namespace;
};

typedef VECTOR(pid_t) tid_vector;

/* Opens the process that id, its own or a thread's, names, and fills in all that the snapshot says of the
 * process as a whole but for its command and mappings, which are read under a lock of its own. Call
 * process_close() even after a failure. */
struct snapstack_error *process_open(struct process *process, pid_t id, struct snapshot *snapshot);
void process_close(struct process *process);

/* Sets is_memory_locked, with a note, if that lock is not to be had in time. */
void process_try_lock(struct process *process, uint64_t patience_ns);
struct snapstack_error *process_read_command(const struct process *process);

struct snapstack_error *process_list_threads(const struct process *process, tid_vector *ret);
/* How many the list would hold, at far less cost. */
size_t process_count_threads(const struct process *process);

/* Moves proc_fd on to another thread if its own has exited. False if none is left. */
bool process_find_living_thread(struct process *process);
/* Whether the thread of proc_fd is alive and runs the program that was opened. */
bool process_runs_same_program(const struct process *process);

/* A read of no more than this never waits for a userfaultfd to fill anonymous memory. */
#define PROCESS_CAREFUL_BYTES (256 * KIB)

/* These three serve the reader operations of the same names. */
size_t process_read_memory(const struct process *process, uint64_t addr, void *buffer, size_t size);
int process_open_mapping(const struct process *process, const struct mapping *mapping);
int process_open_path(const struct process *process, const char *path);
