#include "source/live/cgroup.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/number.h"

/* Version 1 writes "no limit" as the largest multiple of a page. */
#define LEAST_UNLIMITED_BYTES (UINT64_C(1) << 62)

struct version {
    int number;
    const char *file_system;
    const char *controller; /* as the membership names it */
    const char *limit_file;
    const char *used_file;
    const char *cache_keys[2]; /* in memory.stat */
};

/* Where both are mounted, a memory controller in version 1 is the one in force. */
static const struct version versions[] = {
    {1,
     "cgroup",
     "memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
    {2, "cgroup2", "", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
};

static bool list_has(struct cursor list, const char *item)
{
    do {
        const struct cursor next = cursor_until(&list, ',');
        if (cursor_equals(&next, item))
            return true;
    } while (cursor_left(&list));
    return false;
}

/* Lines are "ID:CONTROLLERS:PATH". */
static const char *find_group(struct cursor membership, const struct version *version, struct arena *arena)
{
    while (cursor_left(&membership)) {
        struct cursor line = cursor_until(&membership, '\n');
        cursor_until(&line, ':');
        if (list_has(cursor_until(&line, ':'), version->controller))
            return cursor_copy(&line, arena);
    }
    return NULL;
}

/* mountinfo writes blanks and backslashes as \ooo. "/" gives "", so that paths can be joined. */
static char *copy_mount_path(struct cursor field, struct arena *arena)
{
    char *path = arena_alloc(arena, field.size + 1, 1);
    if (cursor_equals(&field, "/"))
        return path;
    for (char *out = path; out && cursor_left(&field);) {
        const uint8_t *octal = cursor_accept(&field, "\\") ? cursor_take(&field, 3) : NULL;
        *out++ =
            (char)(octal ? (octal[0] & 3) << 6 | (octal[1] & 7) << 3 | (octal[2] & 7) : cursor_u8(&field));
    }
    return path;
}

/* The group's folder, and how much of that path is the mount point. NULL if no mount shows the group. */
static char *find_folder(struct cursor mounts, const struct version *version, const char *group,
                         struct arena *arena, size_t *mount_length)
{
    while (cursor_left(&mounts)) {
        struct cursor line = cursor_until(&mounts, '\n'), words[5], word;
        for (size_t i = 0; i < ARRAY_COUNT(words); i++)
            words[i] = cursor_until(&line, ' ');
        do
            word = cursor_until(&line, ' ');
        while (cursor_left(&line) && !cursor_equals(&word, "-"));
        const struct cursor type = cursor_until(&line, ' ');
        cursor_until(&line, ' '); /* the source */
        if (!cursor_equals(&type, version->file_system) ||
            (*version->controller && !list_has(line, version->controller)))
            continue;
        const char *root = copy_mount_path(words[3], arena), *mount = copy_mount_path(words[4], arena);
        if (!root || !mount || strncmp(group, root, strlen(root)) != 0)
            continue;
        /* A group outside our cgroup namespace has a path that climbs. */
        const char *below = group + strlen(root);
        if ((*below && *below != '/') || strncmp(below, "/../", 4) == 0 || strcmp(below, "/..") == 0)
            continue;
        *mount_length = strlen(mount);
        return arena_printf(arena, "%s%s", mount, below);
    }
    return NULL;
}

/* "max" is unknown, too. */
static uint64_t parse_amount(struct cursor text)
{
    const uint64_t amount = cursor_decimal(&text);
    return cursor_ok(&text) && amount < LEAST_UNLIMITED_BYTES ? amount : UNKNOWN_AMOUNT;
}

static uint64_t room_bytes(uint64_t limit_bytes, uint64_t used_bytes, uint64_t cache_bytes)
{
    if (limit_bytes == UNKNOWN_AMOUNT)
        return UNKNOWN_AMOUNT;
    return limit_bytes - MIN(limit_bytes, used_bytes - MIN(used_bytes, cache_bytes));
}

/* Takes the folder's figures if they are the first, or leave less room than those before. */
static void consider_folder(const char *folder, const struct version *version, bool is_top,
                            struct process_usage *usage)
{
    CLEANUP(closep) const int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(vector_free) byte_vector text = {0};
    const uint64_t used_bytes = parse_amount(file_read_all(fd, version->used_file, &text));
    if (used_bytes == UNKNOWN_AMOUNT)
        return;
    const uint64_t high_bytes = parse_amount(file_read_all(fd, "memory.high", &text));
    usage->cgroup_high_bytes = MIN(usage->cgroup_high_bytes, high_bytes);
    uint64_t limit_bytes = parse_amount(file_read_all(fd, version->limit_file, &text));
    const bool is_first = usage->cgroup_used_bytes == UNKNOWN_AMOUNT;
    if (!is_first && !is_top && limit_bytes == UNKNOWN_AMOUNT)
        return;

    const struct cursor stat = file_read_all(fd, "memory.stat", &text);
    /* Version 1 also tells the limit of ancestors that the mount does not show. */
    if (is_top)
        limit_bytes = MIN(limit_bytes, parse_amount(cursor_field(&stat, "hierarchical_memory_limit ")));
    uint64_t cache_bytes = 0;
    for (size_t i = 0; i < ARRAY_COUNT(version->cache_keys); i++) {
        struct cursor value = cursor_field(&stat, version->cache_keys[i]);
        cache_bytes += cursor_decimal(&value);
    }
    if (is_first ||
        room_bytes(limit_bytes, used_bytes, cache_bytes) <
            room_bytes(usage->cgroup_limit_bytes, usage->cgroup_used_bytes, usage->cgroup_cache_bytes)) {
        usage->cgroup_version = (uint64_t)version->number;
        usage->cgroup_limit_bytes = limit_bytes;
        usage->cgroup_used_bytes = used_bytes;
        usage->cgroup_cache_bytes = MIN(cache_bytes, used_bytes);
    }
}

void cgroup_read_memory(struct cursor membership, struct cursor mounts, struct process_usage *usage)
{
    CLEANUP(arena_free) struct arena scratch = {0};
    for (const struct version *version = versions; version < versions + ARRAY_COUNT(versions); version++) {
        const char *group = find_group(membership, version, &scratch);
        if (!group)
            continue;
        size_t mount_length = 0;
        char *folder = find_folder(mounts, version, group, &scratch, &mount_length);
        while (folder) {
            char *slash = strrchr(folder + mount_length, '/');
            consider_folder(folder, version, !slash, usage);
            if (!slash)
                break;
            *slash = '\0';
        }
        return;
    }
}
