/* What is behind a process's descriptors, in words. */
#pragma once

#include "source/live/socket.h"

/* A path, "pipe:[1234]", "TCP socket 10.0.0.1:4711 to 10.0.0.2:80" and so on, in the arena; or NULL. proc_fd
 * is the process's folder in /proc. */
const char *descriptor_describe(struct socket_finder *sockets, int proc_fd, struct arena *arena, int fd);
