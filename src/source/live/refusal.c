#include "source/live/refusal.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include "base/file.h"
#include "source/live/task.h"

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

struct snapstack_error *refusal_for_no_folder(pid_t pid, int errnum)
{
    if (errnum != ENOENT && errnum != ESRCH && errnum != EPERM && errnum != EACCES)
        return error_errno(errnum, "cannot open /proc/%d", pid);
    if (access("/proc/self", F_OK) != 0)
        return error_new(SNAPSTACK_ERR_SYSTEM,
                         "cannot read process %d: /proc is not mounted for this PID namespace; mount it",
                         pid);
    if (pid > 0 && kill(pid, 0) != 0 && errno == EPERM)
        return error_new(
            SNAPSTACK_ERR_PERMISSION,
            "process %d belongs to another user, and /proc hides it; run as that user or as root", pid);
    return error_new(SNAPSTACK_ERR_NOT_FOUND, "no such process: %d; check the id with ps", pid);
}

struct snapstack_error *refusal_for_no_memory(int tasks_fd, pid_t pid)
{
    struct task task = task_named(tasks_fd, pid);
    struct task_stat stat;
    const bool is_there = task_read_stat(&task, &stat);
    task_close(&task, 0);
    if (is_there && stat.is_kernel_thread)
        return error_new(
            SNAPSTACK_ERR_UNSUPPORTED,
            "process %d (%s) is a kernel thread, which has no user stack; as root, see /proc/%d/stack", pid,
            stat.name, pid);
    if (is_there && stat.state == 'Z')
        return error_new(
            SNAPSTACK_ERR_NOT_FOUND,
            "process %d (%s) is a zombie: it has exited, and its parent, process %d, has not waited "
            "for it; look at the parent",
            pid, stat.name, stat.parent_pid);
    return error_new(SNAPSTACK_ERR_NOT_FOUND, "process %d has exited, and its stacks are gone", pid);
}

/* Whether the real, effective and saved ids on a line of status are all id. If not, *other is one that
 * differs. */
static bool ids_are(const struct cursor *status, const char *key, uint64_t id, uint64_t *other)
{
    struct cursor ids = cursor_field(status, key);
    for (int i = 0; i < 3; i++)
        if ((*other = cursor_decimal(&ids)) != id)
            return false;
    return true;
}

static uint64_t capabilities(const struct cursor *status, const char *key)
{
    struct cursor mask = cursor_field(status, key);
    return cursor_hex(&mask);
}

/* The name service is not asked: on a machine in trouble it may be what hangs. */
static const char *user_name(uint64_t uid, struct arena *arena)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    for (struct cursor users = file_read_all(AT_FDCWD, "/etc/passwd", &buffer); cursor_left(&users);) {
        struct cursor line = cursor_until(&users, '\n');
        const struct cursor name = cursor_until(&line, ':');
        cursor_until(&line, ':');
        if (cursor_decimal(&line) == uid && cursor_ok(&line))
            return cursor_copy(&name, arena);
    }
    return arena_printf(arena, "%u", (unsigned)uid);
}

/* The kernel's tests for a reader without CAP_SYS_PTRACE, in its order. NULL if they all pass. */
static const char *unprivileged_cause(int proc_fd, const struct cursor *status, uint64_t our_capabilities,
                                      struct arena *arena)
{
    uint64_t other;
    if (!ids_are(status, "Uid:", geteuid(), &other))
        return arena_printf(arena, "belongs to user %s", user_name(other, arena));
    if (!ids_are(status, "Gid:", getegid(), &other))
        return arena_printf(arena, "runs under group %u, which is not yours", (unsigned)other);
    if (capabilities(status, "CapPrm:") & ~our_capabilities)
        return "has capabilities that you lack";
    struct stat file;
    if (fstatat(proc_fd, "mem", &file, 0) == 0 && file.st_uid != geteuid())
        return "is not dumpable: it changed its user or called prctl(PR_SET_DUMPABLE)";
    return NULL;
}

struct snapstack_error *refusal_for_access(int proc_fd, pid_t pid, int errnum)
{
    if (errnum != EACCES && errnum != EPERM)
        return error_errno(errnum, "cannot open the memory of process %d", pid);
    CLEANUP(vector_free) byte_vector buffer = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    struct cursor text = file_read_all(AT_FDCWD, YAMA_SCOPE, &buffer);
    const uint64_t scope = cursor_decimal(&text);
    if (scope >= 3)
        return error_new(SNAPSTACK_ERR_PERMISSION,
                         "Yama lets nobody read process %d (kernel.yama.ptrace_scope is 3, until the next "
                         "boot); read a core of it instead",
                         pid);
    text = file_read_all(AT_FDCWD, "/proc/thread-self/status", &buffer);
    const uint64_t ours = capabilities(&text, "CapEff:");
    const bool may_trace = ours & (1U << CAP_SYS_PTRACE);
    const bool may_open = ours & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH);
    text = file_read_all(proc_fd, "status", &buffer);
    const char *cause = unprivileged_cause(proc_fd, &text, ours, &arena);

    if (cause && may_trace && !may_open)
        return error_new(
            SNAPSTACK_ERR_PERMISSION,
            "process %d %s; besides CAP_SYS_PTRACE, its files in /proc take CAP_DAC_READ_SEARCH: "
            "add that, or run as root",
            pid, cause);
    if (!may_trace && geteuid() == 0)
        return error_new(
            SNAPSTACK_ERR_PERMISSION,
            "process %d %s, and root lacks CAP_SYS_PTRACE here; grant it (docker: --cap-add SYS_PTRACE)", pid,
            cause ? cause : "is protected");
    uint64_t owner;
    if (cause && !may_trace)
        return error_new(SNAPSTACK_ERR_PERMISSION, "process %d %s; run as %s", pid, cause,
                         ids_are(&text, "Uid:", geteuid(), &owner) ? "root" : "that user or as root");
    if (scope > 0 && !may_trace)
        return error_new(
            SNAPSTACK_ERR_PERMISSION,
            "Yama keeps you from reading process %d (kernel.yama.ptrace_scope is %u); run as root, "
            "or set that to 0",
            pid, (unsigned)scope);
    return error_new(
        SNAPSTACK_ERR_PERMISSION,
        "process %d is outside your user namespace, or a security module such as SELinux or AppArmor "
        "protects it; run as root on the host, and see the audit log",
        pid);
}
