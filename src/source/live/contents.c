/* Reading a process's memory, and opening its files. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/file.h"
#include "source/live/process.h"

/* /proc/PID/mem stays with one program, and fails at a page that userfaultfd has yet to supply, where
 * process_vm_readv waits. But it is slower in bulk, may keep the target's mappings locked while a file's page
 * comes from disk, and reads the registers of a mapped device. */

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool may_be_device(const struct mapping *mapping)
{
    return (starts_with(mapping->name, "/dev/") || starts_with(mapping->name, "/sys/") ||
            starts_with(mapping->name, "anon_inode:")) &&
           !starts_with(mapping->name, "/dev/shm/") && !starts_with(mapping->name, "/dev/zero");
}

static bool is_on_disk(const struct mapping *mapping)
{
    return mapping_has_file(mapping) && !(mapping->flags & MAPPING_SHARED);
}

static size_t read_mapping(const struct process *process, const struct mapping *mapping, uint64_t addr,
                           void *buffer, size_t size)
{
    const bool is_device = may_be_device(mapping);
    if ((mapping->flags & MAPPING_READ) &&
        (size > PROCESS_CAREFUL_BYTES || is_device || is_on_disk(mapping))) {
        const struct iovec ours = {buffer, size}, theirs = {(void *)(uintptr_t)addr, size};
        const ssize_t got = process_vm_readv(process->proc_tid, &ours, 1, &theirs, 1, 0);
        if (got >= 0)
            return (size_t)got;
    }
    return is_device ? 0 : file_read_at(process->memory_fd, buffer, size, addr);
}

size_t process_read_memory(const struct process *process, uint64_t addr, void *buffer, size_t size)
{
    const struct snapshot *snapshot = process->snapshot;
    if (process->is_memory_locked)
        return 0;
    size_t done = 0;
    for (size_t index = snapshot_mapping_index(snapshot, addr); done < size;) {
        const uint64_t next = addr + done;
        struct mapping mapping = {.start = UINT64_MAX, .end = UINT64_MAX, .name = ""};
        if (index < snapshot->mappings.count)
            mapping = snapshot->mappings.items[index];
        /* What was a gap may have been mapped since. */
        if (mapping.start > next)
            mapping = (struct mapping){.start = next, .end = mapping.start, .name = ""};
        else
            index++;
        const size_t wanted = MIN(size - done, mapping.end - next);
        const size_t got = read_mapping(process, &mapping, next, (uint8_t *)buffer + done, wanted);
        done += got;
        if (got < wanted || !got)
            break;
    }
    return done;
}

/* Where the range has been mapped anew, or another program runs, a link leads to another file. That can
 * happen at any instant, so it is the open file whose name is checked. */
static int open_link_to(const struct process *process, const char *link, const struct mapping *mapping)
{
    CLEANUP(closep) int fd = file_open_regular(process->proc_fd, link);
    if (fd < 0)
        return -1;
    char path[PATH_MAX];
    const ssize_t length = readlink(file_fd_link(fd).path, path, sizeof path);
    struct cursor name = cursor_over(path, (size_t)MAX(length, 0));
    const bool is_deleted = mapping_drop_deleted_ending(&name);
    if (!cursor_equals(&name, mapping->name) || (!is_deleted && (mapping->flags & MAPPING_DELETED)))
        return -1;
    return TAKE_FD(fd);
}

int process_open_mapping(const struct process *process, const struct mapping *mapping)
{
    char link[64];
    snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    CLEANUP(closep) int fd = open_link_to(process, link, mapping);
    if (fd >= 0)
        return TAKE_FD(fd);
    /* That takes a capability, and this does not. The inode tells apart deleted files of one name. */
    fd = open_link_to(process, "exe", mapping);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapping->inode ? TAKE_FD(fd) : -1;
}

/* Opens a path of our own root, if that leads to a file that is mapped under this name. */
static int open_if_mapped(const struct snapshot *snapshot, const char *path)
{
    VECTOR_FOR_EACH (mapping, &snapshot->mappings) {
        if (strcmp(mapping->name, path) != 0)
            continue;
        CLEANUP(closep) int fd = file_open_regular(AT_FDCWD, path);
        struct stat status;
        return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapping->inode ? TAKE_FD(fd) : -1;
    }
    return -1;
}

int process_open_path(const struct process *process, const char *path)
{
    char root[PATH_MAX];
    const ssize_t length = readlinkat(process->proc_fd, "root", root, sizeof root);
    CLEANUP(closep) const int root_fd = openat(process->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (length <= 0 || root_fd < 0)
        return -1;
    if (length == 1)
        return file_open_in_root(root_fd, path);

    /* After chroot, mappings are named from our side, and may lie outside the new root. */
    if (strncmp(path, root, (size_t)length) == 0 && path[length] == '/')
        return file_open_in_root(root_fd, path + length);
    const int outside_fd = open_if_mapped(process->snapshot, path);
    return outside_fd >= 0 ? outside_fd : file_open_in_root(root_fd, path);
}
