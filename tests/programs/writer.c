/* writer pipe|unix|tcp|sendfile COMPUTE_US READER_PAUSE_US: one thread computes and then writes 1 MiB, over
 * and over, and another drains it. Each write is work, and each short one harm. */
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "tally.h"

#define BLOCK_BYTES (1 << 20)

static atomic_long short_writes, writes;
static int ends[2], file_fd = -1;
static long compute_us, pause_us;

FRAME bool write_block(void)
{
    static char block[BLOCK_BYTES];
    return BLOCK_BYTES == (file_fd < 0 ? write(ends[1], block, BLOCK_BYTES)
                                       : sendfile(ends[1], file_fd, &(off_t){0}, BLOCK_BYTES));
}

FRAME void *writer(void *unused)
{
    while (keep_going) {
        compute(compute_us);
        short_writes += !write_block();
        writes++;
    }
    return unused;
}

FRAME void *reader(void *unused)
{
    static char block[1 << 16];
    while (read(ends[0], block, sizeof block) > 0)
        if (pause_us)
            usleep((useconds_t)pause_us);
    return unused;
}

static bool connect_over_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0), buffer_bytes = 1 << 16;
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    return bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
           getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
           connect(ends[1], (struct sockaddr *)&address, size) == 0 &&
           (ends[0] = accept(listener, NULL, NULL)) >= 0;
}

static bool open_channel(const char *kind)
{
    if (strcmp(kind, "pipe") == 0)
        return pipe(ends) == 0;
    if (strcmp(kind, "tcp") == 0)
        return connect_over_loopback();
    if (strcmp(kind, "sendfile") == 0 && ftruncate(file_fd = memfd_create("block", 0), BLOCK_BYTES) != 0)
        return false;
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 4 || !open_channel(argv[1]))
        return 1;
    compute_us = atol(argv[2]);
    pause_us = atol(argv[3]);
    block_tally_signal();
    start_thread(writer, NULL);
    start_thread(reader, NULL);
    while (!writes)
        usleep(1000);
    serve_tally(&short_writes, &writes);
    return 0;
}
