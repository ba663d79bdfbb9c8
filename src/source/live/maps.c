#include "source/live/maps.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "base/file.h"

#define ESCAPED_NEWLINE "\\012"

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
    ret->flags |= mapping_drop_deleted_ending(line) ? MAPPING_DELETED : 0;
    return cursor_ok(line) && ret->start < ret->end;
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

/* Takes each escape for a newline. The text is cut to fit the buffer. */
static struct cursor unescape(struct cursor name, char *buffer, size_t size)
{
    size_t length = 0;
    while (cursor_left(&name) && length < size)
        buffer[length++] = cursor_accept(&name, ESCAPED_NEWLINE) ? '\n' : (char)cursor_u8(&name);
    return cursor_over(buffer, length);
}

/* In maps a newline and the four characters of its escape look alike. The link tells them apart. */
static const char *true_name(struct table *names, int proc_fd, const struct mapping *mapping,
                             struct cursor name)
{
    if (!memmem(cursor_here(&name), cursor_left(&name), ESCAPED_NEWLINE, strlen(ESCAPED_NEWLINE)))
        return intern_name(names, name);
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    const ssize_t length = readlinkat(proc_fd, link, path, sizeof path);
    if (length <= 0)
        return intern_name(names, unescape(name, path, sizeof path));
    name = cursor_over(path, (size_t)length);
    mapping_drop_deleted_ending(&name);
    return intern_name(names, name);
}

struct snapstack_error *maps_add_line(struct snapshot *snapshot, int proc_fd, struct cursor line,
                                      mapping_vector *mappings, struct mapping **ret)
{
    struct mapping mapping;
    *ret = NULL;
    if (!parse_fields(&line, &mapping))
        return NULL;
    /* The file is made a page at a time while the target goes on mapping. Later lines are newer. */
    while (mappings->count && mappings->items[mappings->count - 1].start >= mapping.start)
        mappings->count--;
    if (mappings->count && mappings->items[mappings->count - 1].end > mapping.start)
        mappings->items[mappings->count - 1].end = mapping.start;
    if (mappings->count == SNAPSHOT_MAX_MAPPINGS)
        return error_new(SNAPSTACK_ERR_LIMIT, "process %d has more than the limit of %d mappings",
                         snapshot->pid, SNAPSHOT_MAX_MAPPINGS);
    mapping.name = true_name(&snapshot->mapping_names, proc_fd, &mapping, line);
    if (!mapping.name || !VECTOR_PUSH(mappings, mapping))
        return error_no_memory();
    *ret = &mappings->items[mappings->count - 1];
    return NULL;
}

static size_t next_code(const mapping_vector *mappings, size_t index)
{
    while (index < mappings->count && !(mappings->items[index].flags & MAPPING_EXEC))
        index++;
    return index;
}

bool maps_have_same_code(const mapping_vector *old, const mapping_vector *fresh)
{
    for (size_t i = 0, j = 0;; i++, j++) {
        i = next_code(old, i);
        j = next_code(fresh, j);
        if (i == old->count || j == fresh->count)
            return i == old->count && j == fresh->count;
        const struct mapping *a = &old->items[i], *b = &fresh->items[j];
        if (a->start != b->start || a->end != b->end || !maps_show_same_bytes(a, b))
            return false;
    }
}

bool maps_show_same_bytes(const struct mapping *a, const struct mapping *b)
{
    return a->start - a->offset == b->start - b->offset && a->device == b->device && a->inode == b->inode &&
           strcmp(a->name, b->name) == 0;
}

struct snapstack_error *maps_list(struct snapshot *snapshot, int proc_fd, mapping_vector *ret)
{
    CLEANUP(vector_free) byte_vector buffer = {0};
    struct cursor text = file_read_all(proc_fd, "maps", &buffer);
    if (!cursor_ok(&text) && errno != ESRCH && errno != ENOENT)
        return error_errno(errno, "cannot read the mappings of process %d", snapshot->pid);
    for (struct mapping *added; cursor_left(&text);)
        TRY(maps_add_line(snapshot, proc_fd, cursor_until(&text, '\n'), ret, &added));
    return NULL;
}
