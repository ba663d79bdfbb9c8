/* A socket is looked up in the kernel's lists, and never borrowed with pidfd_getfd. While we held it, the
 * target's close would not release its port, and its epoll set would go on reporting it. */
#include "source/live/socket.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "source/live/socket_unix.h"

/* A list takes as long as the host has sockets. */
#define LIST_TIME_LIMIT_NS (250 * NS_PER_MS)

static const struct {
    const char *kernel_name;
    const char *name;
    const char *list;
} protocols[SOCKET_LIST_COUNT] = {
    {"TCP", "TCP", "net/tcp"},
    {"TCPv6", "TCP", "net/tcp6"},
    {"UDP", "UDP", "net/udp"},
    {"UDPv6", "UDP", "net/udp6"},
};

void socket_finder_free(struct socket_finder *finder)
{
    closep(&finder->diag_fd);
    for (size_t i = 0; i < SOCKET_LIST_COUNT; i++)
        if (finder->lists[i])
            fclose(finder->lists[i]);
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

/* Reads on in a list, no further than to the socket. Those that listen come first. */
static const struct socket_entry *find_entry(struct socket_finder *finder, size_t protocol, uint64_t inode)
{
    FILE **list = &finder->lists[protocol];
    if (!*list) {
        CLEANUP(closep) int fd = openat(finder->proc_fd, protocols[protocol].list, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || !(*list = fdopen(fd, "r")))
            return NULL;
        fd = -1;
    }
    const struct socket_entry *found = table_find(&finder->entries, &inode, sizeof inode);
    const uint64_t began_ns = clock_now_ns() - finder->spent_ns;
    char line[256];
    while (!found && finder->spent_ns < LIST_TIME_LIMIT_NS && fgets(line, sizeof line, *list)) {
        finder->spent_ns = clock_now_ns() - began_ns;
        struct socket_entry entry;
        if (!socket_parse_entry(cursor_over(line, strlen(line)), &entry))
            continue;
        struct socket_entry *kept =
            table_intern(&finder->entries, &entry.inode, sizeof entry.inode, sizeof entry, NULL);
        if (kept)
            *kept = entry;
        found = entry.inode == inode ? kept : NULL;
    }
    return found;
}

static const char *compose(struct arena *arena, const char *protocol, uint64_t inode, struct socket_ends ends)
{
    if (!ends.local && !ends.peer)
        return arena_printf(arena, "%s socket:[%ju]", protocol, (uintmax_t)inode);
    return arena_printf(arena, "%s socket%s%s%s%s", protocol, ends.local ? " " : "", ends.local ?: "",
                        ends.peer ? " to " : "", ends.peer ?: "");
}

const char *socket_describe(struct socket_finder *finder, int proc_fd, struct arena *arena, int fd,
                            uint64_t inode)
{
    char path[64], kernel_name[32] = "";
    finder->proc_fd = proc_fd;
    snprintf(path, sizeof path, "%s/fd/%d", file_fd_link(proc_fd).path, fd);
    if (getxattr(path, "system.sockprotoname", kernel_name, sizeof kernel_name - 1) <= 0)
        return NULL;
    if (strncmp(kernel_name, "UNIX", strlen("UNIX")) == 0) {
        if (finder->diag_fd < 0)
            finder->diag_fd = socket_unix_open_diag(finder->proc_fd);
        return compose(arena, "Unix", inode, socket_unix_ends(finder->diag_fd, arena, inode));
    }
    const char *name = kernel_name;
    struct socket_ends ends = {0};
    for (size_t i = 0; i < SOCKET_LIST_COUNT; i++) {
        if (strcmp(kernel_name, protocols[i].kernel_name) != 0)
            continue;
        name = protocols[i].name;
        const struct socket_entry *entry = find_entry(finder, i, inode);
        if (entry)
            ends =
                (struct socket_ends){name_address(arena, &entry->local), name_address(arena, &entry->peer)};
    }
    return compose(arena, name, inode, ends);
}
