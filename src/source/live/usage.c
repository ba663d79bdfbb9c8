#include "source/live/usage.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "arch/host.h"
#include "base/file.h"
#include "snapshot/filter.h"
#include "source/live/cgroup.h"
#include "source/live/smaps.h"

/* The kernel's rule asks two things of a file that smaps does not tell. */
static uint64_t inspect_file(struct snapshot *snapshot, const struct mapping *mapping)
{
    struct reader *reader = snapshot->reader;
    CLEANUP(closep) int fd = reader->ops->open_mapping(reader, mapping);
    if (fd < 0 && !(mapping->flags & MAPPING_DELETED))
        fd = reader->ops->open_path(reader, mapping->name);
    struct statx status;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MODE, &status) != 0)
        return 0;
    char magic[SELFMAG];
    const bool has_header =
        (status.stx_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) ||
        (file_read_at(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0);
    return (has_header ? USAGE_FILE_HEADER : 0) | (status.stx_attributes & STATX_ATTR_DAX ? USAGE_DAX : 0);
}

static uint64_t file_flags(struct snapshot *snapshot, const struct mapping *mapping, struct table *files)
{
    const uint64_t key[] = {mapping->device, mapping->inode};
    bool is_new;
    uint64_t *flags = table_intern(files, key, sizeof key, sizeof *flags, &is_new);
    if (flags && is_new)
        *flags = inspect_file(snapshot, mapping);
    return flags ? *flags : 0;
}

/* A program or library shows itself by the code that follows its start, which spares opening it. */
static bool starts_module(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct mapping *const end = snapshot->mappings.items + snapshot->mappings.count;
    for (const struct mapping *next = mapping + 1; next < end && next < mapping + 4; next++)
        if (next->inode == mapping->inode && next->offset && ((next->flags | mapping->flags) & MAPPING_EXEC))
            return true;
    return false;
}

static void add_file_flags(struct snapshot *snapshot)
{
    CLEANUP(table_free) struct table files = {0};
    VECTOR_FOR_EACH (mapping, &snapshot->mappings) {
        struct mapping_usage *usage = (struct mapping_usage *)mapping->usage;
        if (!mapping_has_file(mapping) || (usage->flags & (USAGE_DEVICE | USAGE_HUGETLB)))
            continue;
        /* The kernel asks for huge pages for every DAX mapping. */
        if (usage->flags & USAGE_PREFERS_HUGE)
            usage->flags |= strncmp(mapping->name, "/dev/dax", strlen("/dev/dax")) == 0
                                ? USAGE_DAX
                                : file_flags(snapshot, mapping, &files) & USAGE_DAX;
        if (mapping->offset == 0 && (mapping->flags & MAPPING_READ) && !(usage->flags & USAGE_SHARED))
            usage->flags |= starts_module(snapshot, mapping)
                                ? USAGE_FILE_HEADER
                                : file_flags(snapshot, mapping, &files) & USAGE_FILE_HEADER;
    }
}

static bool continues_reservation(const struct mapping *mapping)
{
    const struct mapping *previous = mapping - 1;
    return previous->end == mapping->start && previous->usage->flags == mapping->usage->flags &&
           !mapping->inode && strcmp(previous->name, mapping->name) == 0;
}

static bool is_empty_reserve(const struct mapping *mapping)
{
    return !mapping->flags && (mapping->usage->flags & USAGE_NO_RESERVE) && !mapping->usage->rss_bytes;
}

/* A core holds every mapping that was ever written to, and smaps does not show that of one whose pages were
 * given back. But the kernel would have merged two empty neighbours unless each had a past. Where a
 * reservation has such a pair, as V8's code space does after a collection, what was given back has merged
 * with the unused rest, and passed its past on. */
static void mark_reused_reservations(struct snapshot *snapshot)
{
    const struct mapping *const mappings = snapshot->mappings.items;
    for (size_t first = 0, end; first < snapshot->mappings.count; first = end) {
        bool is_reused = false;
        for (end = first + 1; end < snapshot->mappings.count && continues_reservation(&mappings[end]); end++)
            is_reused |= is_empty_reserve(&mappings[end - 1]) && is_empty_reserve(&mappings[end]);
        /* Single pages are guards, which are never written. */
        for (size_t i = first; is_reused && i < end; i++)
            if (mapping_size(&mappings[i]) > snapshot->page_bytes)
                ((struct mapping_usage *)mappings[i].usage)->flags |= USAGE_ONCE_WRITTEN;
    }
}

/* The soft limit, which is "unlimited" or a number. */
static uint64_t parse_limit(const struct cursor *limits, const char *name)
{
    struct cursor value = cursor_field(limits, name);
    const uint64_t limit = cursor_decimal(&value);
    return cursor_ok(&value) ? limit : UNKNOWN_AMOUNT;
}

static void read_limits(int proc_fd, struct process_usage *usage)
{
    CLEANUP(vector_free) byte_vector text = {0};
    struct cursor filter = file_read_all(proc_fd, "coredump_filter", &text);
    const uint64_t mask = cursor_hex(&filter);
    if (cursor_ok(&filter))
        usage->coredump_filter = mask & FILTER_ALL;

    const struct cursor limits = file_read_all(proc_fd, "limits", &text);
    usage->limits_are_known = cursor_left(&limits) > 0;
    usage->address_space_limit_bytes = parse_limit(&limits, "Max address space");
    usage->core_limit_bytes = parse_limit(&limits, "Max core file size");

    CLEANUP(vector_free) byte_vector mounts = {0};
    cgroup_read_memory(file_read_all(proc_fd, "cgroup", &text),
                       file_read_all(AT_FDCWD, "/proc/thread-self/mountinfo", &mounts), usage);
}

struct snapstack_error *usage_read(int proc_fd, struct snapshot *snapshot)
{
    CLEANUP(closep) const int fd = openat(proc_fd, "smaps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot open /proc/%d/smaps", snapshot->pid);
    TRY(smaps_read(snapshot, proc_fd, fd));
    add_file_flags(snapshot);
    mark_reused_reservations(snapshot);
    read_limits(proc_fd, &snapshot->usage);
    snapshot->usage.core_thread_bytes = host_core_thread_bytes(snapshot->arch);
    return NULL;
}
