#include "analysis/wait.h"

#include <fcntl.h>
#include <linux/net.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>

#include "analysis/library_frames.h"
#include "analysis/lock.h"
#include "arch/fault.h"
#include "base/units.h"
#include "symbol/symbol.h"

/* Of the descriptors in one poll or select. */
#define MOST_DESCRIPTORS_NAMED 3
#define MOST_DESCRIPTORS_READ 1024

struct examination {
    struct snapshot *snapshot;
    struct lock_finder locks;
    /* A thousand threads mostly wait for the same few things. */
    struct table rules;       /* by system call number */
    struct table descriptors; /* their descriptions, by number */
    struct table phrases;     /* by wording and descriptor */
};

/* One thread's call, as a rule sees it. */
struct blocked_call {
    struct examination *examination;
    struct arena *arena;
    struct thread *thread;
    const uint64_t *args;
    const char *words; /* the rule's */
};

struct rule {
    const char *const *calls;
    /* Gives the phrase. Without it, the words alone are the phrase. */
    const char *(*describe)(const struct blocked_call *call);
    const char *words;
};

/* From the copy of the stack if it is there, which costs nothing and is of the right instant. */
static struct cursor read_argument(const struct blocked_call *call, uint64_t addr, void *buffer, size_t size)
{
    const uint8_t *bytes = thread_find_bytes(call->thread, addr, size);
    if (bytes)
        return cursor_over(bytes, size);
    return cursor_over(buffer, snapshot_read(call->examination->snapshot, addr, buffer, size));
}

static const char *name_descriptor(const struct blocked_call *call, int fd)
{
    const char **name = table_intern(&call->examination->descriptors, &fd, sizeof fd, sizeof *name, NULL);
    if (name && !*name) {
        struct reader *reader = call->examination->snapshot->reader;
        const char *what =
            reader->ops->describe_fd ? reader->ops->describe_fd(reader, call->thread, fd) : NULL;
        *name =
            what ? arena_printf(call->arena, "%s (fd %d)", what, fd) : arena_printf(call->arena, "fd %d", fd);
    }
    return name && *name ? *name : "a descriptor";
}

static const char *words_and_descriptor(const struct blocked_call *call, const char *words, uint64_t fd)
{
    const uint64_t key[] = {(uintptr_t)words, (uint32_t)fd};
    const char **phrase = table_intern(&call->examination->phrases, key, sizeof key, sizeof *phrase, NULL);
    if (phrase && !*phrase)
        *phrase = arena_printf(call->arena, "%s %s", words, name_descriptor(call, (int)fd));
    return phrase ? *phrase : NULL;
}

static const char *on_descriptor(const struct blocked_call *call)
{
    if (!(call->thread->call.known_args & 1))
        return arena_printf(call->arena, "%s a descriptor", call->words);
    return words_and_descriptor(call, call->words, call->args[0]);
}

static const char *on_transfer(const struct blocked_call *call, uint64_t from_fd, uint64_t to_fd)
{
    return arena_printf(call->arena, "a transfer from %s to %s", name_descriptor(call, (int)from_fd),
                        name_descriptor(call, (int)to_fd));
}

static const char *on_sendfile(const struct blocked_call *call)
{
    return on_transfer(call, call->args[1], call->args[0]);
}

static const char *on_splice(const struct blocked_call *call)
{
    return on_transfer(call, call->args[0], call->args[2]);
}

static const char *on_fcntl(const struct blocked_call *call)
{
    const int command = (int)call->args[1], i386_setlkw64 = 14;
    return command == F_SETLKW || command == F_OFD_SETLKW || command == i386_setlkw64 ? on_descriptor(call)
                                                                                      : NULL;
}

static const char *on_path(const struct blocked_call *call, uint64_t addr)
{
    const char *path = snapshot_read_string(call->examination->snapshot, addr, PATH_MAX);
    return arena_printf(call->arena, "%s %s", call->words, path ? path : "a file");
}

static const char *on_first_path(const struct blocked_call *call)
{
    return on_path(call, call->args[0]);
}

static const char *on_second_path(const struct blocked_call *call)
{
    return on_path(call, call->args[1]);
}

/* The descriptors of a poll or select. */
struct descriptor_set {
    int first[MOST_DESCRIPTORS_NAMED];
    size_t count;
};

static void set_add(struct descriptor_set *set, int fd)
{
    if (set->count < MOST_DESCRIPTORS_NAMED)
        set->first[set->count] = fd;
    set->count++;
}

static const char *on_set(const struct blocked_call *call, const struct descriptor_set *set, bool is_timed)
{
    if (set->count == 0)
        return is_timed ? "the end of a sleep" : "a signal";
    const char *phrase = words_and_descriptor(call, call->words, (uint64_t)set->first[0]);
    for (size_t i = 1; phrase && i < MIN(set->count, MOST_DESCRIPTORS_NAMED); i++)
        phrase = arena_printf(call->arena, "%s, %s", phrase, name_descriptor(call, set->first[i]));
    if (phrase && set->count > MOST_DESCRIPTORS_NAMED)
        return arena_printf(call->arena, "%s and %zu more", phrase, set->count - MOST_DESCRIPTORS_NAMED);
    return phrase;
}

static const char *on_poll_array(const struct blocked_call *call, bool is_timed)
{
    struct pollfd buffer[MOST_DESCRIPTORS_READ];
    const size_t count = (uint32_t)call->args[1];
    struct cursor entries =
        read_argument(call, call->args[0], buffer, MIN(count * sizeof *buffer, sizeof buffer));
    struct descriptor_set set = {0};
    for (size_t i = 0; i < count && cursor_ok(&entries); i++) {
        const int fd = (int)cursor_u32(&entries);
        cursor_u32(&entries);
        if (fd >= 0)
            set_add(&set, fd);
    }
    if (!cursor_ok(&entries))
        return arena_printf(call->arena, "%s %zu descriptor%s", call->words, count, units_plural(count));
    return on_set(call, &set, is_timed);
}

static const char *on_poll(const struct blocked_call *call)
{
    return on_poll_array(call, (int)call->args[2] >= 0);
}

static const char *on_ppoll(const struct blocked_call *call)
{
    return on_poll_array(call, call->args[2] != 0);
}

static const char *on_select(const struct blocked_call *call)
{
    uint8_t wanted[MOST_DESCRIPTORS_READ / CHAR_BIT] = {0}, buffer[sizeof wanted];
    const size_t limit = (uint32_t)call->args[0], size = (limit + CHAR_BIT - 1) / CHAR_BIT;
    for (int which = 1; which <= 3; which++) {
        if (!call->args[which])
            continue;
        struct cursor bits = read_argument(call, call->args[which], buffer, MIN(size, sizeof buffer));
        if (cursor_left(&bits) != size)
            return "events on several descriptors";
        for (size_t i = 0; i < size; i++)
            wanted[i] |= cursor_u8(&bits);
    }
    struct descriptor_set set = {0};
    for (size_t fd = 0; fd < MIN(limit, MOST_DESCRIPTORS_READ); fd++)
        if (wanted[fd / CHAR_BIT] >> (fd % CHAR_BIT) & 1)
            set_add(&set, (int)fd);
    return on_set(call, &set, call->args[4] != 0);
}

static const char *on_child(const struct blocked_call *call, pid_t pid)
{
    return pid > 0 ? arena_printf(call->arena, "child process %d", pid) : "any child process";
}

static const char *on_wait4(const struct blocked_call *call)
{
    return on_child(call, (pid_t)call->args[0]);
}

static const char *on_waitid(const struct blocked_call *call)
{
    const uint32_t by_pidfd = 3;
    if ((uint32_t)call->args[0] == by_pidfd)
        return words_and_descriptor(call, "the child process of", call->args[1]);
    return on_child(call, (uint32_t)call->args[0] == P_PID ? (pid_t)call->args[1] : 0);
}

/* Of the ways to make a process, only vfork's blocks. */
static const char *on_clone(const struct blocked_call *call)
{
    return call->args[0] & CLONE_VFORK ? call->words : NULL;
}

static const char *on_clone3(const struct blocked_call *call)
{
    uint64_t buffer;
    struct cursor flags = read_argument(call, call->args[0], &buffer, sizeof buffer);
    return cursor_u64(&flags) & CLONE_VFORK ? call->words : NULL;
}

static const char *on_futex(const struct blocked_call *call)
{
    call->thread->wait = lock_examine(&call->examination->locks, call->thread);
    return call->thread->wait.phrase;
}

/* A sleep, poll or timed futex wait that was interrupted, by SIGSTOP or a debugger, goes on under this name.
 * The registers still hold its arguments. */
static const char *on_restart(const struct blocked_call *call)
{
    const size_t frames_of_a_wrapper = 4;
    const struct stack *stack = &call->thread->stack;
    if (library_find_frame(stack, 0, frames_of_a_wrapper, NAMES("clock_nanosleep*", "nanosleep*")) !=
        SIZE_MAX)
        return "the end of a sleep";
    if (library_find_frame(stack, 0, frames_of_a_wrapper, NAMES("poll")) != SIZE_MAX)
        return on_poll(call);
    return lock_is_library_wait(&call->examination->locks, call->thread) ? on_futex(call) : NULL;
}

/* i386 has one entry for all socket calls, with their arguments in memory. */
static const char *on_socketcall(const struct blocked_call *call)
{
    static const char *const words[] = {
        [SYS_CONNECT] = "a connection of", [SYS_ACCEPT] = "a client on", [SYS_ACCEPT4] = "a client on",
        [SYS_SEND] = "a write to",         [SYS_SENDTO] = "a write to",  [SYS_SENDMSG] = "a write to",
        [SYS_SENDMMSG] = "a write to",     [SYS_RECV] = "data from",     [SYS_RECVFROM] = "data from",
        [SYS_RECVMSG] = "data from",       [SYS_RECVMMSG] = "data from",
    };
    uint32_t buffer;
    struct cursor arguments = read_argument(call, call->args[1], &buffer, sizeof buffer);
    const uint32_t fd = cursor_u32(&arguments);
    if (!cursor_ok(&arguments) || call->args[0] >= ARRAY_COUNT(words) || !words[call->args[0]])
        return NULL;
    return words_and_descriptor(call, words[call->args[0]], fd);
}

static const struct rule rules[] = {
    {NAMES("futex", "futex_time64"), on_futex},
    {NAMES("read", "readv", "pread*", "recv*", "getdents*"), on_descriptor, "data from"},
    {NAMES("epoll_wait", "epoll_pwait*"), on_descriptor, "events on"},
    {NAMES("nanosleep", "clock_nanosleep*"), NULL, "the end of a sleep"},
    {NAMES("pause", "sigsuspend", "rt_sigsuspend", "rt_sigtimedwait*"), NULL, "a signal"},
    {NAMES("poll"), on_poll, "events on"},
    {NAMES("ppoll*"), on_ppoll, "events on"},
    {NAMES("select", "_newselect", "pselect6*"), on_select, "events on"},
    {NAMES("restart_syscall"), on_restart, "events on"},
    {NAMES("write", "writev", "pwrite*", "sendto", "sendmsg", "sendmmsg"), on_descriptor, "a write to"},
    {NAMES("accept*"), on_descriptor, "a client on"},
    {NAMES("connect"), on_descriptor, "a connection of"},
    {NAMES("socketcall"), on_socketcall},
    {NAMES("sendfile*"), on_sendfile},
    {NAMES("splice", "copy_file_range"), on_splice},
    {NAMES("fsync", "fdatasync", "sync_file_range", "syncfs"), on_descriptor, "the flushing of"},
    {NAMES("ioctl", "fallocate", "ftruncate*"), on_descriptor, "an operation on"},
    {NAMES("io_uring_enter"), on_descriptor, "completions on"},
    {NAMES("io_getevents", "io_pgetevents*"), NULL, "asynchronous I/O"},
    {NAMES("flock"), on_descriptor, "a lock on"},
    {NAMES("fcntl*"), on_fcntl, "a lock on"},
    {NAMES("open", "creat"), on_first_path, "the opening of"},
    {NAMES("openat*"), on_second_path, "the opening of"},
    {NAMES("stat", "lstat", "statfs", "access"), on_first_path, "the status of"},
    {NAMES("wait4", "waitpid"), on_wait4},
    {NAMES("waitid"), on_waitid},
    {NAMES("vfork"), NULL, "its vfork child to exec or exit"},
    {NAMES("clone"), on_clone, "its vfork child to exec or exit"},
    {NAMES("clone3"), on_clone3, "its vfork child to exec or exit"},
    {NAMES("mq_timedreceive*"), on_descriptor, "a message from"},
    {NAMES("mq_timedsend*"), on_descriptor, "room in"},
    {NAMES("msgrcv", "msgsnd"), NULL, "a System V message queue"},
    {NAMES("semop", "semtimedop*"), NULL, "a System V semaphore"},
    {NAMES("futex_wait", "futex_waitv"), NULL, "a futex"},
};

static const struct rule *find_rule(struct examination *examination, uint32_t number)
{
    bool is_new;
    const struct rule **rule =
        table_intern(&examination->rules, &number, sizeof number, sizeof *rule, &is_new);
    if (!rule)
        return NULL;
    const char *name = is_new ? arch_syscall_name(examination->snapshot->arch, number) : NULL;
    for (size_t i = 0; name && !*rule && i < ARRAY_COUNT(rules); i++)
        if (library_name_is_among(name, rules[i].calls))
            *rule = &rules[i];
    return *rule;
}

static void examine_thread(struct examination *examination, struct thread *thread)
{
    const struct rule *rule = find_rule(examination, thread->call.number);
    if (!rule)
        return;
    const struct blocked_call call = {examination, &examination->snapshot->arena, thread, thread->call.args,
                                      rule->words};
    const bool has_all_args = thread->call.known_args == (1U << SYSCALL_ARG_COUNT) - 1;
    if (!rule->describe)
        thread->wait.phrase = rule->words;
    else if (has_all_args || rule->describe == on_descriptor)
        thread->wait.phrase = rule->describe(&call);
}

bool wait_reads_stack(const struct arch *arch, const struct thread *thread)
{
    /* The calls whose rules use read_argument. */
    const char *name = thread->call.present ? arch_syscall_name(arch, thread->call.number) : NULL;
    /* And one on a local variable, which may be the sign of a mutex that the kernel has refused. */
    if (name && library_name_is_among(name, NAMES("futex*")))
        return thread_find_bytes(thread, thread->call.args[0], sizeof(uint32_t));
    return name && library_name_is_among(name, NAMES("poll", "ppoll*", "select", "_newselect", "pselect6*",
                                                     "restart_syscall", "socketcall", "clone3"));
}

static size_t read_code(void *symbols, uint64_t addr, void *buffer, size_t size)
{
    return symbol_read(symbols, addr, buffer, size);
}

static void examination_free(struct examination *examination)
{
    lock_finder_free(&examination->locks);
    table_free(&examination->rules);
    table_free(&examination->descriptors);
    table_free(&examination->phrases);
}

void wait_examine(struct snapshot *snapshot, struct unwinder *unwinder, struct symbol_scope *symbols)
{
    CLEANUP(examination_free)
    struct examination examination = {.snapshot = snapshot, .locks = {snapshot, unwinder, symbols}};
    const struct fault_memory memory = {read_code, symbols};
    VECTOR_FOR_EACH (each, &snapshot->threads) {
        struct thread *thread = *each;
        thread->wait = (struct wait){0};
        if (snapshot->origin == SNAPSHOT_CORE && !thread->call.present)
            fault_infer_call(snapshot->arch, &thread->registers, &memory, &thread->call);
        if (thread->call.present && !thread->has_exited)
            examine_thread(&examination, thread);
    }
}
