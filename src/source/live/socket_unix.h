/* The ends of a Unix socket. Only sock_diag(7) tells its peer. */
#pragma once

#include "source/live/socket.h"

/* A sock_diag socket in the process's network namespace or, without the right to enter that, in ours; or -1.
 */
int socket_unix_open_diag(int proc_fd);

/* A peer that has no path is given by its inode. One that has yet to accept the connection is unknown. */
struct socket_ends socket_unix_ends(int diag_fd, struct arena *arena, uint64_t inode);
