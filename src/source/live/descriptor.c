#include "source/live/descriptor.h"

#include <limits.h>
#include <stdio.h>

#include "source/live/socket.h"

struct descriptor_cache {
    struct socket_finder sockets;
};

static const char *describe_socket(struct descriptor_cache **cache, int proc_fd, struct arena *arena, int fd,
                                   uint64_t inode)
{
    if (!*cache) {
        if (!(*cache = malloc(sizeof **cache)))
            return NULL;
        (*cache)->sockets = socket_finder_start(proc_fd);
    }
    return socket_describe(&(*cache)->sockets, arena, fd, inode);
}

const char *descriptor_describe(struct descriptor_cache **cache, int proc_fd, struct arena *arena, int fd)
{
    char link[32], target[PATH_MAX];
    snprintf(link, sizeof link, "fd/%d", fd);
    const ssize_t size = readlinkat(proc_fd, link, target, sizeof target);
    if (size <= 0)
        return NULL;
    struct cursor name = cursor_over(target, (size_t)size);
    if (cursor_accept(&name, "socket:[")) {
        const char *socket = describe_socket(cache, proc_fd, arena, fd, cursor_decimal(&name));
        return socket ? socket : arena_strndup(arena, target, (size_t)size);
    }
    if (cursor_accept(&name, "anon_inode:") && cursor_accept(&name, "["))
        name = cursor_until(&name, ']');
    return cursor_equals(&name, "eventpoll") ? "epoll" : cursor_copy(&name, arena);
}

void descriptor_cache_free(struct descriptor_cache *cache)
{
    if (cache)
        socket_finder_free(&cache->sockets);
    free(cache);
}
