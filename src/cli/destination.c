/* The file or stream that gets the report. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

/* A large report then takes few system calls, also on a terminal. */
static char output_buffer[64 * 1024];

static enum exit_status refuse(const struct destination *destination)
{
    console_say("cannot write to %s: %s", destination->path, strerror(errno));
    return EXIT_NOTHING;
}

bool destination_open(const char *path, struct destination *destination)
{
    *destination = (struct destination){.out = stdout};
    if (path && strcmp(path, "-") != 0) {
        destination->path = path;
        destination->is_new = access(path, F_OK) != 0;
        destination->out = fopen(path, "ae");
    }
    if (!destination->out) {
        refuse(destination);
        return false;
    }
    setvbuf(destination->out, output_buffer, _IOFBF, sizeof output_buffer);
    return true;
}

static bool wants_color(int fd)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fd) && !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0);
}

enum exit_status destination_write(struct destination *destination, struct snapstack *handle,
                                   const struct snapstack_write_options *options)
{
    const int fd = fileno(destination->out);
    struct stat file;
    if (destination->path && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && ftruncate(fd, 0) != 0)
        return refuse(destination);
    struct snapstack_write_options with_color = *options;
    with_color.color = wants_color(fd);
    const enum exit_status status = console_report(snapstack_write(handle, &with_color, destination->out));
    if (!destination->path || status != EXIT_COMPLETE)
        return status;
    FILE *out = destination->out;
    destination->out = NULL;
    return fclose(out) == 0 ? EXIT_COMPLETE : refuse(destination);
}

void destination_abandon(struct destination *destination)
{
    if (!destination->path || !destination->out)
        return;
    fclose(destination->out);
    destination->out = NULL;
    if (destination->is_new)
        unlink(destination->path);
}
