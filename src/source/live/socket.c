/* The kernel's lists of sockets take as long as the host has sockets. So we borrow the one socket for a few
 * microseconds and ask it, with calls that change nothing. The lists serve where that is not allowed. */
#include "source/live/socket.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"

#define TABLE_TIME_LIMIT_NS (50 * NS_PER_MS)
#define PROTOCOL_ATTRIBUTE "system.sockprotoname"
#define PROTOCOL_NAME_BYTES 32

/* The lines of a cgroup file for the version 1 controllers that tag sockets. */
static const char *read_network_cgroups(int dir_fd, const char *path, struct arena *arena)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    const char *found = "";
    for (struct cursor lines = file_read_all(dir_fd, path, &buffer); found && cursor_left(&lines);) {
        const struct cursor line = cursor_until(&lines, '\n');
        struct cursor fields = line;
        cursor_until(&fields, ':');
        const struct cursor controllers = cursor_until(&fields, ':');
        if (memmem(cursor_here(&controllers), cursor_left(&controllers), "net_", strlen("net_")))
            found = arena_printf(arena, "%s%.*s\n", found, (int)cursor_left(&line), cursor_here(&line));
    }
    return found;
}

/* A socket takes on the traffic class and priority of whoever receives it. */
static bool shares_our_network_cgroups(int proc_fd)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    const char *theirs = read_network_cgroups(proc_fd, "cgroup", &scratch);
    const char *ours = read_network_cgroups(AT_FDCWD, "/proc/thread-self/cgroup", &scratch);
    return theirs && ours && strcmp(theirs, ours) == 0;
}

void socket_finder_init(struct socket_finder *finder, int proc_fd)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    const struct cursor status = file_read_all(proc_fd, "status", &buffer);
    struct cursor field = cursor_field(&status, "Tgid:");
    const pid_t pid = (pid_t)cursor_decimal(&field);
    const bool may_borrow = cursor_ok(&field) && shares_our_network_cgroups(proc_fd);
    *finder = (struct socket_finder){.pidfd = may_borrow ? (int)syscall(SYS_pidfd_open, pid, 0) : -1};
}

void socket_finder_free(struct socket_finder *finder)
{
    closep(&finder->pidfd);
    table_free(&finder->entries);
}

/* "10.0.0.1:80" or "[::1]:80"; NULL for no address, or no port. */
static const char *name_address(struct arena *arena, const union socket_address *address)
{
    char host[INET6_ADDRSTRLEN];
    const int family = address->any.sa_family;
    if (family == AF_INET && address->ipv4.sin_port &&
        inet_ntop(family, &address->ipv4.sin_addr, host, sizeof host))
        return arena_printf(arena, "%s:%u", host, ntohs(address->ipv4.sin_port));
    if (family == AF_INET6 && address->ipv6.sin6_port &&
        inet_ntop(family, &address->ipv6.sin6_addr, host, sizeof host))
        return arena_printf(arena, "[%s]:%u", host, ntohs(address->ipv6.sin6_port));
    return NULL;
}

/* One end of a socket, as the kernel tells it. */
struct socket_end {
    union {
        union socket_address internet;
        struct sockaddr_un unix_domain;
    };
    socklen_t size;
};

static const char *name_end(struct arena *arena, const struct socket_end *end)
{
    if (end->internet.any.sa_family != AF_UNIX)
        return name_address(arena, &end->internet);
    const char *path = end->unix_domain.sun_path;
    const int length =
        (int)MIN(end->size, sizeof end->unix_domain) - (int)offsetof(struct sockaddr_un, sun_path);
    if (length <= 0)
        return NULL;
    return path[0] ? arena_printf(arena, "%.*s", length, path)
                   : arena_printf(arena, "@%.*s", length - 1, path + 1);
}

static const char *compose(struct arena *arena, const char *protocol, const char *local, const char *peer)
{
    return arena_printf(arena, "%s socket%s%s%s%s", protocol, local ? " " : "", local ? local : "",
                        peer ? " to " : "", peer ? peer : "");
}

static const struct protocol {
    const char *kernel_name;
    const char *name;
    const char *table;
} protocols[] = {
    {"TCP", "TCP", "net/tcp"}, {"TCPv6", "TCP", "net/tcp6"},
    {"UDP", "UDP", "net/udp"}, {"UDPv6", "UDP", "net/udp6"},
    {"UNIX", "Unix"},          {"UNIX-STREAM", "Unix"},
};

/* NULL for a protocol whose addresses we do not know. */
static const struct protocol *find_protocol(const char *kernel_name)
{
    for (size_t i = 0; i < ARRAY_COUNT(protocols); i++)
        if (strcmp(kernel_name, protocols[i].kernel_name) == 0)
            return &protocols[i];
    return NULL;
}

struct socket_answer {
    const struct protocol *protocol;
    struct socket_end local, peer;
    struct ucred peer_process;
};

static bool ask_socket(int pidfd, int fd, uint64_t inode, struct socket_answer *ret)
{
    *ret = (struct socket_answer){.local.size = sizeof(struct sockaddr_un),
                                  .peer.size = sizeof(struct sockaddr_un)};
    char kernel_name[PROTOCOL_NAME_BYTES] = "";
    struct stat status;
    CLEANUP(closep) const int borrowed = (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    if (borrowed < 0 || fstat(borrowed, &status) != 0 || !S_ISSOCK(status.st_mode) ||
        status.st_ino != inode ||
        fgetxattr(borrowed, PROTOCOL_ATTRIBUTE, kernel_name, sizeof kernel_name - 1) <= 0)
        return false;
    ret->protocol = find_protocol(kernel_name);
    if (!ret->protocol || getsockname(borrowed, &ret->local.internet.any, &ret->local.size) != 0)
        return false;
    if (ret->local.internet.any.sa_family != AF_UNIX)
        /* Unlike getpeername, this answers for a connection that is still being made. */
        getsockopt(borrowed, SOL_SOCKET, SO_PEERNAME, &ret->peer.internet, &(socklen_t){ret->local.size});
    else if (getpeername(borrowed, &ret->peer.internet.any, &ret->peer.size) == 0)
        getsockopt(borrowed, SOL_SOCKET, SO_PEERCRED, &ret->peer_process,
                   &(socklen_t){sizeof ret->peer_process});
    return true;
}

static const char *describe_answer(struct arena *arena, const struct socket_answer *answer)
{
    const char *peer = name_end(arena, &answer->peer);
    const pid_t pid = answer->peer_process.pid;
    if (pid > 0)
        peer = peer ? arena_printf(arena, "%s of process %d", peer, pid)
                    : arena_printf(arena, "process %d", pid);
    return compose(arena, answer->protocol->name, name_end(arena, &answer->local), peer);
}

/* "0100007F:0050": the address as 32-bit numbers in the host's byte order, and the port. */
static void parse_address(struct cursor *line, union socket_address *ret)
{
    const size_t word_digits = 8;
    cursor_skip_blanks(line);
    struct cursor digits = cursor_until(line, ':');
    const uint16_t port = htons((uint16_t)cursor_hex(line));
    const size_t count = cursor_left(&digits) == word_digits ? 1 : 4;
    uint32_t words[4];
    for (size_t i = 0; i < count; i++) {
        struct cursor word = cursor_slice(&digits, word_digits);
        words[i] = (uint32_t)cursor_hex(&word);
        if (!cursor_ok(&word))
            cursor_fail(line);
    }
    if (count == 1) {
        ret->ipv4 = (struct sockaddr_in){AF_INET, port, {words[0]}};
    } else {
        ret->ipv6 = (struct sockaddr_in6){AF_INET6, port};
        memcpy(&ret->ipv6.sin6_addr, words, sizeof words);
    }
}

bool socket_parse_entry(struct cursor line, struct socket_entry *ret)
{
    const int fields_before_inode = 6;
    cursor_decimal(&line);
    cursor_expect(&line, ":");
    parse_address(&line, &ret->local);
    parse_address(&line, &ret->peer);
    for (int i = 0; i < fields_before_inode; i++) {
        cursor_skip_blanks(&line);
        cursor_until(&line, ' ');
    }
    ret->inode = cursor_decimal(&line);
    return cursor_ok(&line);
}

static void read_table(struct socket_finder *finder, int proc_fd, const char *path)
{
    CLEANUP(closep) int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (!file)
        return;
    fd = -1;
    const uint64_t deadline_ns = clock_now_ns() + TABLE_TIME_LIMIT_NS;
    char line[256];
    while (clock_now_ns() < deadline_ns && fgets(line, sizeof line, file)) {
        struct socket_entry entry;
        if (!socket_parse_entry(cursor_over(line, strlen(line)), &entry))
            continue;
        struct socket_entry *kept =
            table_intern(&finder->entries, &entry.inode, sizeof entry.inode, sizeof entry, NULL);
        if (kept)
            *kept = entry;
    }
    fclose(file);
}

static const char *look_up(struct socket_finder *finder, int proc_fd, struct arena *arena,
                           const struct protocol *protocol, uint64_t inode)
{
    const unsigned bit = 1U << (protocol - protocols);
    if (!(finder->tables_read & bit))
        read_table(finder, proc_fd, protocol->table);
    finder->tables_read |= bit;
    const struct socket_entry *entry = table_find(&finder->entries, &inode, sizeof inode);
    return entry ? compose(arena, protocol->name, name_address(arena, &entry->local),
                           name_address(arena, &entry->peer))
                 : NULL;
}

const char *socket_describe(struct socket_finder *finder, int proc_fd, struct arena *arena, int fd,
                            uint64_t inode)
{
    struct socket_answer answer;
    if (finder->pidfd >= 0 && ask_socket(finder->pidfd, fd, inode, &answer))
        return describe_answer(arena, &answer);
    char path[64], kernel_name[PROTOCOL_NAME_BYTES] = "";
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d/fd/%d", proc_fd, fd);
    if (getxattr(path, PROTOCOL_ATTRIBUTE, kernel_name, sizeof kernel_name - 1) <= 0)
        return NULL;
    const struct protocol *protocol = find_protocol(kernel_name);
    const char *text = protocol && protocol->table ? look_up(finder, proc_fd, arena, protocol, inode) : NULL;
    return text ? text
                : arena_printf(arena, "%s socket:[%ju]", protocol ? protocol->name : kernel_name,
                               (uintmax_t)inode);
}
