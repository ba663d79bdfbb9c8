#include "source/live/descriptor.h"

#include <limits.h>
#include <stdio.h>

const char *descriptor_describe(struct socket_finder *sockets, int proc_fd, struct arena *arena, int fd)
{
    char link[32], target[PATH_MAX];
    snprintf(link, sizeof link, "fd/%d", fd);
    const ssize_t size = readlinkat(proc_fd, link, target, sizeof target);
    if (size <= 0)
        return NULL;
    struct cursor name = cursor_over(target, (size_t)size);
    if (cursor_accept(&name, "socket:[")) {
        const char *socket = socket_describe(sockets, proc_fd, arena, fd, cursor_decimal(&name));
        return socket ? socket : arena_strndup(arena, target, (size_t)size);
    }
    if (cursor_accept(&name, "anon_inode:") && cursor_accept(&name, "["))
        name = cursor_until(&name, ']');
    return cursor_equals(&name, "eventpoll") ? "epoll" : cursor_copy(&name, arena);
}
