/* The bundle's entry point. It starts the command with the bundle's own loader and libraries, wherever the
 * bundle was unpacked. It is linked statically, since the machine may have no libraries and no shell. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char self[PATH_MAX];
    char *libraries, *loader, *command;
    if (realpath((const char *)getauxval(AT_EXECFN), self) &&
        asprintf(&libraries, "%s/lib", dirname(self)) > 0 && asprintf(&loader, "%s/ld.so", libraries) > 0 &&
        asprintf(&command, "%s/snapstack", libraries) > 0) {
        const char *const start[] = {loader, "--library-path", libraries, "--argv0", argv[0], command};
        char **arguments = malloc(sizeof start + (size_t)argc * sizeof *argv);
        if (arguments) {
            memcpy(mempcpy(arguments, start, sizeof start), argv + 1, (size_t)argc * sizeof *argv);
            execv(loader, arguments);
        }
    }
    perror("snapstack: cannot start; keep the bundle's lib folder beside this file");
    return 2;
}
