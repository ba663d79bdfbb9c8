/* Why a process cannot be read, and what to do about it. */
#pragma once

#include "base/error.h"

/* Its folder in /proc could not be opened or read. */
struct snapstack_error *refusal_for_no_folder(pid_t pid, int errnum);

/* None of its threads has an address space. tasks_fd is /proc/PID/task. */
struct snapstack_error *refusal_for_no_memory(int tasks_fd, pid_t pid);

/* Its memory could not be opened. proc_fd is the folder of a thread that is alive. */
struct snapstack_error *refusal_for_access(int proc_fd, pid_t pid, int errnum);
