#include "source/live/pagemap.h"

#include <fcntl.h>

#include "base/file.h"
#include "source/live/capture.h"

#define ENTRIES_PER_READ 2048
#define ENTRY_IN_RAM_OR_SWAP (UINT64_C(3) << 62)
/* A guard region passes for swapped, and has no contents. */
#define ENTRY_GUARD (UINT64_C(1) << 58)

bool pagemap_find_touched(struct snapshot *snapshot, uint64_t addr, size_t count, bool *touched)
{
    const struct capture *capture = (const struct capture *)snapshot->reader;
    CLEANUP(closep) const int fd = openat(capture->process.proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t entries[ENTRIES_PER_READ];
    for (size_t done = 0; done < count; done += ENTRIES_PER_READ) {
        const size_t part = MIN(count - done, ENTRIES_PER_READ), size = part * sizeof *entries;
        if (file_read_at(fd, entries, size, (addr / snapshot->page_bytes + done) * sizeof *entries) != size)
            return false;
        for (size_t i = 0; i < part; i++)
            touched[done + i] = (entries[i] & ENTRY_IN_RAM_OR_SWAP) && !(entries[i] & ENTRY_GUARD);
    }
    return true;
}
