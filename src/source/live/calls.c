#include "source/live/calls.h"

#include <limits.h>
#include <linux/net.h>
#include <sys/socket.h>

enum call_kind {
    /* The kernel resumes these four kinds by itself. */
    CALL_RESUMED,
    CALL_SLEEP,  /* by way of restart_syscall */
    CALL_FUTEX,  /* the same, if the argument points to a timeout */
    CALL_SELECT, /* a timeout that the argument points to stands still during a stop */

    CALL_WAIT_MS,       /* the argument is a timeout, negative for none */
    CALL_WAIT_TIMESPEC, /* it points to a timeout, or is NULL */
    CALL_WAIT_FOREVER,
    CALL_WAIT, /* the timeout is out of our sight, as on a socket */
    CALL_READ,

    /* Only these can return with part of their work done. */
    CALL_RECEIVE, /* the argument holds the flags */
    CALL_WRITE,   /* it is the size */
    CALL_TRANSFER,
    CALL_SOCKETCALL,
};

struct call_rule {
    const char *name; /* less any "_time64" */
    enum call_kind kind;
    int argument;
};

/* signal(7), "Interruption of system calls and library functions by stop signals", and the kernel's source.
 */
/* clang-format off */
static const struct call_rule rules[] = {
    {"futex", CALL_FUTEX, 3}, {"futex_wait", CALL_FUTEX, 4}, {"futex_waitv", CALL_RESUMED},
    {"nanosleep", CALL_SLEEP}, {"clock_nanosleep", CALL_SLEEP}, {"poll", CALL_SLEEP},
    {"ppoll", CALL_SELECT, 2}, {"select", CALL_SELECT, 4}, {"_newselect", CALL_SELECT, 4},
    {"pselect6", CALL_SELECT, 4}, {"restart_syscall", CALL_RESUMED},
    {"pause", CALL_RESUMED}, {"rt_sigsuspend", CALL_RESUMED},
    {"wait4", CALL_RESUMED}, {"waitid", CALL_RESUMED}, {"waitpid", CALL_RESUMED}, {"flock", CALL_RESUMED},
    {"fcntl", CALL_RESUMED}, {"fcntl64", CALL_RESUMED}, {"msgrcv", CALL_RESUMED}, {"msgsnd", CALL_RESUMED},
    {"mq_timedreceive", CALL_RESUMED}, {"mq_timedsend", CALL_RESUMED},

    {"epoll_wait", CALL_WAIT_MS, 3}, {"epoll_pwait", CALL_WAIT_MS, 3},
    {"epoll_pwait2", CALL_WAIT_TIMESPEC, 3},
    {"rt_sigtimedwait", CALL_WAIT_TIMESPEC, 2}, {"semtimedop", CALL_WAIT_TIMESPEC, 3},
    {"semop", CALL_WAIT_FOREVER}, {"accept", CALL_WAIT}, {"accept4", CALL_WAIT}, {"connect", CALL_WAIT},
    {"ipc", CALL_WAIT},

    {"read", CALL_READ}, {"readv", CALL_READ}, {"recvfrom", CALL_RECEIVE, 3}, {"recvmsg", CALL_RECEIVE, 2},
    {"write", CALL_WRITE, 2}, {"socketcall", CALL_SOCKETCALL},

    {"writev", CALL_TRANSFER}, {"pwritev2", CALL_TRANSFER}, {"sendto", CALL_TRANSFER},
    {"sendmsg", CALL_TRANSFER},
    {"sendmmsg", CALL_TRANSFER}, {"recvmmsg", CALL_TRANSFER}, {"sendfile", CALL_TRANSFER},
    {"sendfile64", CALL_TRANSFER}, {"splice", CALL_TRANSFER}, {"tee", CALL_TRANSFER},
    {"vmsplice", CALL_TRANSFER},
    {"copy_file_range", CALL_TRANSFER}, {"getrandom", CALL_TRANSFER}, {"io_getevents", CALL_TRANSFER},
    {"io_pgetevents", CALL_TRANSFER}, {"io_uring_enter", CALL_TRANSFER},
};
/* clang-format on */

static const struct call_rule *find_rule(const struct arch *arch, const struct system_call *call)
{
    const char *name = call->present ? arch_syscall_name(arch, call->number) : NULL;
    if (!name)
        return NULL;
    const char *suffix = strstr(name, "_time64");
    const size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    for (size_t i = 0; i < ARRAY_COUNT(rules); i++)
        if (rules[i].name[0] == name[0] && strncmp(rules[i].name, name, length) == 0 &&
            rules[i].name[length] == '\0')
            return &rules[i];
    return NULL;
}

enum descriptor_kind {
    DESCRIPTOR_PIPE,
    DESCRIPTOR_EVENTS,
    DESCRIPTOR_SOCKET,
    DESCRIPTOR_ENDLESS,
    DESCRIPTOR_OTHER
};

/* A program that lives on such a device opens it early. */
#define FDS_TO_SEARCH 64

/* By its link alone, since stat can hang on a network file system. */
static enum descriptor_kind descriptor_kind(const struct process *process, uint64_t fd)
{
    char link[32], target[16];
    snprintf(link, sizeof link, "fd/%d", (int)fd);
    const ssize_t length = readlinkat(process->proc_fd, link, target, sizeof target);
    struct cursor text = cursor_over(target, (size_t)MAX(length, 0));
    if (cursor_equals(&text, "/dev/zero") || cursor_equals(&text, "/dev/urandom") ||
        cursor_equals(&text, "/dev/random"))
        return DESCRIPTOR_ENDLESS;
    if (cursor_accept(&text, "pipe:"))
        return DESCRIPTOR_PIPE;
    if (cursor_accept(&text, "anon_inode:"))
        return DESCRIPTOR_EVENTS;
    return cursor_accept(&text, "socket:") ? DESCRIPTOR_SOCKET : DESCRIPTOR_OTHER;
}

static enum stop_effect read_effect(enum descriptor_kind kind)
{
    if (kind == DESCRIPTOR_SOCKET)
        return STOP_RESETS_TIMER;
    /* A terminal may be counting bytes or time. */
    return kind <= DESCRIPTOR_EVENTS ? STOP_IS_HARMLESS : STOP_IS_DOUBTFUL;
}

enum stop_effect calls_stop_effect(const struct process *process, const struct system_call *call)
{
    const struct call_rule *rule = find_rule(process->snapshot->arch, call);
    if (!rule)
        return STOP_IS_DOUBTFUL;
    const uint64_t argument = call->args[rule->argument];
    switch (rule->kind) {
    case CALL_RESUMED:
        return STOP_IS_HARMLESS;
    case CALL_SLEEP:
    case CALL_FUTEX:
        /* A filter that was never meant for stops may kill the target for that call. */
        return process->has_seccomp && (rule->kind == CALL_SLEEP || argument) ? STOP_IS_DOUBTFUL
                                                                              : STOP_IS_HARMLESS;
    case CALL_SELECT:
        return argument ? STOP_IS_DOUBTFUL : STOP_IS_HARMLESS;
    case CALL_WAIT_MS:
        return (int32_t)argument < 0 ? STOP_IS_HIDEABLE : STOP_RESETS_TIMER;
    case CALL_WAIT_TIMESPEC:
        return argument ? STOP_RESETS_TIMER : STOP_IS_HIDEABLE;
    case CALL_WAIT_FOREVER:
        return STOP_IS_HIDEABLE;
    case CALL_WAIT:
        return STOP_RESETS_TIMER;
    case CALL_READ:
        return read_effect(descriptor_kind(process, call->args[0]));
    case CALL_RECEIVE:
        return argument & MSG_WAITALL ? STOP_CUTS_IT_SHORT : STOP_RESETS_TIMER;
    case CALL_WRITE:
        /* A pipe takes a small write whole or not at all. */
        return argument <= PIPE_BUF && descriptor_kind(process, call->args[0]) <= DESCRIPTOR_EVENTS
                   ? STOP_IS_HARMLESS
                   : STOP_CUTS_IT_SHORT;
    case CALL_SOCKETCALL:
        return argument == SYS_ACCEPT || argument == SYS_ACCEPT4 || argument == SYS_CONNECT
                   ? STOP_RESETS_TIMER
                   : STOP_CUTS_IT_SHORT;
    case CALL_TRANSFER:
        break;
    }
    return STOP_CUTS_IT_SHORT;
}

bool calls_stop_cuts_short(const struct process *process, const struct system_call *call)
{
    const struct call_rule *rule = find_rule(process->snapshot->arch, call);
    return rule && rule->kind > CALL_READ && calls_stop_effect(process, call) == STOP_CUTS_IT_SHORT;
}

bool calls_may_be_on_file(const struct process *process, const struct system_call *call)
{
    return descriptor_kind(process, call->args[0]) == DESCRIPTOR_OTHER;
}

bool calls_has_endless_device(const struct process *process)
{
    for (uint64_t fd = 0; fd < FDS_TO_SEARCH; fd++)
        if (descriptor_kind(process, fd) == DESCRIPTOR_ENDLESS)
            return true;
    return false;
}

bool calls_may_be_repeated(const struct arch *arch, const struct system_call *call)
{
    const struct call_rule *rule = find_rule(arch, call);
    return rule && rule->kind >= CALL_WAIT_MS;
}
