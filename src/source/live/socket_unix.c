#include "source/live/socket_unix.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sched.h>

#include "base/cleanup.h"
#include "base/worker.h"

struct opening {
    int proc_fd;
    int diag_fd;
};

/* In a thread of its own, since it stays in the namespace. Inodes are unique across namespaces, so the wrong
 * one gives no wrong answer. */
static void *open_inside(void *context)
{
    struct opening *opening = context;
    CLEANUP(closep) const int namespace_fd = openat(opening->proc_fd, "ns/net", O_RDONLY | O_CLOEXEC);
    if (namespace_fd >= 0)
        setns(namespace_fd, CLONE_NEWNET);
    opening->diag_fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    return NULL;
}

int socket_unix_open_diag(int proc_fd)
{
    struct opening opening = {proc_fd, -1};
    pthread_t worker;
    if (worker_start(&worker, open_inside, &opening) == 0)
        pthread_join(worker, NULL);
    return opening.diag_fd;
}

struct answer {
    const char *path;
    uint32_t peer_inode;
};

static const char *name_path(struct arena *arena, struct cursor path)
{
    struct cursor abstract = path;
    if (cursor_u8(&abstract) != '\0')
        return cursor_copy(&path, arena);
    return arena_printf(arena, "@%.*s", (int)cursor_left(&abstract), cursor_here(&abstract));
}

static struct answer ask(int diag_fd, struct arena *arena, uint32_t inode)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
        {AF_UNIX, .udiag_ino = inode, .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
         .udiag_cookie = {UINT32_MAX, UINT32_MAX}},
    };
    /* The kernel has answered by the time that the request is sent. */
    uint8_t bytes[1024];
    const ssize_t size =
        send(diag_fd, &request, sizeof request, 0) > 0 ? recv(diag_fd, bytes, sizeof bytes, 0) : 0;
    struct cursor reply = cursor_over(bytes, size > 0 ? (size_t)size : 0);
    struct answer answer = {0};
    cursor_seek(&reply, offsetof(struct nlmsghdr, nlmsg_type));
    if (cursor_u16(&reply) != SOCK_DIAG_BY_FAMILY)
        return answer;
    cursor_seek(&reply, sizeof(struct nlmsghdr) + sizeof(struct unix_diag_msg));
    while (cursor_left(&reply)) {
        const uint64_t length = cursor_u16(&reply), type = cursor_u16(&reply);
        struct cursor value = cursor_slice(&reply, length - sizeof(struct nlattr));
        cursor_align(&reply, NLA_ALIGNTO);
        if (type == UNIX_DIAG_NAME && cursor_left(&value))
            answer.path = name_path(arena, value);
        if (type == UNIX_DIAG_PEER)
            answer.peer_inode = cursor_u32(&value);
    }
    return answer;
}

struct socket_ends socket_unix_ends(int diag_fd, struct arena *arena, uint64_t inode)
{
    const struct answer own = ask(diag_fd, arena, (uint32_t)inode);
    if (!own.peer_inode)
        return (struct socket_ends){own.path};
    const char *peer = ask(diag_fd, arena, own.peer_inode).path;
    return (struct socket_ends){own.path, peer ?: arena_printf(arena, "socket:[%u]", own.peer_inode)};
}
