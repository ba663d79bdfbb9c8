#include "source/live/maps.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "base/file.h"

#define DELETED_SUFFIX " (deleted)"
#define ESCAPED_NEWLINE "\\012"

bool maps_drop_deleted_suffix(struct cursor *name)
{
    const size_t length = strlen(DELETED_SUFFIX);
    if (cursor_left(name) <= length || memcmp(name->bytes + name->size - length, DELETED_SUFFIX, length) != 0)
        return false;
    name->size -= length;
    return true;
}

/* Leaves the line at the name, which is not filled in. */
static bool parse_fields(struct cursor *line, struct mapping *ret)
{
    *ret = (struct mapping){.start = cursor_hex(line)};
    cursor_expect(line, "-");
    ret->end = cursor_hex(line);
    cursor_expect(line, " ");
    ret->flags |= cursor_u8(line) == 'r' ? MAPPING_READ : 0;
    ret->flags |= cursor_u8(line) == 'w' ? MAPPING_WRITE : 0;
    ret->flags |= cursor_u8(line) == 'x' ? MAPPING_EXEC : 0;
    ret->flags |= cursor_u8(line) == 's' ? MAPPING_SHARED : 0;
    ret->offset = cursor_hex(line);
    const unsigned major = (unsigned)cursor_hex(line);
    cursor_expect(line, ":");
    ret->device = makedev(major, (unsigned)cursor_hex(line));
    ret->inode = cursor_decimal(line);
    cursor_skip_blanks(line);
    ret->flags |= maps_drop_deleted_suffix(line) ? MAPPING_DELETED : 0;
    return cursor_ok(line) && ret->start < ret->end;
}

bool maps_parse_line(struct cursor line, struct arena *arena, struct mapping *ret)
{
    if (!parse_fields(&line, ret))
        return false;
    char *name = cursor_left(&line) ? cursor_copy(&line, arena) : NULL;
    ret->name = cursor_left(&line) ? name : "";
    if (name && strstr(name, ESCAPED_NEWLINE)) {
        while (cursor_left(&line))
            *name++ = cursor_accept(&line, ESCAPED_NEWLINE) ? '\n' : (char)cursor_u8(&line);
        *name = '\0';
    }
    return ret->name;
}

static const char *intern_name(struct table *names, struct cursor name)
{
    if (!cursor_left(&name))
        return "";
    bool is_new;
    char *copy = table_intern(names, cursor_here(&name), cursor_left(&name), cursor_left(&name) + 1, &is_new);
    if (copy && is_new)
        memcpy(copy, cursor_here(&name), cursor_left(&name));
    return copy;
}

/* In maps a newline and the four characters of its escape look alike. The link tells them apart. */
static const char *true_name(int proc_fd, struct table *names, const struct mapping *mapping,
                             struct cursor name)
{
    char link[64], path[PATH_MAX];
    if (memmem(cursor_here(&name), cursor_left(&name), ESCAPED_NEWLINE, strlen(ESCAPED_NEWLINE))) {
        snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
        const ssize_t length = readlinkat(proc_fd, link, path, sizeof path);
        if (length > 0) {
            name = cursor_over(path, (size_t)length);
            maps_drop_deleted_suffix(&name);
        }
    }
    return intern_name(names, name);
}

static size_t next_code(const struct mapping *mappings, size_t count, size_t index)
{
    while (index < count && !(mappings[index].flags & MAPPING_EXEC))
        index++;
    return index;
}

static bool has_same_code(const struct snapshot *snapshot, const struct mapping *fresh, size_t count)
{
    for (size_t i = 0, j = 0;; i++, j++) {
        i = next_code(snapshot->mappings.items, snapshot->mappings.count, i);
        j = next_code(fresh, count, j);
        if (i == snapshot->mappings.count || j == count)
            return i == snapshot->mappings.count && j == count;
        const struct mapping *a = &snapshot->mappings.items[i], *b = &fresh[j];
        if (a->start != b->start || a->end != b->end || a->offset != b->offset || a->device != b->device ||
            a->inode != b->inode || strcmp(a->name, b->name) != 0)
            return false;
    }
}

struct snapstack_error *maps_read(int proc_fd, struct table *names, struct snapshot *snapshot)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    struct cursor text = file_read_all(proc_fd, "maps", &buffer);
    if (!cursor_ok(&text) && errno != ESRCH && errno != ENOENT)
        return error_errno(errno, "cannot read the mappings of process %d", snapshot->pid);

    CLEANUP(vector_free) __typeof__(snapshot->mappings) fresh = {0};
    while (cursor_left(&text)) {
        struct cursor line = cursor_until(&text, '\n');
        struct mapping mapping;
        if (!parse_fields(&line, &mapping))
            continue;
        /* The file is made a page at a time while the target goes on mapping. Later lines are newer. */
        while (fresh.count && fresh.items[fresh.count - 1].start >= mapping.start)
            fresh.count--;
        if (fresh.count && fresh.items[fresh.count - 1].end > mapping.start)
            fresh.items[fresh.count - 1].end = mapping.start;
        if (fresh.count == SNAPSHOT_MAX_MAPPINGS)
            return error_new(SNAPSTACK_ERR_LIMIT, "process %d has more than the limit of %d mappings",
                             snapshot->pid, SNAPSHOT_MAX_MAPPINGS);
        mapping.name = true_name(proc_fd, names, &mapping, line);
        if (!mapping.name || !VECTOR_PUSH(&fresh, mapping))
            return error_no_memory();
    }
    if (!fresh.count)
        return NULL;
    if (snapshot->mappings.count && !has_same_code(snapshot, fresh.items, fresh.count))
        snapshot->layout_version++;
    const __typeof__(fresh) old = snapshot->mappings;
    snapshot->mappings = fresh;
    fresh = old;
    return NULL;
}
