/* usage: watchdog SECONDS COMMAND [ARG...]
 * Runs a command. If it takes too long, prints its stacks and ends it.
 * Build: cc watchdog.c $(pkg-config --cflags --libs snapstack) */
#include <snapstack.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv, char **environment)
{
    pid_t child;
    if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environment) != 0)
        return 2;
    for (int status, tenths = 10 * atoi(argv[1]); tenths > 0; tenths--, usleep(100000))
        if (waitpid(child, &status, WNOHANG) == child)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 1;

    struct snapstack *handle = NULL;
    struct snapstack_error *error = snapstack_new(NULL, &handle);
    if (!error)
        error = snapstack_add_process(handle, child);
    if (!error)
        error = snapstack_write(handle, NULL, stderr);
    if (error)
        fprintf(stderr, "watchdog: %s\n", snapstack_error_message(error));
    snapstack_error_free(error);
    snapstack_free(handle);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return 1;
}
