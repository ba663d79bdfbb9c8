/* The addresses of a process's sockets. */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "base/cursor.h"
#include "base/table.h"

union socket_address {
    struct sockaddr any; /* AF_UNSPEC where there is none */
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

/* A line of /proc/net/tcp, udp, tcp6 or udp6. */
struct socket_entry {
    uint64_t inode;
    union socket_address local;
    union socket_address peer;
};

bool socket_parse_entry(struct cursor line, struct socket_entry *ret);

struct socket_finder {
    int pidfd;            /* -1 if the process's sockets may not be borrowed */
    unsigned tables_read; /* a bit for each */
    struct table entries; /* by inode */
};

/* proc_fd is the process's folder in /proc. */
void socket_finder_init(struct socket_finder *finder, int proc_fd);
void socket_finder_free(struct socket_finder *finder);

/* The socket with this descriptor and inode, in words and in the arena; or NULL. */
const char *socket_describe(struct socket_finder *finder, int proc_fd, struct arena *arena, int fd,
                            uint64_t inode);
