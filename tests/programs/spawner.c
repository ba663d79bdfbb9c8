/* Stays inside vfork, or inside the clone3 of posix_spawn, which has no CFI. The child waits to open ./fifo,
 * so a test ends it by opening that too. */
#include <fcntl.h>
#include <spawn.h>

#include "program.h"

FRAME void by_vfork(void)
{
    if (vfork() == 0)                      /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        _exit(open("fifo", O_RDONLY) < 0); /* NOLINT(clang-analyzer-unix.Vfork) */
    NO_TAIL_CALL();
}

FRAME void by_spawn(void)
{
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "fifo", O_RDONLY, 0);
    posix_spawn(&child, "/bin/true", &actions, NULL, (char *[]){(char[]){"true"}, NULL}, environ);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    say_ready();
    litter(200);
    if (argc > 1 && strcmp(argv[1], "vfork") == 0)
        by_vfork();
    else
        by_spawn();
    NO_TAIL_CALL();
    return 0;
}
