/* touchy [COMPUTE_US]: threads wait in calls that a ptrace stop disturbs. Each return from one is harm. One
 * more waits in epoll_wait for 20 ms at a time, or for 1 ms after computing; its timeouts are the work. */
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tally.h"

static atomic_long harm, timeouts;
static char buffer[1 << 20];
static int poller;

static int quiet_socket(const char *waiting_bytes)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 ||
        write(ends[1], waiting_bytes, strlen(waiting_bytes)) < 0)
        abort();
    return ends[0];
}

FRAME long in_epoll(void)
{
    return 1 + epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
}

FRAME long in_sigtimedwait(void)
{
    const sigset_t set = only_signal(SIGUSR2);
    return 1 + sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 3600});
}

FRAME long in_timed_receive(void)
{
    const int fd = quiet_socket("");
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 3600}, sizeof(struct timeval));
    return 1 + recv(fd, buffer, 1, 0);
}

FRAME long in_whole_receive(void)
{
    return 1 + recv(quiet_socket("half"), buffer, 8, MSG_WAITALL);
}

FRAME long in_write(void)
{
    int ends[2];
    return pipe(ends) + write(ends[1], buffer, sizeof buffer);
}

static long (*const waits[])(void) = {in_epoll, in_sigtimedwait, in_timed_receive, in_whole_receive,
                                      in_write};

FRAME void *waiter(void *index)
{
#ifdef WITH_ALLOCA
    volatile char *space = __builtin_alloca(64 + 64 * (uintptr_t)index);
    space[0] = 0;
#endif
    waits[(uintptr_t)index]();
    harm++;
    return NULL;
}

FRAME void *ticker(void *compute_us)
{
    while (keep_going) {
        compute((long)compute_us);
        if (epoll_wait(poller, &(struct epoll_event){0}, 1, compute_us ? 1 : 20) == 0)
            timeouts++;
        else
            harm++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    block_tally_signal();
    poller = epoll_create1(0);
    for (uintptr_t i = 0; i < sizeof waits / sizeof *waits; i++)
        start_thread(waiter, (void *)i);
    start_thread(ticker, (void *)(argc > 1 ? atol(argv[1]) : 0));
    serve_tally(&harm, &timeouts);
    return 0;
}
