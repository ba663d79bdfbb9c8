#include "source/core/input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

struct snapstack_error *input_open(struct input *input, const char *path,
                                   __attribute__((unused)) const struct messenger *messenger)
{
    *input = (struct input){.fd = file_open_regular(AT_FDCWD, path), .name = path};
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0)
        return error_errno(errno, "cannot open %s", path);
    input->size = (uint64_t)status.st_size;
    return NULL;
}

void input_close(struct input *input)
{
    closep(&input->fd);
}

size_t input_read(struct input *input, uint64_t offset, void *buffer, size_t size)
{
    return file_read_at(input->fd, buffer, size, input->base + offset);
}
