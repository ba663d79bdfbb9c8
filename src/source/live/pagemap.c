#include "source/live/pagemap.h"

#include <fcntl.h>

#include "base/file.h"
#include "source/live/capture.h"

#define ENTRIES_PER_READ 2048
#define ENTRY_IN_RAM (UINT64_C(1) << 63)
#define ENTRY_IN_SWAP (UINT64_C(1) << 62)
/* A guard region passes for swapped, and has no contents. */
#define ENTRY_GUARD (UINT64_C(1) << 58)

static bool read_entries(const struct process *process, uint64_t addr, size_t count, uint64_t *entries)
{
    CLEANUP(closep) const int fd = openat(process->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    const size_t size = count * sizeof *entries;
    return file_read_at(fd, entries, size, addr / process->snapshot->page_bytes * sizeof *entries) == size;
}

int pagemap_is_resident(const struct process *process, uint64_t addr)
{
    uint64_t entry;
    return read_entries(process, addr, 1, &entry) ? (entry & ENTRY_IN_RAM) != 0 : -1;
}

bool pagemap_find_touched(struct snapshot *snapshot, uint64_t addr, size_t count, bool *touched)
{
    const struct capture *capture = (const struct capture *)snapshot->reader;
    uint64_t entries[ENTRIES_PER_READ];
    for (size_t done = 0; done < count; done += ENTRIES_PER_READ) {
        const size_t part = MIN(count - done, ENTRIES_PER_READ);
        if (!read_entries(&capture->process, addr + done * snapshot->page_bytes, part, entries))
            return false;
        for (size_t i = 0; i < part; i++)
            touched[done + i] = (entries[i] & (ENTRY_IN_RAM | ENTRY_IN_SWAP)) && !(entries[i] & ENTRY_GUARD);
    }
    return true;
}
