/* What the fuzzers of cores and snapshots share. */
#pragma once

#include <sys/mman.h>

#include "base/file.h"
#include "snapstack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the bytes through all that the command does with a core. */
static inline void report_on(const void *core, size_t size)
{
    CLEANUP(closep) const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    /* No file that an input names is opened: this root has none. */
    const struct snapstack_options options = {
        .size = sizeof options,
        .max_frames = 1000,
        .memory = true,
        .for_saving = true,
        .sysroot = "/proc/self/fd",
    };
    struct snapstack *handle;
    if (!file_write_all(fd, core, size) || snapstack_new(&options, &handle))
        abort();
    struct snapstack_error *error = snapstack_add_core(handle, path);
    static const char *const formats[] = {"text", "json", "eu-stack", "gdb"};
    FILE *out = fopen("/dev/null", "w");
    for (size_t i = 0; !error && i < sizeof formats / sizeof *formats; i++) {
        const struct snapstack_write_options write = {sizeof write, formats[i], .registers = true,
                                                      .list_modules = true};
        error = snapstack_write(handle, &write, out);
    }
    fclose(out);
    snapstack_error_free(error ? error : snapstack_save(handle, "/dev/null"));
    snapstack_free(handle);
}
