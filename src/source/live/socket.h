/* The addresses of a process's sockets. */
#pragma once

#include <netinet/in.h>
#include <stdio.h>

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

/* In words; NULL for an end that has no address. */
struct socket_ends {
    const char *local;
    const char *peer;
};

#define SOCKET_LIST_COUNT 4

/* What one process's sockets have in common. */
struct socket_finder {
    int proc_fd;                    /* the process's folder in /proc, during a call */
    int diag_fd;                    /* -1 until a Unix socket is asked for */
    FILE *lists[SOCKET_LIST_COUNT]; /* each as far as it has been read, or NULL */
    uint64_t spent_ns;              /* on reading them */
    struct table entries;           /* by inode */
};

void socket_finder_free(struct socket_finder *finder);

/* The socket with this descriptor and inode, in words and in the arena; or NULL. */
const char *socket_describe(struct socket_finder *finder, int proc_fd, struct arena *arena, int fd,
                            uint64_t inode);
