/* Feeds a file of generated code's names to its reader in two steps, as a runtime would write it. */
#pragma once

#include <sys/mman.h>

#include "runtime/jit_file.h"

static inline void fuzz_jit_format(const struct jit_format *format, const uint8_t *data, size_t size)
{
    CLEANUP(closep) const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    if (!file_write_all(fd, data, size))
        abort();
    CLEANUP(arena_free) struct arena arena = {0};
    CLEANUP(jit_file_reset) struct jit_file file = {.fd = fd};
    for (size_t parts = 2; parts > 0; parts--) {
        file.size_bytes = size / parts;
        if (!format->read_more(&file))
            abort();
        for (size_t i = 0; i < MIN(file.ranges.ranges.count, 16); i++) {
            const uint64_t addr = file.ranges.ranges.items[i].end - 1;
            struct jit_symbol symbol;
            if (format->find(&file, addr, &arena, &symbol) &&
                !range_contains(symbol.start, symbol.size, addr, 1))
                abort();
        }
    }
}
