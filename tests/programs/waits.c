/* A thread for each way to block, named after it. Prints the ids and ports that a report should show. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "program.h"

static int quiet_pipe[2], full_pipe[2], listener, client, unix_client, datagrams, locked_file;
static pid_t child;
static pthread_t sleeper;
static char buffer[1 << 20];

static long wait_in(const char *name)
{
    struct pollfd polled[] = {{quiet_pipe[0], POLLIN}, {-1, POLLIN}, {listener, POLLIN}};
    struct epoll_event event;
    fd_set selected;
    FD_ZERO(&selected);
    FD_SET(quiet_pipe[0], &selected);
#define WAIT(wanted, call)                                                                                   \
    if (strcmp(name, wanted) == 0)                                                                           \
    return (call)
    WAIT("read", read(quiet_pipe[0], buffer, 1));
    WAIT("write", write(full_pipe[1], buffer, sizeof buffer));
    WAIT("accept", accept(listener, NULL, NULL));
    WAIT("tcp", recv(client, buffer, 1, 0));
    WAIT("udp", recv(datagrams, buffer, 1, 0));
    WAIT("unix", read(unix_client, buffer, 1));
    WAIT("poll", poll(polled, 3, 86400 * 1000));
    WAIT("select", select(quiet_pipe[0] + 1, &selected, NULL, NULL, NULL));
    WAIT("epoll", epoll_wait(epoll_create1(0), &event, 1, -1));
    WAIT("flock", flock(locked_file, LOCK_EX));
    WAIT("fifo", open("fifo", O_RDONLY));
    WAIT("child", waitpid(child, NULL, 0));
    WAIT("join", pthread_join(sleeper, NULL));
    WAIT("sleep", sleep(86400));
    abort();
}

static void *block(void *name)
{
    prctl(PR_SET_NAME, name);
    while (keep_going)
        wait_in(name);
    return NULL;
}

static int print_port(const char *name, int fd)
{
    struct sockaddr_in address = {0};
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    dprintf(STDOUT_FILENO, "%s %d\n", name, ntohs(address.sin_port));
    return address.sin_port;
}

static bool open_sockets(void)
{
    struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    const struct sockaddr_un path = {AF_UNIX, "service.sock"};
    const int unix_listener = socket(AF_UNIX, SOCK_STREAM, 0);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    datagrams = socket(AF_INET, SOCK_DGRAM, 0);
    unix_client = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(datagrams, (struct sockaddr *)&loopback, sizeof loopback) ||
        bind(listener, (struct sockaddr *)&loopback, sizeof loopback) || listen(listener, 1))
        return false;
    loopback.sin_port = (in_port_t)print_port("server", listener);
    if (connect(client, (struct sockaddr *)&loopback, sizeof loopback) || accept(listener, NULL, NULL) < 0)
        return false;
    print_port("client", client);
    print_port("udp", datagrams);
    return bind(unix_listener, (const struct sockaddr *)&path, sizeof path) == 0 &&
           listen(unix_listener, 1) == 0 &&
           connect(unix_client, (const struct sockaddr *)&path, sizeof path) == 0 &&
           accept(unix_listener, NULL, NULL) >= 0;
}

int main(void)
{
    static char names[][8] = {"sleep", "read",   "write", "accept", "tcp",  "udp",   "unix",
                              "poll",  "select", "epoll", "flock",  "fifo", "child", "join"};
    if ((child = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        return 0;
    }
    dprintf(STDOUT_FILENO, "child %d\n", child);
    if (pipe(quiet_pipe) || pipe(full_pipe) || !open_sockets() || mkfifo("fifo", 0600) ||
        flock(open("locked", O_CREAT | O_RDWR, 0600), LOCK_EX))
        return 1;
    locked_file = open("locked", O_RDWR);
    sleeper = start_thread(block, names[0]);
    for (size_t i = 1; i < sizeof names / sizeof *names; i++)
        start_thread(block, names[i]);
    park();
    return 0;
}
