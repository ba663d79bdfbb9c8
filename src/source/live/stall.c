#include "source/live/stall.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"

struct probe {
    void (*attempt)(const struct probe *probe);
    atomic_int owners;
    int fd;
    char link[64], path[PATH_MAX];
};

static void probe_release(struct probe *probe)
{
    if (--probe->owners > 0)
        return;
    close(probe->fd);
    free(probe);
}

static void *run_probe(void *context)
{
    struct probe *probe = context;
    probe->attempt(probe);
    probe_release(probe);
    return NULL;
}

/* The thread gets copies of all that it uses, since it may outlive the snapshot. */
static bool hangs(const struct probe *model, uint64_t patience_ns)
{
    struct probe *probe = malloc(sizeof *probe);
    if (!probe)
        return false;
    *probe = *model;
    probe->fd = fcntl(model->fd, F_DUPFD_CLOEXEC, 0);
    probe->owners = 2;
    pthread_t thread;
    bool has_hung = false;
    if (worker_start(&thread, run_probe, probe) == 0) {
        const struct timespec limit = clock_timespec(clock_read_ns(CLOCK_REALTIME) + patience_ns);
        has_hung = pthread_timedjoin_np(thread, NULL, &limit) != 0;
    } else {
        probe->owners--;
    }
    if (has_hung)
        pthread_detach(thread);
    probe_release(probe);
    return has_hung;
}

static void read_a_byte(const struct probe *probe)
{
    uint8_t byte;
    file_read_at(probe->fd, &byte, 1, 0);
}

bool stall_is_memory_locked(int memory_fd, uint64_t patience_ns)
{
    return hangs(&(struct probe){.attempt = read_a_byte, .fd = memory_fd}, patience_ns);
}

/* Unlike a read, statfs is never answered from a cache. */
static void ask_file_system(const struct probe *probe)
{
    CLEANUP(closep) int fd = openat(probe->fd, probe->link, O_PATH | O_CLOEXEC);
    if (fd < 0)
        fd = openat(probe->fd, probe->path, O_PATH | O_CLOEXEC);
    struct statfs answer;
    fstatfs(fd, &answer);
}

/* NFS, FUSE and their like have no block device. */
static bool may_be_remote(const struct mapping *mapping)
{
    return major(mapping->device) == 0 && mapping_has_file(mapping);
}

bool stall_affects_mapping(struct stall_record *record, int proc_fd, const struct mapping *mapping)
{
    if (!may_be_remote(mapping))
        return false;
    bool is_new;
    bool *is_stalled =
        table_intern(&record->devices, &mapping->device, sizeof mapping->device, sizeof *is_stalled, &is_new);
    if (!is_stalled || !is_new)
        return is_stalled && *is_stalled;
    struct probe probe = {.attempt = ask_file_system, .fd = proc_fd};
    snprintf(probe.link, sizeof probe.link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    snprintf(probe.path, sizeof probe.path, "root%s", mapping->name);
    *is_stalled = hangs(&probe, record->patience_ns);
    if (*is_stalled)
        snapshot_note(
            record->snapshot,
            "the file system of %s does not answer, so only what is in memory was read of its files; if "
            "it is merely slow, raise --timeout",
            mapping->name);
    return *is_stalled;
}

bool stall_affects_path(struct stall_record *record, int proc_fd, const char *path)
{
    bool has_any = false;
    TABLE_FOR_EACH (bool, is_stalled, &record->devices)
        has_any |= *is_stalled;
    /* A mapping is tried before its path. */
    if (!has_any)
        return false;
    VECTOR_FOR_EACH (mapping, &record->snapshot->mappings)
        if (may_be_remote(mapping) &&
            strncmp(path, mapping->name, (size_t)(file_base_name(mapping->name) - mapping->name)) == 0 &&
            stall_affects_mapping(record, proc_fd, mapping))
            return true;
    return false;
}
