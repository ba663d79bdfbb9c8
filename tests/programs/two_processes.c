/* two_processes fork: the child waits for a mutex that its parent held at the fork.
 * two_processes FILE: takes a mutex in that file, or waits for whoever has it. */
#include <fcntl.h>
#include <sys/mman.h>

#include "program.h"

static pthread_mutex_t inherited = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t *fork_holding_a_lock(void)
{
    pthread_mutex_lock(&inherited);
    if (fork() != 0)
        while (keep_going)
            pause();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dprintf(STDOUT_FILENO, "child %d\n", getpid());
    return &inherited;
}

static pthread_mutex_t *map_a_lock(const char *path)
{
    const bool is_new = access(path, F_OK) != 0;
    const int fd = open(path, O_CREAT | O_RDWR, 0600);
    pthread_mutex_t *lock = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (lock == MAP_FAILED || ftruncate(fd, 4096) != 0)
        exit(1);
    if (is_new) {
        pthread_mutexattr_t attributes;
        pthread_mutexattr_init(&attributes);
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
        pthread_mutex_init(lock, &attributes);
        pthread_mutex_lock(lock);
        park();
    }
    return lock;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 1;
    pthread_mutex_t *lock = strcmp(argv[1], "fork") == 0 ? fork_holding_a_lock() : map_a_lock(argv[1]);
    dprintf(STDOUT_FILENO, "ready\n");
    return pthread_mutex_lock(lock);
}
