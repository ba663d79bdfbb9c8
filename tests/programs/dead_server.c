/* dead_server FOLDER FILE: serves FILE as FOLDER/file over FUSE. Stop it with SIGSTOP, and it is a server
 * that has died. Needs root, and a mount namespace of its own. */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "program.h"

#define FILE_NODE 2
#define CACHE_SECONDS 3600

static int device_fd, file_fd;
static char data[1 << 20];

static void reply(const struct fuse_in_header *request, int error, void *body, size_t size)
{
    struct fuse_out_header header = {.len = sizeof header + size, .error = -error, .unique = request->unique};
    if (writev(device_fd, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) < 0)
        perror("reply");
}

static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){.ino = node,
                              .size = (uint64_t)lseek(file_fd, 0, SEEK_END),
                              .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0755,
                              .nlink = 1};
}

#define REPLY(request, type, ...) reply(request, 0, &(struct type){__VA_ARGS__}, sizeof(struct type))

static void serve(const struct fuse_in_header *request)
{
    const struct fuse_read_in *range = (const void *)(request + 1);
    const struct fuse_open_in *opening = (const void *)(request + 1);
    switch (request->opcode) {
    case FUSE_INIT:
        REPLY(request, fuse_init_out, .major = FUSE_KERNEL_VERSION, .minor = FUSE_KERNEL_MINOR_VERSION);
        break;
    case FUSE_LOOKUP:
        if (strcmp((const char *)(request + 1), "file") != 0)
            reply(request, ENOENT, NULL, 0);
        else
            REPLY(request, fuse_entry_out, .nodeid = FILE_NODE, .entry_valid = CACHE_SECONDS,
                  .attr = attributes(FILE_NODE));
        break;
    case FUSE_GETATTR:
        REPLY(request, fuse_attr_out, .attr = attributes(request->nodeid));
        break;
    case FUSE_OPEN:
        REPLY(request, fuse_open_out,
              .open_flags = FOPEN_KEEP_CACHE | (opening->flags & O_SYNC ? FOPEN_DIRECT_IO : 0));
        break;
    case FUSE_READ:
        reply(request, 0, data, (size_t)pread(file_fd, data, range->size, (off_t)range->offset));
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
        break;
    default:
        reply(request, ENOSYS, NULL, 0);
    }
}

int main(int argc, char **argv)
{
    char options[96];
    device_fd = open("/dev/fuse", O_RDWR);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device_fd);
    if (argc != 3 || (file_fd = open(argv[2], O_RDONLY)) < 0 ||
        mount("dead", argv[1], "fuse", 0, options) != 0)
        return 1;
    say_ready();
    static _Alignas(struct fuse_in_header) char request[1 << 16];
    while (read(device_fd, request, sizeof request) > 0)
        serve((const void *)request);
    return 0;
}
